import { within } from "../../base/within.js";
import type { RecordKey } from "../store/store.js";
import type { Handover } from "../transport/resumption.js";
import type { Session } from "../transport/session.js";
import type { Sessions } from "../transport/sessions.js";
import type { Directory } from "./directory.js";
import { stored } from "./journal/records.js";
import type { Peering } from "./peering.js";
import { ANSWER_MS } from "./post.js";
import { PRESENCE_TTL_MS } from "./presence.js";
import type { Publisher } from "./publisher.js";
import type { SessionRecords } from "./session-records.js";
import { paced } from "./store-retries.js";

/** Each of the two steps of a departure gives up after this long. The clients that it has not reached get a gap. */
const STEP_MS = 5000;

/** In the table `sessions`, under `handover`. This shape is stored: add to it, never change it. */
interface HandoverRecord {
  /** The server that wrote it. It is out of date once another has had the session. */
  node: string;
  handover: Handover;
  /** The servers that hold later messages for the client until it is back. */
  holders: string[];
}

/** `missed` marks a session for which a server held messages when it closed. */
const keyOf = (session: string, key: "handover" | "missed"): RecordKey => ({ table: "sessions", scope: session, key });

const withGap = (handover: Handover): Handover => ({ ...handover, frames: [...handover.frames, { type: "Gap" }] });

interface DepartureParts extends Peering {
  sessions: Sessions;
  records: SessionRecords;
  directory: Directory;
  publisher: Publisher;
}

/** A closing server leaves its sessions' messages in the store, so that their clients resume without losing any. */
export class Departure {
  /** For each session whose followers all know that its client is away: those followers. */
  readonly #told = new Map<Session, string[]>();
  readonly #left = new Map<string, { record: HandoverRecord; windowMs: number }>();
  readonly #missed = new Set<string>();

  constructor(private readonly parts: DepartureParts) {}

  /** Closes the sockets of the clients that can resume, and has other servers hold what they have for those clients. */
  async disconnect(): Promise<void> {
    const { sessions, records, closing } = this.parts;
    await within(2 * ANSWER_MS, Promise.allSettled(records.taking.values()));
    const resumable = [...sessions.values()].filter(({ resumption }) => resumption);
    await within(
      STEP_MS,
      paced(
        resumable,
        (session) => this.#disconnect(session),
        () => closing.aborted,
      ),
    );
  }

  /** Takes each session's messages as they stand. The sessions must end in the same turn of the event loop. */
  collect(): void {
    const { sessions, store, nodes, directory } = this.parts;
    for (const session of sessions.values()) {
      const { resumption } = session;
      if (!resumption) continue;
      const holders = store.bus ? this.#told.get(session) : [];
      const inDoubt = Boolean(session.listenQueue?.messages) || (!holders && resumption.hasUnconfirmed);
      const own = resumption.handOver(inDoubt);
      // A gap makes a watcher drop the calls that end with this server.
      const watches = [...session.listeners.values()].some(({ watch }) => watch);
      const record = { node: nodes.id, handover: holders && !watches ? own : withGap(own), holders: holders ?? [] };
      this.#left.set(session.id, { record, windowMs: resumption.windowMs + nodes.noticeMs });
    }
    this.#told.clear();
    for (const [, peer] of directory.remotes()) {
      if (peer.holding && nodes.state(peer.node) !== "alive") this.#missed.add(peer.record.session);
    }
  }

  /** For a server that asks before this one has closed. */
  handoverOf(session: string): Handover | undefined {
    return this.#left.get(session)?.record.handover;
  }

  async write(): Promise<void> {
    const { store } = this.parts;
    const writes = [...this.#missed].map((id) => () => store.set(keyOf(id, "missed"), true, PRESENCE_TTL_MS));
    for (const [id, { record, windowMs }] of this.#left)
      writes.push(() => store.set(keyOf(id, "handover"), stored(record), windowMs + 2 * STEP_MS));
    const deadline = performance.now() + STEP_MS;
    await paced(
      writes,
      (write) => write(),
      () => performance.now() > deadline,
    );
  }

  clear(): void {
    this.#left.clear();
    this.#missed.clear();
  }

  /** On the server that resumes a session: what `node` left of it. */
  async read(session: string, node: string): Promise<Handover | undefined> {
    const { store, nodes } = this.parts;
    const keys = [keyOf(session, "handover"), keyOf(session, "missed")];
    const [found, missed] = await Promise.all(keys.map((key) => store.get(key)));
    // Both records also expire.
    if (found || missed) for (const key of keys) store.delete(key).catch(() => {});
    const record = found as unknown as HandoverRecord | undefined;
    if (record?.node !== node) return undefined;
    const lost = missed || record.holders.some((holder) => nodes.state(holder) !== "alive");
    return lost ? withGap(record.handover) : record.handover;
  }

  async #disconnect(session: Session): Promise<void> {
    const { publisher, directory } = this.parts;
    session.connection?.close("restarting", "The server is shutting down");
    const listeners = [...session.listeners.values()];
    // A follower's answer arrives behind the messages that it has sent, and shows that it has those sent to it.
    const answered = await Promise.all(listeners.map((listener) => publisher.publish(listener)));
    const followers = listeners.flatMap(({ conversationId }) => directory.followers(conversationId));
    if (answered.every(Boolean)) this.#told.set(session, [...new Set(followers)]);
  }
}
