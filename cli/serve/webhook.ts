import { createHmac } from "node:crypto";
import { nanoid } from "nanoid";
import { toJsonText } from "../../base/codec/json-text.js";
import type { Logger } from "../../base/log.js";
import { deferred, within } from "../../base/within.js";
import { describeThrown } from "../../protocol/errors.js";
import type { ClientNeededEvent } from "../../server/pipeline/absence.js";
import type { WebhookSettings } from "./webhook-options.js";

const MAX_IN_FLIGHT = 8;
/** The size that Standard Webhooks advises. It also bounds the queue's memory, since arguments can be megabytes. */
const MAX_BODY_BYTES = 20_000;
const MAX_RETRY_AFTER_MS = 300_000;
/** How long a server that is stopping goes on with the events that are due. */
const CLOSE_MS = 2000;

interface Message {
  readonly id: string;
  readonly body: string;
  retries: number;
}

interface Failure {
  cause: string;
  /** The least wait that the receiver asked for. */
  retryAfterMs?: number;
  final?: boolean;
}

/** Posts `clientNeeded` events to one URL, signed as Standard Webhooks describes. The queue is in memory. */
export class Webhook {
  /** Each undelivered message is in one of these three. `#due` is oldest first. */
  readonly #due = new Set<Message>();
  readonly #inFlight = new Set<AbortController>();
  readonly #retrying = new Set<NodeJS.Timeout>();
  /** Events that a full queue has dropped since it was last empty. */
  #dropped = 0;
  #onIdle: (() => void) | undefined;
  #closed = false;

  constructor(
    private readonly settings: WebhookSettings,
    private readonly log: Logger,
  ) {}

  post(event: ClientNeededEvent): void {
    const { maxQueued } = this.settings;
    if (this.#undelivered < maxQueued) {
      this.#due.add({ id: `msg_${nanoid()}`, body: bodyOf(event), retries: 0 });
      this.#pump();
    } else if (this.#dropped++ === 0) {
      this.log.error({ maxQueued }, "the webhook's queue is full, so new events are dropped");
    }
  }

  async close(): Promise<void> {
    const { promise: idle, resolve } = deferred();
    this.#onIdle = resolve;
    if (this.#inFlight.size > 0) await within(CLOSE_MS, idle);
    this.#closed = true;
    const lost = this.#undelivered + this.#dropped;
    if (lost > 0) this.log.error({ lost }, "the server stopped with webhook events undelivered");
    for (const timer of this.#retrying) clearTimeout(timer);
    for (const request of this.#inFlight) request.abort();
  }

  get #undelivered(): number {
    return this.#due.size + this.#inFlight.size + this.#retrying.size;
  }

  #pump(): void {
    for (const message of this.#due) {
      if (this.#inFlight.size >= MAX_IN_FLIGHT) return;
      this.#due.delete(message);
      void this.#attempt(message);
    }
    if (this.#inFlight.size === 0) this.#onIdle?.();
    if (this.#undelivered > 0 || this.#dropped === 0) return;
    this.log.warn({ dropped: this.#dropped }, "the webhook's queue is empty again");
    this.#dropped = 0;
  }

  async #attempt(message: Message): Promise<void> {
    const { timeoutMs } = this.settings;
    const request = new AbortController();
    const timer = setTimeout(() => request.abort(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
    this.#inFlight.add(request);
    const failure = await this.#send(message, request.signal).catch((error) => ({
      cause: describeThrown(error?.cause ?? error),
    }));
    clearTimeout(timer);
    this.#inFlight.delete(request);
    if (this.#closed) return;
    if (failure) this.#retry(message, failure);
    this.#pump();
  }

  async #send({ id, body }: Message, signal: AbortSignal): Promise<Failure | undefined> {
    const { url, key } = this.settings;
    const timestamp = String(Math.floor(Date.now() / 1000));
    const headers = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`,
    };
    // A redirect is a failure, so that an event goes only where the config says.
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" });
    response.body?.cancel().catch(() => {});
    if (response.ok) return undefined;
    const retryAfterMs = Math.min(Number(response.headers.get("retry-after")) * 1000 || 0, MAX_RETRY_AFTER_MS);
    return { cause: `status ${response.status}`, retryAfterMs, final: response.status === 410 };
  }

  #retry(message: Message, { cause, retryAfterMs = 0, final }: Failure): void {
    const delayMs = final ? undefined : this.settings.retryDelaysMs[message.retries];
    const attempts = ++message.retries;
    if (delayMs === undefined)
      return this.log.error({ webhookId: message.id, attempts, cause }, "a webhook event was not delivered");
    const requeue = (): void => {
      this.#retrying.delete(timer);
      this.#due.add(message);
      this.#pump();
    };
    // The jitter spreads out the retries of events that failed together.
    const timer = setTimeout(requeue, Math.max(delayMs * (0.8 + Math.random() / 5), retryAfterMs));
    this.#retrying.add(timer);
  }
}

function bodyOf(event: ClientNeededEvent): string {
  const wrap = (data: object): string =>
    toJsonText({ type: "clientNeeded", timestamp: new Date().toISOString(), data });
  const whole = wrap(event);
  if (!event.request || Buffer.byteLength(whole) <= MAX_BODY_BYTES) return whole;
  const { conversationId, callId, name, effect, summary } = event.request;
  return wrap({ ...event, request: { conversationId, callId, name, effect, summary }, truncated: true });
}
