import { grantFor, type Prepared } from "../base/approval.js";
import { checkFlag, checkFunction, checkTrust } from "../base/options.js";
import type { Approve } from "../protocol/approval.js";
import type { Tool } from "../protocol/tool.js";
import { type TrustMode, type Verdict, verdictFor } from "../protocol/trust.js";

/** A listener's own rules. Nothing that a server sends loosens them. */
export interface TrustOptions {
  /** Covers all of the listener's tools. Unset, OS and MCP tools behave as in `ask`, and the application's own just run. */
  trust?: TrustMode;
  /** Asks the person: for this listener's own rules, and for approvals that the server wants. */
  approve?: Approve;
  /** Lets an approval given on another device satisfy this listener's rules. That trusts the server to be honest. */
  acceptRemoteApprovals?: boolean;
}

/** A person's approval that covers later calls too. It is stored as it is, so it can gain only optional fields. */
export interface StandingGrant {
  key: string;
  /** What it covers, in the words that the person was shown. */
  covers: string;
}

/** Where one listener's grants are kept for later listeners and processes. */
export interface SavedGrants {
  /** The grants that an earlier listener of this name was given under the same trust mode, oldest first. */
  load(trust: TrustMode | undefined): StandingGrant[];
  /** Replaces all of them. */
  save(trust: TrustMode | undefined, grants: StandingGrant[]): void;
}

/** Past this limit the oldest grant is dropped, and the calls that it covered need approval again. */
const MAX_GRANTS = 1000;

/** The trust mode and standing grants of one listener. */
export class HostRules {
  trust: TrustMode | undefined;
  readonly approve: Approve | undefined;
  readonly acceptsRemote: boolean;
  readonly #grants = new Map<string, StandingGrant>();
  #saved: SavedGrants | undefined;

  constructor({ trust, approve, acceptRemoteApprovals }: TrustOptions) {
    checkFunction("listen: approve", approve);
    checkFlag("listen: acceptRemoteApprovals", acceptRemoteApprovals);
    this.setTrust(trust);
    this.approve = approve;
    this.acceptsRemote = acceptRemoteApprovals === true;
  }

  setTrust(trust: TrustMode | undefined): void {
    checkTrust("trust", trust);
    this.trust = trust;
    this.#grants.clear();
    this.#saveGrants();
  }

  /** Takes up the grants of an earlier listener, and saves each change from now on. */
  keepGrantsIn(saved: SavedGrants): void {
    this.#saved = saved;
    for (const grant of saved.load(this.trust)) this.#grants.set(grant.key, grant);
  }

  modeFor(tool: Tool): TrustMode {
    return this.trust ?? (tool.guarded ? "ask" : "full");
  }

  verdict(tool: Tool, args: unknown, prepared: Prepared): Verdict {
    const verdict = verdictFor(this.modeFor(tool), prepared.effect, prepared.caution);
    return verdict === "ask" && this.#grants.has(grantFor(tool.name, args, prepared).key) ? "run" : verdict;
  }

  grant(tool: Tool, args: unknown, prepared: Prepared): void {
    const grant = grantFor(tool.name, args, prepared);
    const [oldest] = this.#grants.set(grant.key, grant).keys();
    if (oldest !== undefined && this.#grants.size > MAX_GRANTS) this.#grants.delete(oldest);
    this.#saveGrants();
  }

  #saveGrants(): void {
    this.#saved?.save(this.trust, [...this.#grants.values()]);
  }
}
