import { isUtf8 } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { type Block, content } from "../../protocol/content.js";
import { ToolError } from "../../protocol/tool-error.js";
import { isRecord } from "../../protocol/value.js";
import type { OutputCheck } from "./output-check.js";

/** A `tools/call` result. The SDK's own schema would refuse a whole result for one null or one unknown block. */
export const callResult = z
  .object({
    content: z.array(z.unknown()).nullish(),
    structuredContent: z.unknown().optional(),
    /** Where servers from before revision 2024-11-05 put their data. */
    toolResult: z.unknown().optional(),
    isError: z.boolean().nullish(),
  })
  .transform(({ content: parts, structuredContent, toolResult, isError }) => ({
    parts: parts ?? [],
    data: structuredContent === undefined ? toolResult : structuredContent,
    isError,
  }));

const optionalText = z.string().nullish();
const knownPart = z.union([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.enum(["image", "audio"]), data: z.string(), mimeType: z.string() }),
  z.object({
    type: z.literal("resource_link"),
    uri: z.string(),
    name: z.string(),
    title: optionalText,
    description: optionalText,
    mimeType: optionalText,
    size: z.number().nullish(),
  }),
  z.object({
    type: z.literal("resource"),
    resource: z.union([
      z.object({ uri: z.string(), text: z.string() }),
      z.object({ uri: z.string(), blob: z.string(), mimeType: optionalText }),
    ]),
  }),
]);

const TEXT_TYPE = /^text\/|[/+-](json|ndjson|xml|yaml|toml|javascript|sql)\s*(;|$)/i;
/** A shorter string is as cheap to repeat as to refer to. */
const MIN_REFERRED_CHARS = 200;
const MAX_UNKNOWN_CHARS = 1000;

/** Turns an MCP result into a tool's return value, or throws it as a `ToolError`. */
export function resultOf({ parts, data, isError }: z.output<typeof callResult>, check?: OutputCheck): unknown {
  const given = parts.map(blockOf);
  const images = given.filter((block) => block.type === "image");
  const said = textsOf(given);
  // A model reads only the blocks, so data that they do not repeat gets a block of its own.
  const added = data === undefined || data === null || repeats(said, data) ? [] : [textBlock(dataText(data, parts))];
  if (isError) {
    const output = images.length > 0 ? content(images, added).withOutput(data) : data;
    throw new ToolError(said.join("\n") || "The tool reported a failure.", { output });
  }
  if (data === undefined) return images.length > 0 ? content(given) : said.join("\n");
  const mismatch = data === null ? undefined : check?.(data);
  if (mismatch) added.push(textBlock(`[This data does not fit the tool's own outputSchema. ${mismatch}]`));
  return given.length > 0 || mismatch ? content(given, added).withOutput(data) : data;
}

/** Whether the texts already hold the data: as its JSON, or as the one member in which an SDK has wrapped them. */
function repeats(texts: string[], data: unknown): boolean {
  const values = texts.map(parsedOrSame);
  const readings = [...values, ...texts, values, texts];
  const members = isRecord(data) ? Object.values(data) : [];
  const forms = members.length === 1 ? [data, members[0]] : [data];
  return texts.length > 0 && forms.some((form) => readings.some((reading) => isDeepStrictEqual(reading, form)));
}

function parsedOrSame(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The data as JSON, without a second copy of any long text or base64 that the parts hold. */
function dataText(data: unknown, parts: unknown[]): string {
  const bodies = parts.filter(isRecord).map((part) => (isRecord(part.resource) ? part.resource : part));
  const shown = new Set(bodies.map((body) => body.text ?? body.data ?? body.blob));
  const isShown = (value: unknown) =>
    typeof value === "string" && value.length >= MIN_REFERRED_CHARS && shown.has(value);
  return JSON.stringify(data, (_key, value) => (isShown(value) ? "[as above]" : value));
}

function blockOf(given: unknown): Block {
  const { data: part } = knownPart.safeParse(given);
  if (!part) {
    const json = JSON.stringify(given);
    const rest = json.length > MAX_UNKNOWN_CHARS ? `… (${json.length} characters in all)` : "";
    return textBlock(`[Content of an unknown form: ${json.slice(0, MAX_UNKNOWN_CHARS)}${rest}]`);
  }
  if (part.type === "text") return textBlock(part.text);
  if (part.type === "resource_link") {
    const { name, uri, mimeType, size, title, description } = part;
    const facts = [uri, mimeType, typeof size === "number" && `${size} bytes`].filter(Boolean).join(", ");
    return textBlock(`[Resource ${name}: ${facts}] ${[title, description].filter(Boolean).join(": ")}`.trimEnd());
  }
  if (part.type !== "resource") return binaryBlock(part.data, part.mimeType, "Attachment");
  const { resource } = part;
  if ("text" in resource) return textBlock(`[Resource ${resource.uri}]\n${resource.text}`);
  return binaryBlock(resource.blob, resource.mimeType ?? "binary data", `Resource ${resource.uri}`);
}

const textBlock = (text: string): Block => ({ type: "text", text });
const textsOf = (blocks: Block[]): string[] => blocks.flatMap((block) => (block.type === "text" ? block.text : []));

/** The text that came as base64, an image block, or a note in place of other data, which a model cannot read. */
function binaryBlock(base64: string, mimeType: string, what: string): Block {
  const data = Buffer.from(base64.replace(/^data:[^,]*;base64,/, ""), "base64");
  if (/^image\//i.test(mimeType)) return { type: "image", mimeType, data };
  if (TEXT_TYPE.test(mimeType) && isUtf8(data)) return textBlock(`[${what}]\n${data.toString()}`);
  return textBlock(`[${what}: ${data.length} bytes of ${mimeType}, which cannot be shown]`);
}
