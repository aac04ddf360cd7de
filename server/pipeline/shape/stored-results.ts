import { pieceEnd } from "../../../base/text/boundary.js";
import type { RecordKey, Store } from "../../store/store.js";

/** A text is stored in pieces, one at a time, so that other records do not wait behind all of it. */
const PIECE_CHARS = 256 * 1024;

/** The table `spooled` has each text's number of pieces, and can be listed without reading the texts. */
const indexKey = (scope: string, id: string): RecordKey => ({ table: "spooled", scope, key: id });
const pieceKey = (scope: string, id: string, n: number): RecordKey => ({ table: "pieces", scope, key: `${id}/${n}` });

function piecesOf(text: string): string[] {
  const pieces = [];
  for (let start = 0; start < text.length; ) {
    const end = pieceEnd(text, start, PIECE_CHARS);
    pieces.push(text.slice(start, end));
    start = end;
  }
  return pieces;
}

/** Spooled texts in a durable store, for other servers and for this one after a restart. */
export class StoredResults {
  constructor(private readonly store: Store) {}

  /** Stops early once the text is no longer `wanted`. */
  async put(conversationId: string, id: string, text: string, ttlMs: number, wanted: () => boolean): Promise<void> {
    const pieces = piecesOf(text);
    // The index comes first, so that `forget` finds a text that is half written.
    await this.store.set(indexKey(conversationId, id), pieces.length, ttlMs);
    for (const [n, piece] of pieces.entries()) {
      if (wanted()) await this.store.set(pieceKey(conversationId, id, n), piece.toWellFormed(), ttlMs);
    }
  }

  async get(conversationId: string, id: string): Promise<string | undefined> {
    const count = await this.store.get(indexKey(conversationId, id));
    if (typeof count !== "number") return undefined;
    let text = "";
    for (let n = 0; n < count; n++) {
      const piece = await this.store.get(pieceKey(conversationId, id, n));
      if (typeof piece !== "string") return undefined;
      text += piece;
    }
    return text;
  }

  delete(conversationId: string, id: string, text: string): Promise<void> {
    return this.#delete(conversationId, id, piecesOf(text).length);
  }

  async forget(conversationId: string): Promise<void> {
    for (const { key, value } of await this.store.list("spooled", conversationId))
      await this.#delete(conversationId, key, Number(value));
  }

  async #delete(conversationId: string, id: string, count: number): Promise<void> {
    await Promise.all(Array.from({ length: count }, (_, n) => this.store.delete(pieceKey(conversationId, id, n))));
    await this.store.delete(indexKey(conversationId, id));
  }
}
