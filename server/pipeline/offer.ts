import { errorFields, type Logger } from "../../base/log.js";
import type { Failure } from "../../protocol/outcome.js";
import type { ToolSpec } from "../../protocol/tool.js";
import type { Agent, Call } from "../hook/call.js";
import type { Conversations } from "../hook/conversations.js";
import type { Router } from "../hook/router.js";
import type { Audit } from "./audit.js";
import type { Offering } from "./find-tool.js";
import { type Layer, overruled, type Ruling, ruleOut } from "./policy/decide.js";
import type { Judges } from "./policy/judge.js";
import type { Settings } from "./settings.js";

/** Whose offer it is. */
export interface Viewpoint {
  conversationId: string;
  agent: Agent | undefined;
  /** Include what the hooks only defer. */
  includeDeferred?: boolean;
}

interface OfferParts {
  conversations: Conversations;
  router: Router;
  settings: Settings;
  judges: Judges;
  audit: Audit;
  log: Logger;
}

/** A tool on offer, a denial that every call of it would get, or nothing where it is withheld. */
type Standing = { spec: ToolSpec } | Ruling | undefined;

/** The tools that a conversation is offered, after its aliases, filters, policies and hooks. */
export class Offer implements Offering {
  constructor(private readonly parts: OfferParts) {}

  /** Sorted by name. The definitions are shared, so copy them before they go to the application. */
  tools(view: Viewpoint): ToolSpec[] {
    const { conversations, router, settings } = this.parts;
    const layers = settings.layers(view.conversationId, view.agent);
    return router.allOffered(conversations.find(view.conversationId)).flatMap((tool) => {
      const standing = this.#standingOf(view, layers, tool.spec);
      return standing && "spec" in standing ? standing.spec : [];
    });
  }

  canonical(name: string): string {
    return this.parts.settings.canonical(name);
  }

  admit(call: Call): ToolSpec | Failure | undefined {
    const { settings, judges, audit } = this.parts;
    if (settings.hooks.length === 0 && !judges.applyTo(call)) return call.spec;
    const standing = this.#standingOf(viewOf(call), judges.of(call).layers, call.spec);
    return standing && ("spec" in standing ? standing.spec : audit.deny(call, standing));
  }

  alternatives(call: Call): ToolSpec[] {
    return this.tools(viewOf(call));
  }

  /** The one test behind both what is advertised and what may be called. */
  #standingOf(view: Viewpoint, layers: readonly Layer[], claimed: ToolSpec): Standing {
    const { settings } = this.parts;
    const { spec } = overruled(layers, claimed, settings.fits);
    // A tool whose name is an alias of another could not be called.
    if (settings.canonical(spec.name) !== spec.name) return undefined;
    if (!settings.passes(view.conversationId, view.agent, spec)) return undefined;
    return ruleOut(layers, spec, settings.fits) ?? (this.#hiddenByHooks(view, spec) ? undefined : { spec });
  }

  #hiddenByHooks({ conversationId, agent, includeDeferred }: Viewpoint, tool: ToolSpec): boolean {
    let deferred = false;
    let shown = includeDeferred;
    for (const hooks of this.parts.settings.hooks) {
      try {
        const offered = hooks.offer?.(tool, { conversationId, childId: agent?.childId });
        if (typeof offered === "object" && offered !== null)
          throw new TypeError("offer must answer at once, not with a promise.");
        if (offered === false) return true;
        shown ||= offered === true;
        deferred ||= offered === "deferred";
      } catch (error) {
        this.parts.log.error({ conversationId, hook: hooks.name, ...errorFields(error) }, "an offer hook failed");
        return true;
      }
    }
    return deferred && !shown;
  }
}

const viewOf = ({ conversation, agent }: Call): Viewpoint => ({ conversationId: conversation.id, agent });
