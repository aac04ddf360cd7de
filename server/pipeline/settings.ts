import { toolNameProblem } from "../../base/define-tool.js";
import type { NameTest } from "../../base/rules/match.js";
import { matchesName } from "../../base/rules/names.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { ToolSpec } from "../../protocol/tool.js";
import { isRecord } from "../../protocol/value.js";
import type { Agent } from "../hook/call.js";
import type { CallHooks } from "./hooks/call-hooks.js";
import type { Layer } from "./policy/decide.js";
import { checkPolicy, type Policy, type PolicySource } from "./policy/policy.js";
import { matchesSnapshot, snapshotOf } from "./policy/snapshot.js";
import { compileFilter, type ToolFilter } from "./tool-filter.js";

/** What the application has set for the server, a conversation or a sub-agent. */
export class Level {
  policy: PolicySource | undefined;
  filter: ToolFilter | undefined;

  /** A copy of the last policy that passed its check. */
  #checked: unknown;

  /**
   * The policy in force. An object is checked whenever it differs, since the application may change it after setting it.
   * @throws whatever a policy function throws, or a TypeError for a policy that is not valid.
   */
  policyFor(conversationId: string): Policy | undefined {
    const policy = typeof this.policy === "function" ? this.policy(conversationId) : this.policy;
    if (policy === undefined || matchesSnapshot(policy, this.#checked)) return policy;
    checkPolicy(policy);
    this.#checked = snapshotOf(policy);
    return policy;
  }

  setPolicy(policy: PolicySource | undefined): void {
    if (policy !== undefined && typeof policy !== "function") checkPolicy(policy);
    this.policy = policy;
  }

  setFilter(filter: ToolFilter | undefined): void {
    if (filter !== undefined) compileFilter(filter, matchesName);
    this.filter = Array.isArray(filter) ? [...filter] : filter;
  }
}

/** A sub-agent's name and settings. They live as long as its handle. */
export class SubAgent extends Level implements Agent {
  readonly childId: string;

  constructor(
    id: string,
    readonly parent: SubAgent | undefined,
  ) {
    super();
    if (id.includes("/")) throw new TypeError('child: id cannot contain "/".');
    this.childId = parent ? `${parent.childId}/${id}` : id;
  }
}

/** Settings are never dropped to make room, since that would loosen them. */
const MAX_CONVERSATIONS = 1_000_000;
const NO_LAYERS: readonly Layer[] = [];

/** Everything that the application has configured. It can change at any time. */
export class Settings {
  readonly server = new Level();
  hooks: readonly CallHooks[] = [];
  readonly #conversations = new Map<string, Level>();
  readonly #aliases = new Map<string, string>();

  constructor(aliases: Record<string, string> = {}) {
    if (!isRecord(aliases)) throw new TypeError('aliases must be an object, such as { Read: "read" }.');
    for (const [alias, first] of Object.entries(aliases)) {
      const path = [alias];
      let name = first;
      for (; Object.hasOwn(aliases, name); name = aliases[name] ?? "") {
        if (path.includes(name)) throw new TypeError(`aliases go in a circle: ${[...path, name].join(" → ")}.`);
        path.push(name);
      }
      const problem = toolNameProblem(name);
      if (problem) throw new TypeError(`aliases.${alias}: ${problem}`);
      this.#aliases.set(alias, name);
    }
  }

  canonical(name: string): string {
    return this.#aliases.size === 0 ? name : (this.#aliases.get(name) ?? name);
  }

  readonly fits: NameTest = (pattern, name) => matchesName(this.canonical(pattern), name);

  /** Changes a conversation's settings. One that has none left takes no room. */
  change(conversationId: string, change: (level: Level) => void): void {
    const level = this.#conversations.get(conversationId) ?? new Level();
    change(level);
    if (!level.policy && !level.filter) return void this.#conversations.delete(conversationId);
    if (this.#conversations.size >= MAX_CONVERSATIONS && !this.#conversations.has(conversationId)) {
      const message = `${MAX_CONVERSATIONS} conversations have settings. Call forget() on those that have ended.`;
      throw new ToolferryError("limit_reached", message);
    }
    this.#conversations.set(conversationId, level);
  }

  /** Whether nothing narrows or rules on the calls made here. */
  isPlain(conversationId: string, agent: Agent | undefined): boolean {
    if (this.server.policy || agent) return false;
    return this.#conversations.size === 0 || !this.#conversations.has(conversationId);
  }

  /**
   * The policies in force, outermost first.
   * @throws whatever a policy function throws, or a TypeError for what it returned.
   */
  layers(conversationId: string, agent: Agent | undefined): readonly Layer[] {
    if (this.isPlain(conversationId, agent)) return NO_LAYERS;
    const layers: Layer[] = [];
    for (const [level, source] of this.#levels(conversationId, agent)) {
      const policy = source.policyFor(conversationId);
      if (policy) layers.push({ level, policy });
    }
    return layers;
  }

  /** Whether every filter down to this sub-agent lets the tool through. */
  passes(conversationId: string, agent: Agent | undefined, tool: ToolSpec): boolean {
    return this.#levels(conversationId, agent).every(
      ([, { filter }]) => !filter || compileFilter(filter, this.fits)(tool),
    );
  }

  clear(): void {
    this.#conversations.clear();
  }

  #levels(conversationId: string, agent: Agent | undefined): [Layer["level"], Level][] {
    const levels: [Layer["level"], Level][] = [["server", this.server]];
    const conversation = this.#conversations.get(conversationId);
    if (conversation) levels.push(["conversation", conversation]);
    const outer = levels.length;
    for (let child = agent; child instanceof SubAgent; child = child.parent) levels.splice(outer, 0, ["child", child]);
    return levels;
  }
}
