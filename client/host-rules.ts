import type { Prepared } from "../base/approval.js";
import { type GrantOffer, type KeyedGrant, MAX_GRANTS, missingGrants } from "../base/grants.js";
import { checkFlag, checkFunction, checkTrust } from "../base/options.js";
import type { Approve, StandingGrant } from "../protocol/approval.js";
import { MAX_ID_LENGTH, MAX_REPORTED_GRANTS } from "../protocol/limits.js";
import type { Tool } from "../protocol/tool.js";
import { type TrustMode, type Verdict, verdictFor } from "../protocol/trust.js";
import type { Ruling } from "./ruled-call.js";
import { checkRules, type ListenerRules } from "./rules.js";

/** A listener's own rules. Nothing that a server sends loosens them. */
export interface TrustOptions {
  /** Covers all of the listener's tools. Unset, OS and MCP tools behave as in `ask`, and the application's own just run. */
  trust?: TrustMode;
  /** Calls to allow, ask about or deny, whatever the trust mode would do. */
  rules?: ListenerRules;
  /** Asks the person: for this listener's own rules, and for approvals that the server wants. */
  approve?: Approve;
  /** Lets an approval given on another device satisfy this listener's rules. That trusts the server to be honest. */
  acceptRemoteApprovals?: boolean;
}

/** Where one listener's grants are kept for later listeners and processes. */
export interface SavedGrants {
  /** The grants that an earlier listener of this name was given under the same trust mode, oldest first. */
  load(trust: TrustMode | undefined): KeyedGrant[];
  /** Replaces all of them. */
  save(trust: TrustMode | undefined, grants: KeyedGrant[]): void;
}

/** The trust mode, rules and standing grants of one listener. */
export class HostRules {
  trust: TrustMode | undefined;
  readonly approve: Approve | undefined;
  readonly lists: ListenerRules | undefined;
  readonly acceptsRemote: boolean;
  readonly #grants = new Map<string, KeyedGrant>();
  /** Called when the grants have changed. */
  changed: (() => void) | undefined;
  /** A grant's key can hold a call's whole arguments, so the server is given a short id in its place. */
  readonly #reportedIds = new WeakMap<KeyedGrant, string>();
  #saved: SavedGrants | undefined;

  constructor({ trust, rules, approve, acceptRemoteApprovals }: TrustOptions) {
    checkFunction("listen: approve", approve);
    checkFlag("listen: acceptRemoteApprovals", acceptRemoteApprovals);
    if (rules !== undefined) checkRules("listen: rules", rules);
    this.lists = rules && { allow: rules.allow?.slice(), ask: rules.ask?.slice(), deny: rules.deny?.slice() };
    this.setTrust(trust);
    this.approve = approve;
    this.acceptsRemote = acceptRemoteApprovals === true;
  }

  setTrust(trust: TrustMode | undefined): void {
    checkTrust("trust", trust);
    this.trust = trust;
    const had = this.#grants.size > 0;
    this.#grants.clear();
    this.#saveGrants(had);
  }

  /** Takes up the grants of an earlier listener, and saves each change from now on. */
  keepGrantsIn(saved: SavedGrants): void {
    this.#saved = saved;
    for (const grant of saved.load(this.trust)) this.#grants.set(grant.key, grant);
  }

  modeFor(tool: Tool): TrustMode {
    return this.trust ?? (tool.guarded ? "ask" : "full");
  }

  verdict(tool: Tool, args: unknown, { verdict: ruled, prepared, left }: Ruling): Verdict {
    const mode = this.modeFor(tool);
    if (verdictFor(mode, prepared.effect) === "refuse") return "refuse";
    const asks = ruled ? ruled === "ask" : verdictFor(mode, left.effect, left.caution) === "ask";
    return asks && this.offerFor(tool, args, left) ? "ask" : "run";
  }

  /** The grants that a call lacks, or `undefined` if it is covered. */
  offerFor({ name }: Tool, args: unknown, prepared: Prepared): GrantOffer | undefined {
    return missingGrants({ name, args, prepared }, (key) => this.#grants.has(key));
  }

  grant(grants: KeyedGrant[]): void {
    for (const grant of grants) this.#grants.set(grant.key, grant);
    for (const oldest of [...this.#grants.keys()].slice(0, -MAX_GRANTS)) this.#grants.delete(oldest);
    this.#saveGrants();
  }

  grants(): StandingGrant[] {
    return [...this.#grants.values()].map(({ key, covers }) => ({ id: key, covers }));
  }

  revokeGrant(id: string): boolean {
    if (typeof id !== "string") throw new TypeError("revokeGrant takes the id of a grant.");
    const held = this.#grants.delete(id);
    if (held) this.#saveGrants();
    return held;
  }

  /** The newest grants, as the server is told of them. */
  reportedGrants(): StandingGrant[] {
    return [...this.#grants.values()].slice(-MAX_REPORTED_GRANTS).map((grant) => {
      const id = this.#reportedIds.get(grant) ?? Math.random().toString(36);
      this.#reportedIds.set(grant, id);
      return { id, covers: grant.covers.slice(0, MAX_ID_LENGTH).toWellFormed() };
    });
  }

  revokeReported(id: string): void {
    for (const grant of this.#grants.values()) if (this.#reportedIds.get(grant) === id) this.revokeGrant(grant.key);
  }

  #saveGrants(changed = true): void {
    this.#saved?.save(this.trust, [...this.#grants.values()]);
    if (changed) this.changed?.();
  }
}
