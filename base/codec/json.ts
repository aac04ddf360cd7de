import { isRecord } from "../../protocol/value.js";
import type { Codec } from "./codec.js";
import { DecodeMeter } from "./decode-meter.js";
import { framesOf } from "./decoded.js";
import { type JsonSpan, MANY_ITEMS, scanJson, skipSpace } from "./json-scan.js";
import { fromJsonText, readSpan, textOfJson, toJsonText } from "./json-text.js";
import { toUtf8 } from "./utf8.js";

/** Stands in a frame's text for a value that is read apart. It is always removed again, so no peer learns it. */
const HOLE = `hole ${Math.random().toString(36)}`;
const OPEN_ARRAY = 91;

/** Frames as JSON text, for other languages and for debugging. docs/reference/protocol.md defines the format. */
export const jsonCodec: Codec = {
  name: "json",
  subprotocol: "toolferry.v1.json",
  binary: false,

  encode: (frames) => toJsonText(frames.length === 1 ? frames[0] : frames),

  decode(message, limits) {
    // A level or an item takes at least two characters, so a short message needs no scan.
    if (message.length < 2 * MANY_ITEMS) return parseFrames(message);
    const json = typeof message === "string" ? toUtf8(message) : message;
    const meter = new DecodeMeter(limits);
    const fieldLevel = json[skipSpace(json, 0)] === OPEN_ARRAY ? 2 : 1;
    const spans = scanJson(json, meter, fieldLevel);
    return spans.length === 0 ? parseFrames(message) : parseApart(json, spans, meter);
  },
};

function parseFrames(message: Uint8Array | string): unknown[] {
  return framesOf(fromJsonText(typeof message === "string" ? message : textOfJson(message)));
}

/** Parses the frames without their large fields, and each of those by itself. */
function parseApart(json: Uint8Array, spans: JsonSpan[], meter: DecodeMeter): unknown[] {
  let text = "";
  let from = 0;
  for (const [index, { start, end }] of spans.entries()) {
    // An array and not a bare string, which would also be valid JSON in the place of a key.
    text += `${textOfJson(json.subarray(from, start))}["${HOLE}",${index}]`;
    from = end;
  }
  const frames = parseFrames(text + textOfJson(json.subarray(from)));
  const values = spans.map((span) => readSpan(json, span, meter));
  for (const frame of frames) {
    if (!isRecord(frame) && !Array.isArray(frame)) continue;
    for (const [key, field] of Object.entries(frame)) {
      // Assigning is safe even for `__proto__`, because the property is already the frame's own.
      if (Array.isArray(field) && field[0] === HOLE) (frame as Record<string, unknown>)[key] = values[field[1]];
    }
  }
  return frames;
}
