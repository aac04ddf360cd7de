import fc from "fast-check";
import { toValue } from "../../base/values.js";
import { defaultLimits } from "../../protocol/limits.js";
import { isBytes } from "../../protocol/value.js";

export const seeded = { seed: 20261, numRuns: 500 };

export const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");

/** The msgpack of `{ type: "Message", data }`, around the msgpack of `data`. */
export const messageAround = (...data: Uint8Array[]) =>
  Buffer.concat([hex("82 a474797065 a74d657373616765 a464617461"), ...data]);

/** Sends `data` in a frame as a socket would, as bytes, and returns what arrives. */
export function carry(codec, data, limits = defaultLimits) {
  return codec.decode(Buffer.from(codec.encode([{ type: "Message", data }])), limits)[0].data;
}

/** Text that tells apart what `toEqual` may not: key order, own `__proto__` keys, prototypes, Buffers. */
export function exactly(value): string {
  if (isBytes(value)) return `${value.constructor.name}<${value}>`;
  if (Array.isArray(value)) return `[${value.map(exactly)}]`;
  if (typeof value !== "object" || value === null) return `${typeof value} ${JSON.stringify(value)}`;
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  const plain = Object.getPrototypeOf(value) === Object.prototype;
  return `${plain ? "" : "not plain"}{${entries.map(([key, item]) => `${JSON.stringify(key)}:${exactly(item)}`)}}`;
}

const awkward = ["__proto__", "constructor", "toJSON", "$bytes", "$$bytes", "$ref", "", "?", "7", "1023", "0042"];
const piece = fc.constantFrom(
  ...awkward,
  "\ufeff",
  "\ufffd",
  "\ud800",
  "\udfff",
  "😀",
  "é",
  '"',
  "\\",
  "\0",
  "x".repeat(90),
);
const text = fc.oneof(
  fc.constantFrom(...awkward),
  fc.array(piece, { maxLength: 8 }).map((pieces) => pieces.join("")),
  fc.string({ unit: "binary" }),
);

/** Values as the codecs are given them, rich in what is hard to carry. */
export const values = fc
  .letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(fc.constantFrom(null, true, false), text, fc.uint8Array({ maxLength: 40 })),
      fc.oneof(fc.integer(), fc.maxSafeInteger(), fc.double({ noNaN: true, noDefaultInfinity: true })),
      fc.array(tie("value"), { maxLength: 4 }),
      fc.array(fc.tuple(text, tie("value")), { maxLength: 3 }).map(Object.fromEntries),
    ),
  }))
  .value.map((value) => toValue(value, defaultLimits));

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const address = { listenerId: maybe(fc.nat()), conversationId: text, callId: text, ticket: maybe(text) };

/** Batches of frames of both packed kinds and a named one, with their fields in the order of the packed form. */
export const batches = fc.array(
  fc
    .oneof(
      fc.record({ type: fc.constant("Message"), data: values }),
      fc.record({ type: fc.constant("ReplyToTool"), ...address, output: maybe(values), isError: maybe(fc.boolean()) }),
      fc.record({ type: fc.constant("ReplyToTool"), ...address, output: values }),
      fc.record({
        type: fc.constant("ToolCallForward"),
        ...address,
        name: text,
        args: maybe(values),
        timeoutMs: maybe(fc.nat()),
        sentAt: maybe(fc.maxSafeNat()),
        turnId: maybe(text),
      }),
    )
    .map((frame) => ({ ...frame })),
  { maxLength: 4 },
);
