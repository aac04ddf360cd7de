import { copyValue } from "../../base/values.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { Value } from "../../protocol/value.js";
import { LONG_TTL_MS, type RecordKey, type Store } from "../store/store.js";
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

const keyOf = (subject: string, name: string): RecordKey => ({ table: "devices", scope: subject, key: name });
const idOf = (subject: string, name: string): string => JSON.stringify([subject, name]);

/** The devices that stand by on this server, and the records through which any server finds them. */
export class Standby {
  readonly #byId = new Map<string, Standing>();
  readonly #bySession = new Map<Session, Standing[]>();

  constructor(
    private readonly store: Store,
    private readonly sharing: Sharing,
    sessions: Sessions,
  ) {
    sessions.onChange((session) => this.#sessionChanged(session));
    sharing.onRepublish(() => {
      for (const device of this.#byId.values()) this.#save(device, false).catch(() => {});
    });
  }

  find(subject: string, name: string): Standing | undefined {
    return this.#byId.get(idOf(subject, name));
  }

  /**
   * Takes a `StandBy`. A device of the same subject and name on another client is replaced.
   * @throws ToolferryError
   */
  add(session: Session, name: string, info: Value | undefined): Promise<unknown> {
    const others = (this.#bySession.get(session) ?? []).filter((device) => device.name !== name);
    if (others.length >= MAX_DEVICES_PER_CLIENT) {
      throw new ToolferryError("limit_reached", `One client can stand by under ${MAX_DEVICES_PER_CLIENT} names.`);
    }
    this.yieldTo(session.subject, name, session.id);
    const device = { session, name, info };
    this.#byId.set(idOf(session.subject, name), device);
    // `concat` allocates no spare room, unlike a spread.
    this.#bySession.set(session, others.concat(device));
    return this.#save(device, true);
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
    const { sharing } = this;
    const found = (await this.store.list("devices", subject)).map(async ({ key: name, value, holder = "" }) => {
      const { connected, info } = value as unknown as DeviceRecord;
      if (this.find(subject, name)?.session.connected) return { name, info, node: sharing.node };
      const elsewhere = connected && holder !== sharing.node && (await sharing.isAlive(holder));
      return { name, info, node: elsewhere ? holder : undefined };
    });
    return (await Promise.all(found)).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  #sessionChanged(session: Session): void {
    // A client that resumes stands by again, so only going away is news here.
    if (session.connected && !session.ended) return;
    for (const device of this.#bySession.get(session) ?? []) this.remove(session, device.name);
  }

  #drop(device: Standing): void {
    const { session, name } = device;
    this.#byId.delete(idOf(session.subject, name));
    const rest = (this.#bySession.get(session) ?? []).filter((other) => other !== device);
    if (rest.length > 0) this.#bySession.set(session, rest);
    else this.#bySession.delete(session);
  }

  /** Only an arrival takes the record from another server, or a late "away" could hide a device that has moved. */
  #save({ session: { subject }, name, info }: Standing, arriving: boolean): Promise<unknown> {
    const { store, sharing } = this;
    return sharing.persist(`device ${idOf(subject, name)}`, async () => {
      for (let from: string | undefined; ; ) {
        const connected = this.find(subject, name) !== undefined;
        const value = copyValue({ connected, info } satisfies DeviceRecord);
        const held = await store.swap(keyOf(subject, name), { from, to: sharing.node, value, ttlMs: LONG_TTL_MS });
        if (held === true || !arriving || !connected) return;
        from = held?.holder;
      }
    });
  }
}
