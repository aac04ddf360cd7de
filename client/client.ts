import type { CodecName } from "../base/codec/codec.js";
import { codecs } from "../base/codec/index.js";
import { Emitter } from "../base/emitter.js";
import {
  checkDuration,
  checkFlag,
  checkFunction,
  checkOptions,
  checkSignal,
  mustBe,
  numberFrom,
  type OptionChecks,
} from "../base/options.js";
import { ToolferryError } from "../protocol/errors.js";
import { Backoff, type ReconnectOptions } from "./backoff.js";
import { Core } from "./core.js";
import type { Device, StandByOptions } from "./device.js";
import type { TokenSource } from "./dial.js";
import type { Listener, ListenOptions } from "./listener.js";
import { type NodeSocketOptions, type OpenSocket, socketOpener } from "./open-socket.js";
import type { DiskState } from "./state.js";

/** What {@link connect} takes. */
export interface ConnectOptions {
  /** The server's `ws://` or `wss://` address. */
  url: string;
  /** Needed by a server that has `secret` or `authenticate`. */
  token?: TokenSource;
  /** `msgpack` by default. `json` is slower, and readable in a browser's network panel. */
  codec?: CodecName;
  /** `false` closes the client when its socket drops. */
  reconnect?: boolean | ReconnectOptions;
  /**
   * Keeps trying while the server is not there yet, with the delays of `reconnect`. `connect` still rejects for a
   * refusal that cannot succeed, such as `unauthorized`.
   */
  waitForServer?: boolean | WaitForServerOptions;
  /** The time limit of each attempt to connect, from fetching the token to the server's `Welcome`. 15 s by default. */
  connectTimeoutMs?: number;
  /** Calls that this client holds at once, running or awaiting acknowledgement. 200,000 by default. */
  maxOpenCalls?: number;
  /** For the `ws` package, in Node only: `ca`, `agent`, `headers` and the like. */
  socketOptions?: NodeSocketOptions;
  /** From `diskState` in `toolferry/os`. Lets the next process take up this one's calls and standing grants. */
  state?: DiskState;
}

/** How `connect` waits for a server that is not there yet. */
export interface WaitForServerOptions {
  /** Ends the wait: `connect` then rejects with the code `closed`. It has no effect once the client is connected. */
  signal?: AbortSignal;
  /** Called after each attempt that fails. */
  onRetry?(failure: { error: ToolferryError; retryInMs: number }): void;
}

/** Whether a client has a socket, is getting one, or has stopped. */
export type ClientState = "connected" | "reconnecting" | "closed";

/** The events that a client emits. */
export interface ClientEvents {
  /** `reconnecting` comes again after each attempt that fails. */
  state:
    | { state: "connected"; resumed: boolean }
    | { state: "reconnecting"; error: ToolferryError; retryInMs: number }
    | { state: "closed"; error: ToolferryError | undefined };
  /** Something failed that no caller is waiting on: the server refused a message, or a token refresh failed. */
  error: ToolferryError;
}

const EVENTS = { state: true, error: true } as const;
const CHECKS: OptionChecks<ConnectOptions> = {
  url(option, url) {
    if (typeof url !== "string" || !/^(ws|http)s?:\/\/./i.test(url))
      throw new TypeError(`${option} must start with ws:// or wss://, and be a string.`);
  },
  token: mustBe("a string, or a function that gives one", (token) => ["string", "function"].includes(typeof token)),
  codec: mustBe('"msgpack" or "json"', (codec) => Object.hasOwn(codecs, String(codec))),
  reconnect(option, given) {
    if (typeof given !== "object") return checkFlag(option, given);
    const checks = { minDelayMs: checkDuration, maxDelayMs: checkDuration };
    checkOptions("reconnect", given as ReconnectOptions, checks, "reconnect.");
  },
  waitForServer(option, given) {
    if (typeof given !== "object") return checkFlag(option, given);
    const checks = {
      signal: (_: string, signal: unknown) => checkSignal(signal as AbortSignal),
      onRetry: checkFunction,
    };
    checkOptions("waitForServer", given as WaitForServerOptions, checks, "waitForServer.");
  },
  connectTimeoutMs: checkDuration,
  maxOpenCalls: numberFrom(1),
  socketOptions: mustBe("an object", (settings) => typeof settings === "object"),
  state: mustBe("what diskState(folder) returns", (state) => typeof (state as DiskState | null)?.attach === "function"),
};

/** A connection to a server, which reconnects by itself. Make one with {@link connect}. */
export class Client extends Emitter<ClientEvents> {
  readonly #core: Core;
  readonly #wait: (WaitForServerOptions & { backoff: Backoff }) | undefined;

  /** @internal */
  constructor(options: ConnectOptions, openSocket?: OpenSocket) {
    super(EVENTS);
    checkOptions("connect", options, CHECKS);
    const {
      url,
      token,
      codec = "msgpack",
      reconnect = true,
      waitForServer,
      connectTimeoutMs = 15_000,
      maxOpenCalls = 200_000,
    } = options;
    const delays = typeof reconnect === "object" ? reconnect : {};
    const dial = {
      url: url.replace(/^http/i, "ws"),
      token,
      codec: codecs[codec],
      connectTimeoutMs,
      openSocket: openSocket ?? socketOpener(options.socketOptions),
    };
    const backoff = new Backoff(delays, typeof token === "function");
    if (waitForServer) this.#wait = { ...(waitForServer !== true && waitForServer), backoff };
    this.#core = new Core(dial, reconnect ? backoff : undefined, maxOpenCalls, this, options.state);
  }

  /** The connection's state. The `state` event reports each change. */
  get state(): ClientState {
    return this.#core.state;
  }

  /**
   * Joins a conversation. One client can listen to many. While the client is reconnecting, this waits.
   * @throws ToolferryError with the code `forbidden`, `limit_reached` or `closed`.
   */
  listen(conversationId: string, options: ListenOptions = {}): Promise<Listener> {
    return this.#core.listen(conversationId, options);
  }

  /**
   * Stands by for this client's subject, so that the server can invite it into any conversation. Its token needs none.
   * @throws ToolferryError with the code `unsupported` if the server is too old, `limit_reached` or `closed`.
   * @example
   * const device = await client.standBy({ name: "laptop", join: () => ({ tools, approve }) });
   */
  standBy(options: StandByOptions): Promise<Device> {
    return this.#core.standBy(options);
  }

  /**
   * Presents a new token without dropping any call. A client whose `token` is a function does this by itself.
   * @throws ToolferryError if the server refuses it; the old token then stays in force.
   */
  refreshToken(token?: string): Promise<void> {
    return this.#core.refresher.refresh(token);
  }

  /**
   * What the client holds now. `openCalls` counts running calls, and finished calls whose result is not acknowledged.
   */
  stats(): { listeners: number; openCalls: number; unacknowledgedMessages: number } {
    return this.#core.stats();
  }

  /** Closes every listener and the socket. Running handlers are aborted. */
  close(): Promise<void> {
    return this.#core.close(undefined);
  }

  /** @internal */
  opened(): Promise<this> {
    return new Promise((resolve, reject) => {
      const { signal, onRetry, backoff } = this.#wait ?? {};
      const giveUp = (): void => {
        const message = "The wait for the server was cancelled.";
        void this.#core.close(new ToolferryError("closed", message, { cause: signal?.reason }));
      };
      const off = this.on("state", (event) => {
        if (event.state === "reconnecting" && backoff)
          return onRetry?.({ error: event.error, retryInMs: event.retryInMs });
        off();
        signal?.removeEventListener("abort", giveUp);
        if (event.state === "connected") resolve(this);
        else reject(event.error ?? new ToolferryError("closed", "The client has closed."));
        // The socket was lost while a saved session was being taken up, and the caller will never have this client.
        if (event.state === "reconnecting") void this.#core.close(event.error);
      });
      if (signal?.aborted) return giveUp();
      signal?.addEventListener("abort", giveUp);
      this.#core.reconnector.start(backoff);
    });
  }
}

/**
 * Connects to a server. The first attempt must succeed, unless `waitForServer` is set. After that the client reconnects
 * by itself.
 * @throws ToolferryError with the cause as its code, such as `unreachable` or `unauthorized`.
 * @example
 * const client = await connect({ url, token });
 * await client.listen("c1", { tools: [greet] });
 */
export async function connect(options: ConnectOptions): Promise<Client> {
  return new Client(options).opened();
}
