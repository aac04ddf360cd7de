import { nearest } from "../../base/nearest.js";
import type { Failure } from "../../protocol/outcome.js";
import type { ToolSpec } from "../../protocol/tool.js";
import type { Call } from "../hook/call.js";
import { fail } from "../hook/outcomes.js";
import type { Router } from "../hook/router.js";
import type { Stage } from "./stage.js";

const MAX_NAMES_LISTED = 100;

/** The application's say in which of the listeners' and the server's tools a call can name. */
export interface Offering {
  /** The tool's own name, for a name that may be an alias. */
  canonical(name: string): string;
  /** The definition under which the call may use `call.tool`, a denial, or nothing if the tool is withheld. */
  admit(call: Call): ToolSpec | Failure | undefined;
  /** The tools that the call could have named. */
  alternatives(call: Call): ToolSpec[];
}

/** Finds the tool that a call names, and sets `call.tool` and `call.spec`. */
export function findTool(router: Router, offering: Offering): Stage {
  return (call, next) => {
    const tool = router.offered(call.conversation, offering.canonical(call.name), call.options.listener);
    if (!tool) return notOffered(router, offering, call, false);
    call.tool = tool;
    call.spec = tool.spec;
    const admitted = offering.admit(call);
    if (!admitted) return notOffered(router, offering, call, true);
    if ("ok" in admitted) return admitted;
    call.spec = admitted;
    return next(call);
  };
}

function notOffered(router: Router, offering: Offering, call: Call, withheld: boolean): Failure {
  const { conversation } = call;
  const names = offering.alternatives(call).map((tool) => tool.name);
  const near = nearest(call.name, names).map((name) => `"${name}"`);
  const more = names.length > MAX_NAMES_LISTED ? `, and ${names.length - MAX_NAMES_LISTED} more` : "";
  const advice = [
    near.length > 0 ? ` Did you mean ${near.join(" or ")}?` : "",
    names.length > 0 ? ` You can call: ${names.slice(0, MAX_NAMES_LISTED).join(", ")}${more}.` : "",
  ].join("");
  const name = JSON.stringify(call.name.slice(0, 100));
  const home = router.absentHome(conversation, offering.canonical(call.name));
  if (!withheld && home) return fail(call, "no_listener", home);
  if (!withheld && conversation.listeners.length === 0) {
    return fail(call, "no_listener", `No client is connected to this conversation to run ${name}.${advice}`);
  }
  const fact = withheld ? `${name} is not on offer at the moment.` : `There is no tool named ${name}.`;
  return fail(call, "unknown_tool", `${fact}${advice || " No tools are on offer."}`);
}
