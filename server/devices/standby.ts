import { copyValue } from "../../base/values.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { Value } from "../../protocol/value.js";
import type { Permission } from "../hook/peer.js";
import { type Entry, LONG_TTL_MS, type RecordKey, type Store } from "../store/store.js";
import type { Session } from "../transport/session.js";
import type { Sessions } from "../transport/sessions.js";
import type { Sharing } from "./sharing.js";

/** A device that stands by, or has done so in the last 30 days. */
export interface DeviceInfo {
  name: string;
  connected: boolean;
  /** What it gave as `info`. It is the device's own word. */
  info: unknown;
}

/** In the table `devices`, under its subject and name, held by the server that it last stood by on. This shape is stored. */
interface DeviceRecord {
  connected: boolean;
  info?: Value | undefined;
  /** When the record was written, by the wall clock. For a device that is away, that is when it went. */
  writtenAt?: number | undefined;
  /** Its client's session and permissions, which decide who may take its name. */
  session?: string | undefined;
  can?: readonly Permission[] | undefined;
}

/** A device of one of this server's clients. */
export interface Standing {
  readonly session: Session;
  readonly name: string;
  readonly info: Value | undefined;
}

/** A device, and the server that has its socket if it is connected. */
export interface Whereabouts {
  name: string;
  info: unknown;
  node: string | undefined;
}

const MAX_DEVICES_PER_CLIENT = 16;
export const MAX_DEVICES_PER_SUBJECT = 100;

const NONE: readonly Standing[] = [];

const keyOf = (subject: string, name: string): RecordKey => ({ table: "devices", scope: subject, key: name });

/** The devices that stand by on this server, and the records through which any server finds them. */
export class Standby {
  readonly #bySubject = new Map<string, readonly Standing[]>();

  constructor(
    private readonly store: Store,
    private readonly sharing: Sharing,
    sessions: Sessions,
  ) {
    sessions.onChange((session) => this.#sessionChanged(session));
    sharing.onRepublish(() => {
      for (const device of [...this.#bySubject.values()].flat()) this.#save(device, false).catch(() => {});
    });
  }

  find(subject: string, name: string): Standing | undefined {
    return this.devicesOf(subject).find((device) => device.name === name);
  }

  /**
   * Takes a `StandBy`. A device of the same subject and name on another client is replaced. Resolves with a refusal
   * that only the store could tell, if there is one. While the store is down, the device stands by on this server alone.
   * @throws ToolferryError
   */
  add(session: Session, name: string, info: Value | undefined): Promise<ToolferryError | undefined> {
    const { subject } = session;
    const others = this.devicesOf(subject).filter((device) => device.name !== name);
    if (others.filter((device) => device.session === session).length >= MAX_DEVICES_PER_CLIENT) {
      throw new ToolferryError("limit_reached", `One client can stand by under ${MAX_DEVICES_PER_CLIENT} names.`);
    }
    if (others.length >= MAX_DEVICES_PER_SUBJECT) throw tooManyDevices();
    const refusal = refusalToReplace(session, this.find(subject, name)?.session.can);
    if (refusal) throw refusal;
    this.yieldTo(subject, name, session.id);
    const device = { session, name, info };
    // `concat` allocates no spare room, unlike a spread.
    this.#bySubject.set(subject, others.concat(device));
    return this.#save(device, true).catch(() => undefined);
  }

  /** Takes a `StandDown`. The device stays on record, as one that is away. */
  remove(session: Session, name: string): void {
    const device = this.find(session.subject, name);
    if (device?.session !== session) return;
    this.#drop(device);
    this.#save(device, false).catch(() => {});
  }

  /** Closes this server's device of that name, unless it belongs to the session that now stands by. */
  yieldTo(subject: string, name: string, sessionId: string): void {
    const device = this.find(subject, name);
    if (!device || device.session.id === sessionId) return;
    this.#drop(device);
    const message = `Another client stands by as "${name}".`;
    device.session.respond({ type: "DeviceClosed", name, code: "replaced", message });
  }

  /** A subject's devices on all servers, by name. */
  async whereabouts(subject: string): Promise<Whereabouts[]> {
    const recorded = (await this.store.list("devices", subject)).map(async (entry) => {
      const node = (await this.#isConnectedElsewhere(entry)) ? entry.holder : undefined;
      return { name: entry.key, info: recordIn(entry).info, node };
    });
    const byName = new Map<string, Whereabouts>((await Promise.all(recorded)).map((each) => [each.name, each]));
    // This server's own devices need no record, which may have expired or been evicted while they were connected.
    for (const { session, name, info } of this.devicesOf(subject)) {
      if (session.connected) byName.set(name, { name, info: info && copyValue(info), node: this.sharing.node });
    }
    return [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** A subject's devices on this server. */
  devicesOf(subject: string): readonly Standing[] {
    return this.#bySubject.get(subject) ?? NONE;
  }

  async #isConnectedElsewhere(entry: Entry): Promise<boolean> {
    const { holder = "" } = entry;
    return recordIn(entry).connected && holder !== this.sharing.node && this.sharing.isAlive(holder);
  }

  #sessionChanged(session: Session): void {
    // A client that resumes stands by again, so only going away is news here.
    if (session.connected && !session.ended) return;
    for (const device of this.devicesOf(session.subject))
      if (device.session === session) this.remove(session, device.name);
  }

  #drop(device: Standing): void {
    const { subject } = device.session;
    const rest = this.devicesOf(subject).filter((other) => other !== device);
    if (rest.length > 0) this.#bySubject.set(subject, rest);
    else this.#bySubject.delete(subject);
  }

  /**
   * Only an arrival takes the record from another server, or a late "away" could hide a device that has moved.
   * Resolves with the reason if an arrival is refused. The device is then no longer here.
   */
  #save(device: Standing, arriving: boolean): Promise<ToolferryError | undefined> {
    const { store, sharing } = this;
    const { session, name, info } = device;
    const { subject, id, can } = session;
    const write = async (): Promise<ToolferryError | undefined> => {
      for (let from: string | undefined; ; ) {
        const connected = this.find(subject, name) !== undefined;
        const value = copyValue({ connected, info, writtenAt: Date.now(), session: id, can } satisfies DeviceRecord);
        const held = await store.swap(keyOf(subject, name), { from, to: sharing.node, value, ttlMs: LONG_TTL_MS });
        if (held === true) return arriving ? this.#makeRoom(device) : undefined;
        if (!arriving || !connected) return undefined;
        const isAnother = held && recordIn(held).session !== id && (await this.#isConnectedElsewhere(held));
        const refusal = isAnother ? refusalToReplace(session, recordIn(held).can) : undefined;
        if (refusal) return refusal;
        from = held?.holder;
      }
    };
    return sharing.persist(`device ${JSON.stringify([subject, name])}`, async () => {
      const refusal = await write();
      if (refusal) this.#drop(device);
      return refusal;
    });
  }

  /** Forgets the subject's devices that have been away longest, or else refuses the one that has arrived. */
  async #makeRoom(device: Standing): Promise<ToolferryError | undefined> {
    const { store, sharing } = this;
    const { subject } = device.session;
    const entries = await store.list("devices", subject);
    const excess = entries.length - MAX_DEVICES_PER_SUBJECT;
    if (excess <= 0) return undefined;
    const elsewhere = await Promise.all(entries.map((entry) => this.#isConnectedElsewhere(entry)));
    const away = entries.filter(({ key }, index) => !elsewhere[index] && !this.find(subject, key));
    away.sort((a, b) => (recordIn(a).writtenAt ?? 0) - (recordIn(b).writtenAt ?? 0));
    const forgotten = away.slice(0, excess).map(({ key, holder }) => store.delete(keyOf(subject, key), holder));
    const refused = away.length < excess && this.find(subject, device.name) === device;
    await Promise.all([...forgotten, refused && store.delete(keyOf(subject, device.name), sharing.node)]);
    return refused ? tooManyDevices() : undefined;
  }
}

const recordIn = ({ value }: Entry): DeviceRecord => value as unknown as DeviceRecord;

const tooManyDevices = (): ToolferryError =>
  new ToolferryError("limit_reached", `A subject can have ${MAX_DEVICES_PER_SUBJECT} devices standing by at once.`);

/** Taking a device's name closes the device, so a token that could not do the device's work may not take it. */
function refusalToReplace({ can }: Session, its: readonly Permission[] = []): ToolferryError | undefined {
  const lacking = (["host", "answer"] as const).find((each) => its.includes(each) && !can.includes(each));
  return (
    lacking && new ToolferryError("forbidden", `That name is in use, and taking it needs the "${lacking}" permission.`)
  );
}
