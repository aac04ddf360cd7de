import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import * as z from "zod/mini";
import { DecodeError } from "../../../base/codec/codec.js";
import { codecs } from "../../../base/codec/index.js";
import { defaultLimits } from "../../../protocol/limits.js";
import { type Outcome, ToolferryError, type ToolSpec } from "../../index.js";
import { readLimited } from "../read-limited.js";

/** A tool that was on offer. */
interface ToolLine {
  type: "tool";
  conversationId: string;
  tool: ToolSpec;
}

/** A call and its outcome. Lines are written as calls end; `seq` is the order in which they began. */
export interface CallLine {
  type: "call";
  conversationId: string;
  seq: number;
  childId?: string | undefined;
  /** A server tool dispatched this call. */
  nested?: boolean | undefined;
  name: string;
  /** The name that the model used, if that was an alias. */
  alias?: string | undefined;
  args: unknown;
  outcome: Pick<Outcome, "ok" | "content" | "output" | "error" | "attempts" | "reused">;
}

export type Line = ToolLine | CallLine;

export const MAX_RECORDING_MIB = 1024;
const NEWLINE = 10;
/** Generous, because a line holds a result twice, and the server that wrote it may have had higher limits. */
const LIMITS = { ...defaultLimits, maxValueItems: Infinity, maxDepth: 2000 };

/** False if the value holds the codec's `Unreadable` placeholder, which stands for a `$bytes` that is not base64. */
function isData(value: unknown): boolean {
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return true;
  return !(Symbol.toStringTag in value) && Object.values(value).every(isData);
}

const output = z.optional(z.custom(isData));
const block = z.union([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("image"), mimeType: z.string(), data: z.instanceof(Uint8Array) }),
]);
const error = z.object({
  code: z.string(),
  message: z.string(),
  retryable: z.boolean(),
  ran: z.enum(["no", "yes", "maybe"]),
});
const lineSchema = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("tool"),
    conversationId: z.string(),
    tool: z.object({ name: z.string(), inputSchema: z.object({}) }),
  }),
  z.object({
    type: z.literal("call"),
    conversationId: z.string(),
    seq: z.number(),
    childId: z.optional(z.string()),
    nested: z.optional(z.boolean()),
    name: z.string(),
    alias: z.optional(z.string()),
    args: z.custom((args) => args !== undefined && isData(args)),
    outcome: z.discriminatedUnion("ok", [
      z.object({ ok: z.literal(true), content: z.array(block), output, error: z.optional(z.never()) }),
      z.object({ ok: z.literal(false), content: z.array(block), output, error }),
    ]),
  }),
]);

/** Lines use the JSON codec, which can represent bytes. */
export const encodeLine = (line: Line): string => `${codecs.json.encode([line])}\n`;

/** The lines of a recording. `torn` says that the last line was cut off, as by a crash, and is left out. */
export function readRecording(path: string): { lines: Line[]; torn: boolean } {
  const saved = readLimited(path, MAX_RECORDING_MIB);
  // A recording may be longer than a string can be, so only a file that an editor has re-encoded is decoded whole.
  const bytes = getBOMEncoding(saved) ? Buffer.from(legacyHookDecode(saved)) : saved;
  const lines: Line[] = [];
  for (let start = 0, number = 1; start < bytes.length; number++) {
    const invalid = (problem: string): Error =>
      new ToolferryError("invalid_recording", `${path}, line ${number}: ${problem}.`);
    const end = bytes.indexOf(NEWLINE, start);
    const text = bytes.subarray(start, end < 0 ? undefined : end);
    start += text.length + 1;
    if (isBlank(text)) continue;
    let decoded: unknown[];
    try {
      decoded = codecs.json.decode(text, LIMITS);
    } catch (thrown) {
      if (!(thrown instanceof DecodeError)) throw thrown;
      // Every line is written with its newline, so a last line without one was cut off. If no valid line came before,
      // the file is not a recording.
      if (end < 0 && lines.length > 0) return { lines, torn: true };
      throw invalid("it is not one JSON object in UTF-8");
    }
    for (const line of decoded) {
      const issue = lineSchema.safeParse(line).error?.issues[0];
      if (issue) throw invalid(`${issue.path.join(".") || "its object"} is missing or of the wrong kind`);
      lines.push(line as Line);
    }
  }
  return { lines, torn: false };
}

const isBlank = (bytes: Buffer): boolean => bytes.every((byte) => byte <= 32);
