import { createHash } from "node:crypto";
import type { RequestId } from "@modelcontextprotocol/server";
import { nanoid } from "nanoid";
import { boundedCache } from "../../../base/bounded-cache.js";
import type { Exchange } from "./exchange.js";

/**
 * Once evicted from this list, a deleted session works again. That is harmless: its caller could just as well start a
 * new session.
 */
const MAX_DELETED = 10_000;
const SESSION_ID = /^[\w-]{21}\.(\d{1,16})\.([\w-]{22})$/;

const digest = (conversationId: string): string =>
  createHash("sha256").update(conversationId).digest("base64url").slice(0, 22);

/**
 * The sessions of MCP revisions before 2026. A session id holds its own expiry and conversation, so every node can
 * check it and an idle session takes no memory. The id gives no access: it only says whose request a cancellation
 * refers to.
 */
export class Sessions {
  readonly #open = new Map<string, Map<Exchange, RequestId | undefined>>();
  readonly #deleted = boundedCache<string, true>({ maxEntries: MAX_DELETED });

  constructor(private readonly lifetimeMs: number) {}

  mint(conversationId: string): string {
    return `${nanoid()}.${Math.ceil(Date.now() + this.lifetimeMs)}.${digest(conversationId)}`;
  }

  /** How long the session has left: 0 if it has ended, belongs to another conversation, or `id` is not a session id. */
  remainingMs(id: string, conversationId: string): number {
    const [, expiresAt, owner] = SESSION_ID.exec(id) ?? [];
    if (owner !== digest(conversationId) || this.#deleted.has(id)) return 0;
    return Math.max(0, Math.min(Number(expiresAt) - Date.now(), this.lifetimeMs));
  }

  join(id: string, exchange: Exchange, requestId: RequestId | undefined): void {
    const exchanges = this.#open.get(id) ?? new Map();
    this.#open.set(id, exchanges.set(exchange, requestId));
    exchange.onEnd(() => {
      exchanges.delete(exchange);
      if (exchanges.size === 0) this.#open.delete(id);
    });
  }

  /** Ends the exchange of that request or, without a `requestId`, the session's stream of notifications. */
  cancel(id: string, requestId: RequestId | undefined): void {
    for (const [exchange, ownId] of this.#open.get(id) ?? []) if (ownId === requestId) exchange.end();
  }

  delete(id: string): void {
    for (const exchange of this.#open.get(id)?.keys() ?? []) exchange.end();
    this.#deleted.set(id, true);
  }
}
