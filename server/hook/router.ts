import { boundedCache } from "../../base/bounded-cache.js";
import type { Catalog, OfferedTool, ToolSet } from "./catalog.js";
import type { ConversationState } from "./conversations.js";
import type { Listener } from "./listener.js";

/** A named listener, which outlives any one connection. */
export interface Home {
  subject: string;
  name: string;
  /** True for a tool that writes, which runs there or nowhere. A tool that reads runs elsewhere while its home is gone. */
  binding: boolean;
}

/** Homes outlive their listeners, so they need bounds of their own. */
const HOMES = { maxEntries: 1_000_000, maxAgeMs: 30 * 24 * 3_600_000 };

/** Decides what is on offer in a conversation, and who runs it. */
export class Router {
  /** By conversation, then by tool: where its calls go. */
  readonly #homes = boundedCache<string, Map<string, Home>>(HOMES);

  readonly #onChange: ((conversationId: string) => Promise<unknown>)[] = [];

  readonly #absent: ((conversation: ConversationState) => readonly ToolSet[])[] = [];

  constructor(private readonly catalog: Catalog) {}

  /** Keeps on offer the tools of clients that are expected back. Calls of them fail, or wait, for lack of a listener. */
  offerAlso(toolsOf: (conversation: ConversationState) => readonly ToolSet[]): void {
    this.#absent.push(toolsOf);
  }

  /** Calls `handler` when a conversation's homes change here. Whoever changed them can wait for its promise. */
  onChange(handler: (conversationId: string) => Promise<unknown>): void {
    this.#onChange.push(handler);
  }

  /** The definition under which `name` is advertised and called: the server's, or else its executor's. */
  offered(conversation: ConversationState, name: string, wanted?: string): OfferedTool | undefined {
    const fixed = this.catalog.fixed.get(name);
    if (fixed) return fixed;
    const listener = this.executor(conversation, name, wanted) ?? first(conversation, name, () => true);
    return (listener?.tools ?? this.#absentTools(conversation).find((tools) => tools.has(name)))?.get(name);
  }

  /** Everything that `offered` answers for, sorted by name. */
  allOffered(conversation: ConversationState): OfferedTool[] {
    const names = new Set(this.catalog.fixed.keys());
    for (const listener of conversation.listeners) for (const name of listener.tools.keys()) names.add(name);
    for (const tools of this.#absentTools(conversation)) for (const name of tools.keys()) names.add(name);
    return [...names].sort().flatMap((name) => this.offered(conversation, name) ?? []);
  }

  /** The listener named by the dispatch, else the tool's home, else the one that has listened longest. */
  executor(conversation: ConversationState, name: string, wanted?: string): Listener | undefined {
    const home = this.#homeOf(conversation.id, name);
    if (!home && wanted === undefined) return first(conversation, name, anyone);
    const isHome = (listener: Listener) => listener.name === home?.name && listener.peer.subject === home?.subject;
    if (wanted === undefined) {
      const atHome = first(conversation, name, isHome);
      return atHome || home?.binding ? atHome : first(conversation, name, anyone);
    }
    // Each subject has its own names, so another subject's listener of the same name is not the home.
    return first(conversation, name, wanted === home?.name ? isHome : (listener) => listener.is(wanted));
  }

  /** Whether a listener has the definition that a call was checked against. A pinned tool matches any listener's. */
  runs(listener: Listener, tool: OfferedTool): boolean {
    const own = listener.tools.get(tool.spec.name);
    return own === tool || (own !== undefined && this.catalog.fixed.get(tool.spec.name) === tool);
  }

  boundHome(conversationId: string, tool: string): Home | undefined {
    const home = this.#homeOf(conversationId, tool);
    return home?.binding ? home : undefined;
  }

  /** If a tool's calls are bound to a machine, what to tell the model when that machine is not connected. */
  absentHome(conversation: ConversationState, tool: string): string | undefined {
    const home = this.boundHome(conversation.id, tool);
    if (!home) return undefined;
    const expected = JSON.stringify(home.name);
    const fact = `"${tool}" runs on ${expected} in this conversation, which is not connected.`;
    const other = first(conversation, tool, anyone);
    if (!other) return `${fact} Ask the person to connect ${expected} again.`;
    const name = other.name === undefined ? undefined : JSON.stringify(other.name);
    const rename = other.peer.subject === home.subject ? ` If it replaces ${expected}, start it under that name.` : "";
    return `${fact} ${name ?? "Another client"} is connected, but may not have the same files.${rename} To move the conversation there, the application calls conversation.reroute(${name ?? ""}).`;
  }

  /**
   * Makes a named listener the home of those of its tools that have none, all at once: a model that has
   * read files on one machine expects its first edit to land there too.
   */
  makeHome(conversation: ConversationState, listener: Listener, replace = false): Promise<unknown> | undefined {
    if (listener.name === undefined) return undefined;
    let moved = false;
    const homes = this.#homes.get(listener.conversationId) ?? new Map<string, Home>();
    for (const [name, { spec }] of listener.tools) {
      if (spec.interactive) continue;
      const binding = spec.effect !== "read";
      const known = homes.get(name);
      const free = !known || (binding && !known.binding);
      if (replace || (free && this.executor(conversation, name) === listener)) {
        homes.set(name, { subject: listener.peer.subject, name: listener.name, binding });
        moved = true;
      }
    }
    if (homes.size > 0) this.#homes.set(listener.conversationId, homes);
    return moved ? this.#changed(conversation.id) : undefined;
  }

  forget(conversationId: string): Promise<unknown> | undefined {
    this.#homes.delete(conversationId);
    return this.#changed(conversationId);
  }

  homesOf(conversationId: string): [string, Home][] | undefined {
    const homes = this.#homes.get(conversationId);
    return homes && [...homes];
  }

  /** Takes a conversation's homes from the store. */
  restore(conversationId: string, homes: [string, Home][] | undefined): void {
    if (homes) this.#homes.set(conversationId, new Map(homes));
    else this.#homes.delete(conversationId);
  }

  clear(): void {
    this.#homes.clear();
  }

  #absentTools(conversation: ConversationState): ToolSet[] {
    return this.#absent.flatMap((toolsOf) => toolsOf(conversation));
  }

  #changed(conversationId: string): Promise<unknown> {
    const handled = Promise.all(this.#onChange.map((handler) => handler(conversationId)));
    // Most callers do not wait for the result.
    handled.catch(() => {});
    return handled;
  }

  #homeOf(conversationId: string, tool: string): Home | undefined {
    return this.#homes.size === 0 ? undefined : this.#homes.get(conversationId)?.get(tool);
  }
}

const anyone = (): boolean => true;

/** The longest-standing listener that fits. One that is superseded, or whose tool only asks a person, comes last. */
function first(conversation: ConversationState, name: string, fits: (l: Listener) => boolean): Listener | undefined {
  let best: Listener | undefined;
  let bestRank = Infinity;
  for (const listener of conversation.listeners) {
    const tool = listener.tools.get(name);
    if (!tool || !fits(listener)) continue;
    const rank = (tool.spec.interactive ? 2 : 0) + (listener.superseded ? 1 : 0);
    if (rank === 0) return listener;
    if (rank < bestRank) [best, bestRank] = [listener, rank];
  }
  return best;
}
