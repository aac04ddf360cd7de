import { copyValue } from "../../base/values.js";
import type { Effect, ToolSpec } from "../../protocol/tool.js";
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

/** How hooks tell calls apart: a server tool's own calls may repeat any id. */
export interface CallKeys {
  /** Opaque, and unique among the conversation's open calls. */
  key: string;
  /** The key of the server tool's call that made it. */
  parentKey: string | undefined;
}

/** A call whose arguments have been checked. */
export interface CallInfo extends CallIdentity, CallKeys {
  /** A copy: changing it changes nothing. */
  args: Record<string, unknown>;
  tool: ToolSpec;
  /** This call's own effect once it has been prepared, and until then its tool's. */
  effect: Effect;
  /** How long it has run so far, without any waiting. */
  runningMs: number;
}

export function identityOf(call: Call): CallIdentity {
  return {
    conversationId: call.conversation.id,
    childId: call.agent?.childId,
    turnId: call.turnId,
    callId: call.id,
    name: call.spec?.name ?? call.name,
  };
}

export const keysOf = (call: Call): CallKeys => ({ key: call.key, parentKey: call.parent?.key });

/** The fields are spelt out because adding to a spread object takes V8 several microseconds. */
export function infoOf(call: Call): CallInfo {
  return {
    conversationId: call.conversation.id,
    childId: call.agent?.childId,
    turnId: call.turnId,
    callId: call.id,
    name: call.spec.name,
    key: call.key,
    parentKey: call.parent?.key,
    args: copyValue(call.args) as Record<string, unknown>,
    tool: call.spec,
    effect: call.effect,
    runningMs: call.clock.runningMs,
  };
}
