import type { StandingGrant } from "../protocol/approval.js";
import { ToolferryError } from "../protocol/errors.js";
import type { Hook } from "./hook/hook.js";
import type { Listener } from "./hook/listener.js";
import { listGrants, revokeGrant } from "./pipeline/approval/grants.js";
import type { Store } from "./store/store.js";

/** How long a listener has to report that it has dropped a grant. */
const DROP_TIMEOUT_MS = 5000;

type HeldGrant = StandingGrant & { heldBy?: { id: string; name: string | undefined } };

/** A listener chooses its grants' ids, so the listener's own id goes before them. */
const idOf = (listener: Listener, grant: StandingGrant): string => `${listener.id}/${grant.id}`;

/** The server's standing grants together with those that listeners report, for a person who supervises. */
export class ConversationGrants {
  /** Called whenever any conversation's listeners have changed. There is one for each revocation under way. */
  readonly #waiting = new Set<() => void>();

  constructor(
    private readonly hook: Hook,
    private readonly store: Store,
  ) {
    hook.watchers.onPresence(() => {
      for (const look of this.#waiting) look();
    });
  }

  async list(conversationId: string): Promise<HeldGrant[]> {
    const own = await listGrants(this.store, conversationId);
    const reported = this.#reported(conversationId).map(({ listener, grant }) => ({
      id: idOf(listener, grant),
      covers: grant.covers,
      heldBy: { id: listener.id, name: listener.name },
    }));
    return [...own, ...reported];
  }

  /** Resolves with whether there was such a grant, once it has ended. */
  async revoke(conversationId: string, id: string): Promise<boolean> {
    const held = this.#reported(conversationId).find(({ listener, grant }) => idOf(listener, grant) === id);
    if (held) return this.#drop(held.listener, held.grant.id);
    const revoked = await revokeGrant(this.store, conversationId, id);
    // Other watchers read the grants again at a `peers` event.
    if (revoked) this.hook.watchers.presence(conversationId);
    return revoked;
  }

  #reported(conversationId: string): { listener: Listener; grant: StandingGrant }[] {
    const { listeners } = this.hook.conversations.find(conversationId);
    return listeners.flatMap((listener) => (listener.grants ?? []).map((grant) => ({ listener, grant })));
  }

  #drop(listener: Listener, id: string): Promise<true> {
    const { conversationId, listenerId, peer } = listener;
    return new Promise((resolve, reject) => {
      const end = (dropped: boolean): void => {
        clearTimeout(timer);
        this.#waiting.delete(look);
        const unconfirmed =
          "The device that holds this grant has not confirmed dropping it. Try again when it is connected.";
        if (dropped) resolve(true);
        else reject(new ToolferryError("unavailable", unconfirmed));
      };
      const look = (): void => {
        if (!listener.grants?.some((grant) => grant.id === id)) end(true);
        else if (listener.left || !listener.peer.connected) end(false);
      };
      const timer = setTimeout(end, DROP_TIMEOUT_MS, false).unref();
      this.#waiting.add(look);
      peer.send({ type: "DropGrant", conversationId, listenerId, id });
      look();
    });
  }
}
