import { failedResult } from "../../../base/result.js";
import { canonical } from "../../../base/values.js";
import type { ServerFrame } from "../../../protocol/frames.js";
import type { NumberedFrame } from "../../keeper.js";
import { type Listener, MAX_UNREAD } from "../../listener.js";
import type { Forward } from "../../open-call.js";
import type { Session } from "../../session.js";
import type { SavedListener } from "./call-file.js";

/**
 * Past this many messages, or this many updates, the oldest is dropped. It is one more than a listener keeps unread, so
 * that the heir raises `gap` for dropped messages.
 */
const MAX_HELD = MAX_UNREAD + 1;

const NOT_TAKEN_UP = failedResult(
  "unavailable",
  "The client was restarted before this call started, and has not listened to this conversation as it did before.",
  "no",
);

interface Awaited {
  saved: SavedListener;
  /** In order of arrival: forwards by ticket, numbered frames by themselves, and only the latest `Presence`. */
  held: Map<unknown, Forward | NumberedFrame | ServerFrame<"Presence">>;
  numbered: Record<NumberedFrame["type"], NumberedFrame[]>;
  /** The listener of this process that takes its place, once the server has answered that listener's `Listen`. */
  heir?: Listener;
}

/**
 * The previous process's listeners, which the server still knows. What comes for each is held until this process listens
 * in its place, so the application may listen late and in any order.
 */
export class AwaitedListeners {
  readonly #byId = new Map<number, Awaited>();
  /** The listener that each held forward is for, by ticket. */
  readonly #forwards = new Map<string, Awaited>();
  readonly #expiry: NodeJS.Timeout;

  constructor(
    saved: ReadonlyMap<number, SavedListener>,
    private readonly session: Session,
    private readonly maxForwards: number,
    /** Called for a listener that nothing takes the place of. */
    private readonly gone: (listenerId: number) => void,
  ) {
    for (const [id, each] of saved)
      this.#byId.set(id, { saved: each, held: new Map(), numbered: { Message: [], CallUpdate: [] } });
    const giveUp = (): void => {
      for (const [id] of this.unclaimed) this.retire(id);
    };
    this.#expiry = setTimeout(giveUp, session.resume?.windowMs).unref();
  }

  get unclaimed(): [listenerId: number, saved: SavedListener][] {
    return [...this.#byId].flatMap(([id, { saved, heir }]) => (heir ? [] : [[id, saved]]));
  }

  /** The id under which `listener` takes an awaited listener's place, if it can. */
  claim(listener: Listener, traits: SavedListener): number | undefined {
    const namesakes: [number, Awaited][] = [];
    for (const [id, awaited] of this.#byId) {
      const { conversationId, name } = awaited.saved;
      if (!awaited.heir && conversationId === traits.conversationId && name === traits.name)
        namesakes.push([id, awaited]);
    }
    const [only] = namesakes;
    // Among several without a name there is no telling whose calls are whose.
    if (only && namesakes.length === 1 && canonical(only[1].saved) === canonical(traits)) {
      only[1].heir = listener;
      return only[0];
    }
    for (const [id] of namesakes) this.retire(id);
    return undefined;
  }

  intercepts(frame: ServerFrame): boolean {
    if (frame.type === "ToolCallCancel") this.#dropForward(frame.ticket);
    const id = "listenerId" in frame ? (frame.listenerId ?? -1) : -1;
    const awaited = this.#byId.get(id);
    if (!awaited) return false;
    switch (frame.type) {
      case "ToolCallForward":
        if (this.session.ledger.has(frame.ticket)) return false;
        this.#holdForward(awaited, frame);
        return true;
      case "Presence":
        awaited.held.set(frame.type, frame);
        return true;
      case "Idle":
        // The heir's `Listen` is the answer.
        return true;
      case "Listening":
        if (awaited.heir) this.#handOver(id, awaited, awaited.heir);
        return false;
      case "ListenerClosed":
        this.#remove(id, awaited);
        this.gone(id);
        return false;
      default:
        return false;
    }
  }

  withholds(frame: NumberedFrame): boolean {
    const awaited = this.#byId.get(frame.listenerId ?? -1);
    if (!awaited) return false;
    if (frame.type === "CallUpdate" && frame.call.progress !== undefined) return true;
    awaited.held.set(frame, frame);
    const ofItsType = awaited.numbered[frame.type];
    if (ofItsType.push(frame) > MAX_HELD) awaited.held.delete(ofItsType.shift());
    return true;
  }

  /** After a lost socket the server sends again the forwards that are still open, and says nothing of the others. */
  dropForwards(): void {
    for (const ticket of this.#forwards.keys()) this.#dropForward(ticket);
  }

  /** Gives up on an awaited listener: its calls fail as not run, and the server removes it. */
  retire(listenerId: number): void {
    const awaited = this.#byId.get(listenerId);
    if (!awaited) return;
    this.#remove(listenerId, awaited);
    for (const frame of awaited.held.values())
      if (frame.type === "ToolCallForward") this.session.refuse(frame, NOT_TAKEN_UP);
    void this.session.unlisten({ type: "Unlisten", conversationId: awaited.saved.conversationId, listenerId });
    this.gone(listenerId);
  }

  stop(): void {
    clearTimeout(this.#expiry);
  }

  #holdForward(awaited: Awaited, forward: Forward): void {
    if (this.#forwards.size >= this.maxForwards) return this.session.refuse(forward, this.session.tooMany());
    this.#forwards.set(forward.ticket, awaited);
    awaited.held.set(forward.ticket, forward);
  }

  #handOver(id: number, awaited: Awaited, heir: Listener): void {
    this.#remove(id, awaited);
    for (const frame of awaited.held.values()) {
      if (frame.type === "ToolCallForward") this.session.forwarded(frame);
      else heir.received(frame);
    }
  }

  #dropForward(ticket: string): void {
    this.#forwards.get(ticket)?.held.delete(ticket);
    this.#forwards.delete(ticket);
  }

  #remove(id: number, { held }: Awaited): void {
    this.#byId.delete(id);
    for (const frame of held.values()) if (frame.type === "ToolCallForward") this.#forwards.delete(frame.ticket);
  }
}
