import { setTimeout as delay } from "node:timers/promises";
import { type Client, connect } from "../../client/client.js";
import { proxyAgent } from "../../client/proxy/agent.js";
import { chooseProxy } from "../../client/proxy/choose.js";
import type { DiskState } from "../../client/state.js";
import { describeThrown, ToolferryError } from "../../protocol/errors.js";
import { certificateAdvice } from "../certificate-advice.js";
import type { Activity } from "./activity.js";
import { serverOf, subjectOf } from "./identity.js";
import type { HostOptions } from "./options.js";
import { type HostToken, hostToken } from "./token-source.js";

const MAX_TOKEN_RETRY_MS = 10_000;

/** Gets the host's tokens, connects it, and shows what becomes of the connection. */
export class HostConnection {
  readonly #token: HostToken;
  /** Whether to keep trying when the first token or the first connection is not to be had. */
  readonly #waits: boolean;
  /** The token that told the subject. The first attempt to connect uses it. */
  #unused: string | undefined;
  #subject: string | undefined;
  #lastCause: string | undefined;

  constructor(
    private readonly url: URL,
    options: HostOptions,
    private readonly activity: Activity,
    private readonly stop: AbortSignal,
  ) {
    this.#token = hostToken(options, stop);
    this.#waits = options.waitForServer ?? options.conversation === undefined;
  }

  /** Gets the first token, and resolves with its subject if the token tells it. */
  async identify(): Promise<string | undefined> {
    const { source } = this.#token;
    this.#unused = typeof source === "function" ? await this.#firstOf(source) : source;
    this.#subject = subjectOf(this.#unused);
    return this.#subject;
  }

  async connect(state: DiskState | undefined): Promise<Client> {
    const { url, activity, stop: signal } = this;
    const { source } = this.#token;
    const proxy = chooseProxy(url);
    activity.show("note", `Connecting to ${serverOf(url)}${proxy ? ` through the proxy ${proxy.label}` : ""}`);
    const client = await connect({
      url: url.href,
      state,
      token: typeof source === "function" ? () => this.#nextOf(source) : source,
      waitForServer: this.#waits && { onRetry: ({ error }) => this.#showRetry("Still trying.", error) },
      socketOptions: { agent: proxyAgent(url, { signal }) },
    });
    this.#lastCause = undefined;
    client.on("error", (error) => activity.show("warning", error.message));
    client.on("state", (event) => {
      if (event.state === "reconnecting") this.#showRetry("Reconnecting.", event.error);
      if (event.state !== "connected") return;
      this.#lastCause = undefined;
      activity.show("good", event.resumed ? "Reconnected. Open calls carry on." : "Reconnected.");
    });
    return client;
  }

  /** An error that ends the host, with its code and what to do about it. */
  withAdvice(error: unknown): unknown {
    if (!(error instanceof ToolferryError)) return error;
    return new Error(`${error.message.replace(/\.$/, "")} (${error.code}).${this.#adviceOn(error)}`);
  }

  #adviceOn({ code, cause }: ToolferryError): string {
    const aboutToken = ["unauthorized", "token_expired", "revoked"].includes(code);
    return aboutToken ? ` ${this.#token.advice}` : (certificateAdvice(cause) ?? "");
  }

  /** A service may start before its token file has been written, or before its command has a network. */
  async #firstOf(source: () => Promise<string>): Promise<string> {
    for (let retryMs = 250; ; retryMs = Math.min(2 * retryMs, MAX_TOKEN_RETRY_MS)) {
      try {
        return await source();
      } catch (error) {
        if (!this.#waits) throw error;
        this.#showRetry("Still trying.", error);
      }
      await delay(retryMs);
    }
  }

  async #nextOf(source: () => Promise<string>): Promise<string> {
    const unused = this.#unused;
    this.#unused = undefined;
    const token = unused ?? (await source());
    // The grants and the state belong to the first token's subject.
    if (subjectOf(token) === this.#subject) return token;
    throw new Error("The new token is for another subject. Restart the host to use it.");
  }

  /** Each cause is logged once, however long it lasts. */
  #showRetry(doing: string, error: unknown): void {
    const known = error instanceof ToolferryError;
    const cause = known && error.code === "token_unavailable" ? (error.cause ?? error) : error;
    const text = describeThrown(cause) + (known ? this.#adviceOn(error) : "");
    if (text !== this.#lastCause) this.activity.show("warning", `${doing} ${text}`);
    this.#lastCause = text;
  }
}
