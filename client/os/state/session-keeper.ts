import { canonical } from "../../../base/values.js";
import type { ClientFrame, ServerFrame } from "../../../protocol/frames.js";
import type { Device } from "../../device.js";
import type { Keeper, KeptClient, NumberedFrame } from "../../keeper.js";
import type { Listener, ListenOptions } from "../../listener.js";
import type { Session } from "../../session.js";
import { AwaitedListeners } from "./awaited-listeners.js";
import type { CacheFile } from "./cache-file.js";
import type { CallFile, SavedListener } from "./call-file.js";
import { savedGrants } from "./saved-grants.js";
import { SavedLedger } from "./saved-ledger.js";

/** Saves a client's session as it goes, and takes up the previous process's. `Keeper` documents the methods. */
export class SessionKeeper implements Keeper {
  resume: Keeper["resume"];
  stopped = false;
  /** The previous process's server and listeners, until the first `Welcome`. */
  #previous: { url: string | undefined; received: number; listeners: Map<number, SavedListener> } | undefined;
  #ledger: SavedLedger;
  #awaited: AwaitedListeners | undefined;
  #listenersMade: number;
  readonly #traits = new WeakMap<Listener, SavedListener>();

  constructor(
    private readonly file: CallFile,
    private readonly grants: CacheFile,
    readonly client: KeptClient,
  ) {
    const session = file.get("session");
    const listeners = new Map(
      file.ids("listener").map((id) => [Number(id), file.get("listener", id) as SavedListener]),
    );
    this.resume = session && { clientId: session.clientId, secret: session.secret };
    this.#previous = { url: session?.url, received: file.get("received") ?? 0, listeners };
    this.#ledger = new SavedLedger(file);
    this.#listenersMade = file.get("listenersMade") ?? 0;
  }

  get awaited(): Keeper["awaited"] {
    return this.#awaited?.unclaimed.map(([listenerId, { conversationId }]) => ({ conversationId, listenerId })) ?? [];
  }

  welcomed(session: Session, { resume }: ServerFrame<"Welcome">): void {
    const previous = this.#previous;
    this.resume = this.#previous = undefined;
    if (resume?.resumed && !previous) return this.#awaited?.dropForwards();
    if (resume?.resumed && previous) {
      this.#ledger.restore(session);
      session.restarted = true;
      session.log.received = previous.received;
      session.log.renumber(resume.messages ?? 0);
      const gone = (listenerId: number): void => this.file.delete("listener", String(listenerId));
      this.#awaited = new AwaitedListeners(previous.listeners, session, this.client.maxOpenCalls, gone);
    } else {
      // These calls have had their outcomes, but the application can still learn of their results from `lateReply`.
      if (previous?.url === this.client.url)
        for (const reply of this.#ledger.replies()) session.connection?.outbox.send(reply);
      for (const [listenerId] of previous?.listeners ?? this.#awaited?.unclaimed ?? [])
        this.file.delete("listener", String(listenerId));
      this.#startAfresh(session);
    }
    // Without a resume window no server sends a call twice, so no call needs a record.
    if (session.resume) session.journal = this.#ledger;
  }

  intercepts(frame: ServerFrame): boolean {
    if (frame.type === "ToolCallForward") this.#ledger.forwarded(frame);
    return this.#awaited?.intercepts(frame) ?? false;
  }

  withholds(frame: NumberedFrame): boolean {
    if (frame.seq !== undefined) this.file.note("received", frame.seq);
    return this.#awaited?.withholds(frame) ?? false;
  }

  made(listener: Listener, { name, watch = false }: ListenOptions, context: unknown = null): void {
    const { conversationId, rules, device } = listener;
    const approves = rules.approve !== undefined;
    const acceptsRemoteApprovals = rules.acceptsRemote;
    const invited = device !== undefined;
    this.#traits.set(listener, {
      conversationId,
      ...(name && { name }),
      watch,
      approves,
      acceptsRemoteApprovals,
      invited,
      context,
    });
    // Without a name, a later listener may be another one with other tools.
    if (name !== undefined) rules.keepGrantsIn(savedGrants(this.grants, [conversationId, name], canonical(context)));
  }

  registering(listener: Listener): number {
    const traits = this.#traits.get(listener) as SavedListener;
    if (this.stopped) return this.#listenersMade++;
    const claimed = this.#awaited?.claim(listener, traits);
    if (claimed !== undefined) return claimed;
    const listenerId = this.#listenersMade++;
    this.file.note("listenersMade", this.#listenersMade);
    this.file.note("listener", traits, String(listenerId));
    return listenerId;
  }

  unregistered(listenerId: number): void {
    if (this.stopped) return;
    // An heir's `Listen` was refused, or the heir was closed before the answer came.
    this.#awaited?.retire(listenerId);
    this.file.delete("listener", String(listenerId));
  }

  standingBy(device: Device): void {
    // In a later turn, so that the application has subscribed to the device's events.
    setImmediate(() => {
      for (const [, { conversationId, name, invited, context }] of this.#awaited?.unclaimed ?? []) {
        if (!invited || name !== device.name) continue;
        void device.invited({ type: "Invite", conversationId, device: name, context: context ?? undefined });
      }
    });
  }

  declined({ conversationId, device }: ClientFrame<"Decline">): void {
    for (const [listenerId, saved] of this.#awaited?.unclaimed ?? []) {
      if (saved.conversationId === conversationId && saved.name === device) this.#awaited?.retire(listenerId);
    }
  }

  stop(saidGoodbye: boolean): void {
    this.stopped = true;
    this.#leaveSession();
    if (!saidGoodbye) return;
    this.file.endSession();
    for (const id of this.file.ids("listener")) this.file.delete("listener", id);
    this.file.delete("listenersMade");
  }

  #startAfresh({ id, resume }: Session): void {
    this.#leaveSession();
    this.file.endSession();
    this.#ledger = new SavedLedger(this.file);
    if (id && resume) this.file.note("session", { url: this.client.url, clientId: id, secret: resume.secret });
  }

  #leaveSession(): void {
    this.#ledger.stop();
    this.#awaited?.stop();
    this.#awaited = undefined;
  }
}
