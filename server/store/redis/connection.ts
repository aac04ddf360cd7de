import type { Redis, RedisOptions } from "ioredis";
import { describeThrown } from "../../../protocol/errors.js";
import { MAX_TIMER_MS } from "../../../protocol/limits.js";
import type { Address } from "./address.js";

/** What every connection of a store is made from. */
export interface Settings {
  Driver: typeof Redis;
  address: Address;
  /** The start of every key, with the format's version. */
  root: string;
  timeoutMs: number;
}

export type Argument = string | number | Buffer;

/** The driver neither queues, resends nor reconnects: what may be sent again, and until when, is decided here. */
const DRIVER_OPTIONS = {
  lazyConnect: true,
  retryStrategy: null,
  enableOfflineQueue: false,
  enableReadyCheck: false,
  autoResendUnfulfilledCommands: false,
  disableClientInfo: true,
  connectTimeout: 0,
  disconnectTimeout: 0,
  protocol: 2,
} satisfies RedisOptions;

const RETRY_STEP_MS = 25;
const MAX_RETRY_MS = 500;
/** However short `timeoutMs` is, a connection with TLS and a password gets the time to be made. */
const MIN_CONNECT_MS = 1000;

/** One connection to Redis at a time, which is made again whenever it is lost. */
export class Connection {
  /** The connection, while it can be used. */
  client: Redis | undefined;
  /** Why the last connection ended, with no password in it. */
  cause = "it did not answer";
  #current: Redis | undefined;
  #timer: NodeJS.Timeout | undefined;
  #failures = 0;
  #downSince: number | undefined;
  #failedAt = 0;

  /**
   * @param onReady Called whenever there is a new `client`.
   * @param prepare What must succeed on a new connection first.
   */
  constructor(
    private readonly settings: Settings,
    private readonly onReady: (client: Redis) => void,
    private readonly prepare: (client: Redis) => Promise<unknown> = (client) => client.ping(),
  ) {
    void this.#connect();
  }

  /** Whether every attempt has failed for `timeoutMs`. */
  get isDown(): boolean {
    return this.#downSince !== undefined && this.#failedAt - this.#downSince >= this.settings.timeoutMs;
  }

  /** Says that the connection does its job, so that its loss would be mended without a pause. */
  worked(): void {
    this.#failures = 0;
  }

  /** Gives up `client`, unless that has happened already. It has been of no use from `since` on. */
  drop(client: Redis, cause: unknown, since = performance.now()): void {
    if (client !== this.#current) return;
    this.close();
    this.cause = this.describe(cause);
    this.#downSince ??= since;
    this.#failedAt = performance.now();
    const pause = Math.min(this.#failures++ * RETRY_STEP_MS, MAX_RETRY_MS, this.settings.timeoutMs / 4);
    this.#timer = setTimeout(() => this.#connect(), pause * (0.5 + Math.random() / 2));
  }

  /** Waits for `reply`, and drops `client` if nothing at all arrives on it for `patienceMs`. */
  async watch<T>(client: Redis, reply: Promise<T>, patienceMs: number): Promise<T> {
    let heard = client.stream.bytesRead;
    const timer = setInterval(
      () => {
        if (client.stream.bytesRead === heard) this.drop(client, "it did not answer");
        heard = client.stream.bytesRead;
      },
      Math.min(patienceMs, MAX_TIMER_MS),
    );
    try {
      return await reply;
    } finally {
      clearInterval(timer);
    }
  }

  /** Only the words of an error are passed on, because the driver attaches the command, which may be AUTH. */
  describe(error: unknown): string {
    const { password } = this.settings.address;
    // Node has no message for a host whose addresses all refuse.
    const first = error instanceof AggregateError ? error.errors[0] : error;
    const words = describeThrown(first).replace(/,? with args beginning.*|\.$/s, "");
    return password ? words.replaceAll(password, "***") : words;
  }

  close(): void {
    const client = this.#current;
    this.client = this.#current = undefined;
    clearTimeout(this.#timer);
    if (client?.status === "end") return;
    client?.disconnect();
    // Not a polite end, which would go on sending what has been given up.
    client?.stream?.destroy();
  }

  async #connect(): Promise<void> {
    const { Driver, address, timeoutMs } = this.settings;
    const client: Redis = new Driver({ ...address, ...DRIVER_OPTIONS });
    const startedAt = performance.now();
    this.#current = client;
    client.on("error", (error) => this.drop(client, error));
    client.on("end", () => this.drop(client, "the connection closed"));
    const giveUp = () => this.drop(client, "it did not answer", startedAt);
    this.#timer = setTimeout(giveUp, Math.max(timeoutMs, MIN_CONNECT_MS));
    try {
      await client.connect();
      await this.prepare(client);
    } catch (error) {
      this.drop(client, error);
    }
    if (client !== this.#current) return;
    clearTimeout(this.#timer);
    this.#downSince = undefined;
    this.client = client;
    this.onReady(client);
  }
}
