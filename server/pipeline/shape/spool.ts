import type { LRUCache } from "lru-cache";
import { nanoid } from "nanoid";
import { boundedCache } from "../../../base/bounded-cache.js";
import { defineTool } from "../../../base/define-tool.js";
import { errorFields, type Logger } from "../../../base/log.js";
import { checkDuration, countFrom } from "../../../base/options.js";
import { lineAround, pieceEnd } from "../../../base/text/boundary.js";
import type { Tool } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { READ_RESULT } from "./shape.js";
import type { StoredResults } from "./stored-results.js";

/** How much of the results that were cut is kept whole, in this server's memory and in a durable store. The oldest make room. */
export interface SpoolOptions {
  /** In all: 256 Mi characters by default. */
  maxChars?: number;
  /** For one conversation: 32 Mi characters by default. */
  maxCharsPerConversation?: number;
  /** One hour by default. */
  ttlMs?: number;
}

export const SPOOL_DEFAULTS = { maxChars: 256 * 2 ** 20, maxCharsPerConversation: 32 * 2 ** 20, ttlMs: 3_600_000 };
export const SPOOL_OPTIONS = { maxChars: countFrom(1), maxCharsPerConversation: countFrom(1), ttlMs: checkDuration };

/** For the line that says how to go on, and a note from the loop guard. */
const FOOTER_CHARS = 250;
const OFFSET_CHARS = 20;
const MATCH_CONTEXT_CHARS = 200;

interface ReadResultArgs {
  id: string;
  offset?: number;
  search?: string;
}

type Texts = LRUCache<string, string>;

/** The full text of results that were cut, for the model to page through and search. */
export class Spool {
  readonly #conversations: LRUCache<string, Texts>;

  constructor(
    private readonly options: Required<SpoolOptions>,
    /** Only with a durable store. */
    private readonly stored: StoredResults | undefined,
    private readonly log: Logger,
  ) {
    const size = { max: options.maxChars, of: (texts: Texts) => texts.calculatedSize };
    const onEvict = (texts: Texts, conversationId: string): void => {
      for (const [id, text] of texts) this.#evicted(conversationId, id, text);
    };
    this.#conversations = boundedCache({ maxEntries: 100_000, maxAgeMs: options.ttlMs, size, onEvict });
  }

  /** Returns the text's id, or nothing if it is too large to keep. `shared` resolves when other servers can read it. */
  keep(conversationId: string, text: string): { id: string; shared: Promise<void> | undefined } | undefined {
    const { maxChars, maxCharsPerConversation, ttlMs } = this.options;
    const size = { max: Math.min(maxChars, maxCharsPerConversation), of: (kept: string) => kept.length };
    if (text.length > size.max) return undefined;
    const onEvict = (old: string, id: string): void => this.#evicted(conversationId, id, old);
    const texts =
      this.#conversations.get(conversationId) ?? boundedCache({ maxEntries: 10_000, maxAgeMs: ttlMs, size, onEvict });
    const id = `result_${nanoid(10)}`;
    texts.set(id, text);
    this.#conversations.set(conversationId, texts);
    const shared = this.stored
      ?.put(conversationId, id, text, ttlMs, () => this.#held(conversationId, id) !== undefined)
      .catch((error) => this.log.warn({ conversationId, ...errorFields(error) }, "a spooled result was not stored"));
    return { id, shared };
  }

  /** Drops this server's copies, and not the stored ones. */
  forget(conversationId: string): void {
    this.#conversations.delete(conversationId);
  }

  clear(): void {
    this.#conversations.clear();
  }

  /** The `read_result` tool. Its pages fit inside `maxResultChars`, so they are never cut or spooled themselves. */
  tool(maxResultChars: number): Tool<ReadResultArgs> {
    const room = Math.floor(maxResultChars) - FOOTER_CHARS;
    return defineTool<ReadResultArgs>({
      name: READ_RESULT,
      description:
        "Read the full text of an earlier tool result that was cut short, by the id in its note. Gives a page from `offset`, or with `search` the lines that contain that text, each with its offset.",
      input: {
        type: "object",
        properties: {
          id: { type: "string", description: "From the note in the result, such as result_x1Y2z3." },
          offset: { type: "integer", minimum: 0, description: "In characters. 0 by default." },
          search: { type: "string", minLength: 1, maxLength: 200, description: "Plain text, in any case." },
        },
        required: ["id"],
        additionalProperties: false,
      },
      effect: "read",
      coerceArgs: true,
      run: async ({ id, offset = 0, search }, { conversationId }) => {
        const text = this.#held(conversationId, id) ?? (await this.#read(conversationId, id));
        if (text === undefined) {
          throw new ToolError("No result with that id is held; it may have expired. Run the call again.", {
            category: "not_found",
          });
        }
        return search === undefined ? page(text, offset, room) : find(text, search, offset, room);
      },
    });
  }

  #held(conversationId: string, id: string): string | undefined {
    return this.#conversations.peek(conversationId)?.peek(id);
  }

  async #read(conversationId: string, id: string): Promise<string | undefined> {
    try {
      return await this.stored?.get(conversationId, id);
    } catch (error) {
      this.log.error({ conversationId, ...errorFields(error) }, "the store failed");
      throw new ToolError("The result cannot be read at the moment. Try again shortly.");
    }
  }

  #evicted(conversationId: string, id: string, text: string): void {
    // If this fails, the text expires.
    this.stored?.delete(conversationId, id, text).catch(() => {});
  }
}

function page(text: string, offset: number, room: number): string {
  if (offset >= text.length) return `[The result has only ${text.length} characters.]`;
  const end = pieceEnd(text, offset, room);
  const next = end < text.length ? `Go on with offset ${end}.` : "This is the end.";
  return `${text.slice(offset, end)}\n[Characters ${offset} to ${end} of ${text.length}. ${next}]`;
}

function find(text: string, search: string, offset: number, room: number): string {
  const pattern = new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  const context = Math.max(0, Math.min(MATCH_CONTEXT_CHARS, Math.floor((room - search.length - OFFSET_CHARS) / 2)));
  pattern.lastIndex = offset;
  let found = "";
  let shownTo = 0;
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    if (pattern.lastIndex <= shownTo) continue;
    const { start, end } = lineAround(text, [match.index, pattern.lastIndex], context, context);
    const line = `${start}: ${text.slice(start, end)}\n`;
    // Each page takes at least one match, or the model would be sent round in a circle.
    if (found && found.length + line.length > room)
      return `${found}[There are more. Search again with offset ${match.index}.]`;
    found += line;
    shownTo = end;
  }
  return found ? `${found}[No more matches.]` : "[No matches.]";
}
