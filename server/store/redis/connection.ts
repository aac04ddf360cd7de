import type { Redis, RedisOptions } from "ioredis";
import { describeThrown } from "../../../protocol/errors.js";
import { MAX_TIMER_MS } from "../../../protocol/limits.js";
import type { Address } from "./address.js";
import { lacksPermission } from "./permissions.js";

/** Where Redis is: at one address, or wherever the Sentinels say. */
export interface Locator {
  /** What errors call it. */
  readonly label: string;
  /** Undefined while it is not known, and `cause` says why. */
  readonly address: Address | undefined;
  readonly cause?: string;
  /** Resolves when the first search for the address has ended. */
  readonly tried?: Promise<unknown>;
  onMove?(handler: () => void): void;
  close?(): void;
}

/** The settings that all of a store's connections share. */
export interface Settings {
  Driver: typeof Redis;
  locator: Locator;
  /** The start of every key, with the format's version. */
  root: string;
  timeoutMs: number;
}

export type Argument = string | number | Buffer;

/**
 * ioredis must not queue, resend or reconnect by itself, since the store decides what may be sent again and until when.
 */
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
/** The least time allowed for connecting, however short `timeoutMs` is: TLS and a password take several round trips. */
const MIN_CONNECT_MS = 1000;

/** A connection to Redis that reconnects, with backoff, whenever it is lost. */
export class Connection {
  /** The ioredis client, while it is connected and ready. */
  client: Redis | undefined;
  /** Why the last connection ended, with no password in it. */
  cause = "it did not answer";
  /** Whether the last connection ended because the Redis user lacks a permission. */
  isForbidden = false;
  /** Resolves when the first attempt to connect has succeeded, failed or been closed. */
  readonly tried: Promise<void>;
  #onTried = (): void => {};
  #current: Redis | undefined;
  #timer: NodeJS.Timeout | undefined;
  #failures = 0;
  #downSince: number | undefined;
  #failedAt = 0;
  #closed = false;

  /**
   * @param onReady Called whenever there is a new `client`.
   * @param prepare What must succeed on a new connection first.
   */
  constructor(
    private readonly settings: Settings,
    private readonly onReady: (client: Redis) => void,
    private readonly prepare: (client: Redis) => Promise<unknown> = (client) => client.ping(),
  ) {
    this.tried = new Promise((resolve) => (this.#onTried = resolve));
    // A primary that has been replaced goes on taking writes, which are then lost, until it is told.
    settings.locator.onMove?.(() => this.#current && this.drop(this.#current, "the primary has changed"));
    void this.#connect();
  }

  /** Whether every attempt has failed for `timeoutMs`. */
  get isDown(): boolean {
    return this.#downSince !== undefined && this.#failedAt - this.#downSince >= this.settings.timeoutMs;
  }

  /** Resets the backoff after a command has succeeded, so that the next reconnection is immediate. */
  worked(): void {
    this.#failures = 0;
  }

  /**
   * Closes `client` and schedules a reconnection, unless it has been dropped already. `since` is when it stopped
   * working.
   */
  drop(client: Redis, cause: unknown, since = performance.now()): void {
    if (client === this.#current) this.#failed(cause, since);
  }

  #failed(cause: unknown, since: number): void {
    this.#disconnect();
    this.cause = this.describe(cause);
    this.isForbidden = lacksPermission(cause);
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

  /**
   * An error's message without the password. The error itself is not passed on, because ioredis attaches the command,
   * which may be AUTH.
   */
  describe(error: unknown): string {
    const password = this.settings.locator.address?.password;
    // When all of a host's addresses refuse, Node throws an AggregateError with an empty message.
    const first = error instanceof AggregateError ? error.errors[0] : error;
    const words = describeThrown(first).replace(/,? with args beginning.*|\.$/s, "");
    return password ? words.replaceAll(password, "***") : words;
  }

  close(): void {
    this.#closed = true;
    this.#disconnect();
  }

  #disconnect(): void {
    const client = this.#current;
    this.client = this.#current = undefined;
    clearTimeout(this.#timer);
    this.#onTried();
    if (client?.status === "end") return;
    client?.disconnect();
    // A graceful close would go on sending commands that have already been reported as failed.
    client?.stream?.destroy();
  }

  async #connect(): Promise<void> {
    const { Driver, locator, timeoutMs } = this.settings;
    const startedAt = performance.now();
    if (!locator.address) await locator.tried;
    if (this.#closed) return;
    const { address } = locator;
    if (!address) return this.#failed(locator.cause, startedAt);
    const client: Redis = new Driver({ ...address, ...DRIVER_OPTIONS });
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
    this.isForbidden = false;
    this.client = client;
    this.#onTried();
    this.onReady(client);
  }
}
