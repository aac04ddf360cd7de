import { nearest } from "../../base/nearest.js";
import type { Failure } from "../../protocol/outcome.js";
import type { ToolSpec } from "../../protocol/tool.js";
import type { Call, Scope } from "../hook/call.js";
import { fail } from "../hook/outcomes.js";
import { errorFields } from "../log.js";
import { audit } from "./audit.js";
import type { PipelineContext } from "./context.js";
import { type Layer, overruled, type Ruling, ruleOut } from "./policy/decide.js";
import type { Stage } from "./stage.js";

const MAX_NAMES_LISTED = 100;

/** Whose offer it is. */
export interface Viewpoint {
  conversationId: string;
  scope: Scope | undefined;
  /** Include what the hooks only defer. */
  includeDeferred?: boolean;
}

/** A tool on offer, a denial that every call of it would get, or nothing where it is withheld. */
type Standing = { spec: ToolSpec } | Ruling | undefined;

/** The one test behind both what is advertised and what may be called. */
function standingOf(context: PipelineContext, view: Viewpoint, layers: readonly Layer[], claimed: ToolSpec): Standing {
  const { settings } = context;
  const { spec } = overruled(layers, claimed, settings.fits);
  // A tool whose name is an alias could not be called.
  if (settings.canonical(spec.name) !== spec.name || !settings.passes(view.conversationId, view.scope, spec))
    return undefined;
  return ruleOut(layers, spec, settings.fits) ?? (hiddenByHooks(context, view, spec) ? undefined : { spec });
}

function hiddenByHooks(
  { settings, hub }: PipelineContext,
  { conversationId, scope, includeDeferred }: Viewpoint,
  tool: ToolSpec,
): boolean {
  let deferred = false;
  let shown = includeDeferred;
  for (const hooks of settings.hooks) {
    try {
      const offered = hooks.offer?.(tool, { conversationId, childId: scope?.childId });
      if (typeof offered === "object" && offered !== null)
        throw new TypeError("offer must answer at once, not with a promise.");
      if (offered === false) return true;
      shown ||= offered === true;
      deferred ||= offered === "deferred";
    } catch (error) {
      hub.log.error({ conversationId, hook: hooks.name, ...errorFields(error) }, "an offer hook failed");
      return true;
    }
  }
  return deferred && !shown;
}

/** Sorted by name. The definitions are shared, so copy them before they leave the server's hands. */
export function offeredTools(context: PipelineContext, view: Viewpoint): ToolSpec[] {
  const { hub, settings } = context;
  const layers = settings.layers(view.conversationId, view.scope);
  return hub.router.allOffered(hub.roster.find(view.conversationId)).flatMap((tool) => {
    const standing = standingOf(context, view, layers, tool.spec);
    return standing && "spec" in standing ? standing.spec : [];
  });
}

/** Finds the tool that a call names. */
export function resolveName(context: PipelineContext): Stage {
  const { hub, settings } = context;
  return (call, next) => {
    const { conversation, scope } = call;
    const tool = hub.router.offered(conversation, settings.canonical(call.name), call.options.listener);
    if (!tool) return notOffered(context, call, false);
    call.tool = tool;
    call.spec = tool.spec;
    if (settings.hooks.length === 0 && settings.isPlain(conversation.id, scope)) return next(call);

    const view = { conversationId: conversation.id, scope };
    const standing = standingOf(context, view, settings.layers(conversation.id, scope), tool.spec);
    if (!standing) return notOffered(context, call, true);
    if (!("spec" in standing)) return deny(context, call, standing);
    call.spec = standing.spec;
    return next(call);
  };
}

export function deny(context: PipelineContext, call: Call, ruling: Ruling): Failure {
  audit(context, call, ruling);
  return fail(call, "denied", ruling.reason ?? "The call is denied.", {
    category: ruling.by === "trust" ? "trust_mode" : "rule",
  });
}

function notOffered(context: PipelineContext, call: Call, withheld: boolean): Failure {
  const { conversation, scope } = call;
  const names = offeredTools(context, { conversationId: conversation.id, scope }).map((tool) => tool.name);
  const near = nearest(call.name, names).map((name) => `"${name}"`);
  const more = names.length > MAX_NAMES_LISTED ? `, and ${names.length - MAX_NAMES_LISTED} more` : "";
  const advice = [
    near.length > 0 ? ` Did you mean ${near.join(" or ")}?` : "",
    names.length > 0 ? ` You can call: ${names.slice(0, MAX_NAMES_LISTED).join(", ")}${more}.` : "",
  ].join("");
  const name = JSON.stringify(call.name.slice(0, 100));
  const home = context.hub.router.home(conversation.id, context.settings.canonical(call.name));
  if (!withheld && home) {
    return fail(call, "no_listener", `${name} runs on "${home.name}" in this conversation, which is not connected.`);
  }
  if (!withheld && conversation.listeners.length === 0) {
    return fail(call, "no_listener", `No client is connected to this conversation to run ${name}.${advice}`);
  }
  const fact = withheld ? `${name} is not on offer at the moment.` : `There is no tool named ${name}.`;
  return fail(call, "unknown_tool", `${fact}${advice || " No tools are on offer."}`);
}
