import type { Redis } from "ioredis";
import { boundedCache } from "../../../base/bounded-cache.js";
import type { Value } from "../../../protocol/value.js";
import { decodeValue } from "../encoding.js";
import { Connection, type Settings } from "./connection.js";
import { CONSUME_SCRIPT, OVERHEAD_BYTES, streamKeys } from "./stream.js";

/** An idle XREAD returns this often, which shows that the connection is alive and renews the stream's time to live. */
const BLOCK_MS = 1000;
const ENTRIES_PER_READ = 128;
const MAX_SENDERS = 100_000;

type StreamEntry = [id: Buffer, fields: Buffer[]];

/**
 * Reads one node's stream. It always reads from the start and deletes what it has read, because a remembered
 * position would skip entries after a failover to a Redis whose clock is behind.
 */
export class Receiver {
  readonly #connection: Connection;
  readonly #keys: [string, string];
  /** The number of each sender's last entry, by which a resent entry is recognised and skipped. */
  readonly #seen = boundedCache<string, number>({ maxEntries: MAX_SENDERS });

  constructor(
    private readonly settings: Settings,
    node: string,
    private readonly receive: (message: Value) => void,
  ) {
    this.#keys = streamKeys(settings.root, node);
    this.#connection = new Connection(settings, (client) =>
      this.#read(client).catch((error) => this.#connection.drop(client, error)),
    );
  }

  close(): void {
    this.#connection.close();
  }

  async #read(client: Redis): Promise<void> {
    const connection = this.#connection;
    let entries: StreamEntry[] = [];
    while (client === connection.client) {
      let bytes = 0;
      for (const [, fields] of entries) bytes += (fields[5]?.length ?? 0) + OVERHEAD_BYTES;
      client.stream.cork();
      const replies = Promise.all([
        client.call("eval", CONSUME_SCRIPT, 2, ...this.#keys, bytes, ...entries.map(([id]) => id)),
        client.callBuffer("xread", "COUNT", ENTRIES_PER_READ, "BLOCK", BLOCK_MS, "STREAMS", this.#keys[0], 0),
      ]);
      client.stream.uncork();
      // Delivered only after the next read has been sent, so that Redis works while the handler does.
      for (const [, fields] of entries) this.#deliver(fields);
      const [, streams] = await connection.watch(client, replies, BLOCK_MS + this.settings.timeoutMs);
      entries = (streams as [Buffer, StreamEntry[]][] | null)?.[0]?.[1] ?? [];
      connection.worked();
    }
  }

  #deliver([, from, , numeral, , bytes]: Buffer[]): void {
    const sender = String(from);
    const number = Number(String(numeral));
    if (!bytes || !(number > (this.#seen.get(sender) ?? 0))) return;
    this.#seen.set(sender, number);
    for (const message of messagesIn(bytes)) {
      try {
        const result: unknown = this.receive(message);
        if (result instanceof Promise) result.catch(() => {});
      } catch {
        // The handler reports its own failures, and a failure must not lose the remaining messages.
      }
    }
  }
}

/** An entry that cannot be read is skipped, or it would block the stream for good. */
function messagesIn(bytes: Buffer): Value[] {
  try {
    const messages = decodeValue(bytes);
    return Array.isArray(messages) ? messages : [];
  } catch {
    return [];
  }
}
