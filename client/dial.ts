import type { Codec } from "../base/codec/codec.js";
import { describeThrown, ToolferryError } from "../protocol/errors.js";
import type { ClientFrame } from "../protocol/frames.js";
import { Connection, type ConnectionOwner } from "./connection.js";
import type { OpenSocket } from "./open-socket.js";

/** A token, or a function that is called for a fresh one at each connect and before each expiry. */
export type TokenSource = string | (() => string | Promise<string>);

export interface DialOptions {
  url: string;
  token: TokenSource | undefined;
  codec: Codec;
  connectTimeoutMs: number;
  openSocket: OpenSocket;
}

export async function fetchToken(source: TokenSource | undefined): Promise<string | undefined> {
  try {
    const token = typeof source === "function" ? await source() : source;
    if (token === undefined || typeof token === "string") return token;
    throw new TypeError("it did not give a string");
  } catch (cause) {
    throw new ToolferryError("token_unavailable", `The token function failed: ${describeThrown(cause)}`, { cause });
  }
}

/** One attempt to connect: token, socket, `Hello`. The attempt ends in the owner's `welcomed`, or in `failed`. */
export class Dial {
  readonly #controller = new AbortController();
  readonly #timer: ReturnType<typeof setTimeout>;
  #connection: Connection | undefined;
  #over = false;

  constructor(
    options: DialOptions,
    identity: () => Pick<ClientFrame<"Hello">, "features" | "resume" | "replaces">,
    owner: ConnectionOwner,
    private readonly failed: (error: ToolferryError) => void,
  ) {
    const { url, codec, connectTimeoutMs, openSocket } = options;
    const late = new ToolferryError(
      "timeout",
      `The server did not welcome us (connectTimeoutMs = ${connectTimeoutMs}).`,
    );
    this.#timer = setTimeout(() => this.fail(late), connectTimeoutMs);
    const connect = async (): Promise<void> => {
      const token = await fetchToken(options.token);
      if (this.#over) return;
      const socket = await openSocket(url, codec.subprotocol, this.#controller.signal);
      if (this.#over) return socket.terminate();
      this.#connection = new Connection(socket, codec, { type: "Hello", token, ...identity() }, owner);
    };
    connect().catch((cause) => {
      const known = cause instanceof ToolferryError;
      this.fail(
        known ? cause : new ToolferryError("unreachable", `Cannot connect: ${describeThrown(cause)}`, { cause }),
      );
    });
  }

  owns(connection: Connection): boolean {
    return !this.#over && connection === this.#connection;
  }

  succeed(): void {
    this.#over = true;
    clearTimeout(this.#timer);
  }

  fail(error: ToolferryError): void {
    if (this.#over) return;
    this.abandon();
    this.failed(error);
  }

  abandon(): void {
    this.succeed();
    this.#connection?.dead();
    this.#controller.abort();
  }
}
