import { nanoid } from "nanoid";
import type { Value } from "../../../protocol/value.js";
import { encodeValue } from "../encoding.js";
import { Connection, type Settings } from "./connection.js";
import { APPEND_SCRIPT, OVERHEAD_BYTES, streamKeys } from "./stream.js";

const MiB = 1024 * 1024;
/** The most that is queued for one node, so that a node which has stopped reading leaves room for the others. */
const MAX_BYTES_PER_NODE = 128 * MiB;
const MAX_BYTES = 512 * MiB;
const ENTRY_BYTES = MiB;
/** The pause after Redis has refused an entry. */
const RETRY_MS = 100;
/** An upload slower than this is treated as a dead connection. */
const MIN_BYTES_PER_MS = 2000;
const MSGPACK_ARRAY_32 = 0xdd;

interface Queue {
  node: string;
  waiting: Buffer[];
  /** The size of `waiting` and `entry` together. */
  bytes: number;
  /** The entry being sent. It keeps its number when it is resent, so that the receiver can skip a duplicate. */
  entry: { number: number; messages: Buffer; bytes: number } | undefined;
  sending: boolean;
  /** How many bytes Redis has taken from this queue. */
  sentBytes: number;
  /** Who waits for `sentBytes` to reach `upTo`, in order. */
  watchers: { upTo: number; resolve(): void }[];
}

/** Appends messages to other nodes' streams, in order, and tries until Redis has them. */
export class Sender {
  readonly #id = nanoid();
  readonly #queues = new Map<string, Queue>();
  #connection: Connection | undefined;
  #count = 0;
  #bytes = 0;
  #bytesUnderWay = 0;
  #retry: NodeJS.Timeout | undefined;
  #closed: Promise<void> | undefined;
  #onIdle: (() => void) | undefined;

  constructor(private readonly settings: Settings) {}

  send(node: string, message: Value): boolean {
    if (this.#closed) return false;
    const encoded = encodeValue(message);
    const bytes = encoded.length + OVERHEAD_BYTES;
    const queue = this.#queues.get(node) ?? emptyQueue(node);
    if (queue.bytes + bytes > MAX_BYTES_PER_NODE || this.#bytes + bytes > MAX_BYTES) return false;
    if (queue.bytes === 0) {
      this.#connection ??= new Connection(this.settings, () => this.#drainAll());
      this.#queues.set(node, queue);
      setImmediate(() => this.#drain(queue));
    }
    queue.waiting.push(encoded);
    queue.bytes += bytes;
    this.#bytes += bytes;
    return true;
  }

  sent(node: string): Promise<void> | undefined {
    const queue = this.#queues.get(node);
    if (!queue?.bytes) return undefined;
    return new Promise((resolve) => queue.watchers.push({ upTo: queue.sentBytes + queue.bytes, resolve }));
  }

  /** Refuses new messages, and waits up to `timeoutMs` for the queued messages to be sent. */
  close(): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    this.#closed ??= new Promise<void>((resolve) => {
      this.#onIdle = resolve;
      if (this.#queues.size === 0 || this.#connection?.isDown) resolve();
      else timer = setTimeout(resolve, this.settings.timeoutMs);
    }).then(() => {
      clearTimeout(timer);
      clearTimeout(this.#retry);
      this.#connection?.close();
      this.#queues.clear();
    });
    return this.#closed;
  }

  #drainAll(): void {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    for (const queue of this.#queues.values()) void this.#drain(queue);
  }

  async #drain(queue: Queue): Promise<void> {
    if (queue.sending || queue.bytes === 0) return;
    queue.sending = true;
    while (queue.bytes > 0 && (await this.#appendNext(queue)));
    queue.sending = false;
    if (queue.bytes === 0) this.#queues.delete(queue.node);
    else if (this.#connection?.client) this.#retry ??= setTimeout(() => this.#drainAll(), RETRY_MS);
    if (this.#queues.size === 0) this.#onIdle?.();
  }

  /** Whether Redis took the entry. */
  async #appendNext(queue: Queue): Promise<boolean> {
    const connection = this.#connection;
    const client = connection?.client;
    if (!client) return false;
    queue.entry ??= { number: ++this.#count, ...takeEntry(queue.waiting) };
    const { number, messages, bytes } = queue.entry;
    const keys = streamKeys(this.settings.root, queue.node);
    this.#bytesUnderWay += bytes;
    try {
      const reply = client.call("eval", APPEND_SCRIPT, 2, ...keys, this.#id, number, messages);
      if (!(await connection.watch(client, reply, this.settings.timeoutMs + this.#bytesUnderWay / MIN_BYTES_PER_MS))) {
        return false;
      }
    } catch (error) {
      // READONLY means that a failover made this Redis a replica, so reconnect. Other errors are not the connection's
      // fault.
      if (connection.describe(error).includes("READONLY")) connection.drop(client, error);
      return false;
    } finally {
      this.#bytesUnderWay -= bytes;
    }
    connection.worked();
    queue.entry = undefined;
    queue.bytes -= bytes;
    this.#bytes -= bytes;
    queue.sentBytes += bytes;
    const reached = queue.watchers.findLastIndex(({ upTo }) => upTo <= queue.sentBytes);
    for (const { resolve } of queue.watchers.splice(0, reached + 1)) resolve();
    return true;
  }
}

function emptyQueue(node: string): Queue {
  return { node, waiting: [], bytes: 0, entry: undefined, sending: false, sentBytes: 0, watchers: [] };
}

/** Takes the first messages off `waiting`, as one MessagePack array. */
function takeEntry(waiting: Buffer[]): { messages: Buffer; bytes: number } {
  let count = 0;
  let bytes = 0;
  for (const message of waiting) {
    count++;
    bytes += message.length + OVERHEAD_BYTES;
    if (bytes >= ENTRY_BYTES) break;
  }
  const header = Buffer.allocUnsafe(5);
  header[0] = MSGPACK_ARRAY_32;
  header.writeUInt32BE(count, 1);
  return { messages: Buffer.concat([header, ...waiting.splice(0, count)]), bytes };
}
