import { ToolferryError } from "../../protocol/errors.js";
import type { Authenticator } from "../transport/authenticator.js";
import type { Sessions } from "../transport/sessions.js";
import { MAX_TOKEN_TTL_MS } from "../transport/tokens.js";
import type { Peering } from "./peering.js";
import type { Letters } from "./post.js";

interface MembershipParts extends Peering {
  sessions: Sessions;
  authenticator: Authenticator;
}

/** Joins this server to its cluster, and shares revoked tokens with it. Nobody is let in before both are done. */
export class Membership {
  #ready: Promise<void> | undefined;

  constructor(private readonly parts: MembershipParts) {}

  /** Resolves once this server is known to the others, and knows what has been revoked. */
  ready(): Promise<void> {
    const { nodes, closing } = this.parts;
    if (closing.aborted) return Promise.reject(new ToolferryError("closed", "The server has closed."));
    this.#ready ??= nodes.start().then(() => this.loadRevocations());
    this.#ready.catch(() => {
      this.#ready = undefined;
    });
    return this.#ready;
  }

  /** Stores a revocation and tells the other servers. Rejects if the store is down, and then goes on trying. */
  async shareRevocation(key: string, at: number): Promise<void> {
    const { store, nodes, post, retries } = this.parts;
    await retries.attempt(`revoke ${key}`, async () => {
      await this.ready();
      await store.set({ table: "revocations", scope: "all", key }, at, MAX_TOKEN_TTL_MS);
      await nodes.refresh();
      await Promise.all(nodes.others.map((node) => post.ask(node, "revoked", { key, at })));
    });
  }

  async loadRevocations(): Promise<void> {
    const entries = await this.parts.store.list("revocations", "all");
    this.learn(entries.map(({ key, value }) => ({ key, at: Number(value) })));
  }

  learn(revocations: readonly Letters["revoked"][]): void {
    const { authenticator, sessions } = this.parts;
    for (const { key, at } of revocations) authenticator.learn(key, at);
    sessions.enforceRevocations(authenticator);
  }
}
