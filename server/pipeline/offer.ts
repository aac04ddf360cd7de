import { nearest } from "../../protocol/nearest.js";
import type { Failure } from "../../protocol/outcome.js";
import type { ToolSpec } from "../../protocol/tool.js";
import type { Call, Scope } from "../hook/call.js";
import type { OfferedTool } from "../hook/catalog.js";
import type { Hub } from "../hook/hub.js";
import { fail } from "../hook/outcomes.js";
import type { Stage } from "./stage.js";

const MAX_NAMES_LISTED = 100;

/** The one test behind both what is advertised and what may be called. */
function isOffered(tool: OfferedTool | undefined, scope: Scope | undefined): tool is OfferedTool {
  return tool !== undefined && (scope === undefined || scope.allows(tool));
}

function offeredTools(hub: Hub, conversationId: string, scope: Scope | undefined): OfferedTool[] {
  return hub.router.allOffered(hub.roster.find(conversationId)).filter((tool) => isOffered(tool, scope));
}

/** Copies, because definitions are shared between conversations. */
export function offeredSpecs(hub: Hub, conversationId: string, scope: Scope | undefined): ToolSpec[] {
  return offeredTools(hub, conversationId, scope).map((tool) => structuredClone(tool.spec));
}

/** Finds the tool that a call names. */
export function resolveName(hub: Hub): Stage {
  return (call, next) => {
    const tool = hub.router.offered(call.conversation, call.name, call.options.listener);
    if (!isOffered(tool, call.scope)) return notOffered(hub, call, tool !== undefined);
    call.tool = tool;
    return next(call);
  };
}

function notOffered(hub: Hub, call: Call, withheld: boolean): Failure {
  const { conversation } = call;
  const names = offeredTools(hub, conversation.id, call.scope).map((tool) => tool.spec.name);
  const near = nearest(call.name, names).map((name) => `"${name}"`);
  const more = names.length > MAX_NAMES_LISTED ? `, and ${names.length - MAX_NAMES_LISTED} more` : "";
  const advice = [
    near.length > 0 ? ` Did you mean ${near.join(" or ")}?` : "",
    names.length > 0 ? ` You can call: ${names.slice(0, MAX_NAMES_LISTED).join(", ")}${more}.` : "",
  ].join("");
  const name = JSON.stringify(call.name.slice(0, 100));
  const home = hub.router.home(conversation.id, call.name);
  if (!withheld && home) {
    return fail(call, "no_listener", `${name} runs on "${home.name}" in this conversation, which is not connected.`);
  }
  if (!withheld && conversation.listeners.length === 0) {
    return fail(call, "no_listener", `No client is connected to this conversation to run ${name}.${advice}`);
  }
  return fail(call, "unknown_tool", `There is no tool named ${name}.${advice || " No tools are on offer."}`);
}
