import type { ToolSpec } from "../../protocol/tool.js";
import { copyValue } from "../../protocol/values.js";
import type { Call } from "../hook/call.js";

/** Which call an event or a hook is about. */
export interface CallIdentity {
  conversationId: string;
  /** The sub-agent that made it, if one did. */
  childId: string | undefined;
  turnId: string | undefined;
  callId: string;
  /** The tool's canonical name, whatever alias the model used. */
  name: string;
}

/** A call whose arguments have been checked. */
export interface CallInfo extends CallIdentity {
  /** A copy: changing it changes nothing. */
  args: Record<string, unknown>;
  tool: ToolSpec;
  /** How long it has run so far, without any waiting. */
  runningMs: number;
}

export function identityOf(call: Call): CallIdentity {
  return {
    conversationId: call.conversation.id,
    childId: call.scope?.childId,
    turnId: call.turnId,
    callId: call.id,
    name: call.spec?.name ?? call.name,
  };
}

export function infoOf(call: Call): CallInfo {
  return {
    ...identityOf(call),
    args: copyValue(call.args) as Record<string, unknown>,
    tool: call.spec,
    runningMs: call.runningMs,
  };
}
