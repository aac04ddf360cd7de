import { isUtf8 } from "node:buffer";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { windows1252fromString, windows1252toString } from "@exodus/bytes/single-byte.js";
import { countUtf8, decodeDamagedUtf8, encodeDamagedUtf8, MAX_STRAYS } from "./damaged-utf8.js";
import { type CodePage, type Guess, guessCodePage, keepsBytes } from "./legacy-encoding.js";
import { refusal } from "./refusals.js";

/** A way to store text. `encode(decode(bytes))` gives back the same bytes, which is what keeps an edit exact. */
interface Encoding {
  decode(bytes: Buffer): string;
  encode(text: string): Uint8Array;
  /** A warning for the model, where the decoded text may not be what the file's author meant. */
  note?: string;
  /** Whether the bytes leave room for another encoding. */
  guessed?: boolean;
  /** Whether new text may hold, beyond ASCII, only the characters that the file has already. */
  onlyItsOwn?: boolean;
  /** For an encoding that cannot hold all of Unicode: what a refusal calls it, and whether it holds some text. */
  limit?: { name: string; holds(text: string): boolean };
}

/** A file's text, with its own line ends and without its byte-order mark. */
export interface DecodedText {
  text: string;
  encoding: Encoding;
  bom: Buffer;
}

const utf8: Encoding = { decode: (bytes) => bytes.toString(), encode: (text) => Buffer.from(text) };
const utf16le: Encoding = {
  decode: (bytes) => bytes.toString("utf16le"),
  encode: (text) => Buffer.from(text, "utf16le"),
};
const utf16be: Encoding = {
  decode: (bytes) => utf16le.decode(Buffer.from(bytes).swap16()),
  encode: (text) => Buffer.from(text, "utf16le").swap16(),
};
const damagedUtf8: Encoding = {
  decode: decodeDamagedUtf8,
  encode: encodeDamagedUtf8,
  note: "Some bytes are not valid UTF-8 and show as \ufffd. An edit keeps them, but old_string cannot include them.",
};

function legacy(page: CodePage, note: string): Encoding {
  const holds = (text: string): boolean => {
    try {
      // Some encoders write a similar character in place of one that they lack.
      return page.decode(page.encode(text)) === text;
    } catch {
      return false;
    }
  };
  const limit = { name: `a legacy encoding (read as ${page.name})`, holds };
  return { decode: (bytes) => page.decode(bytes), encode: page.encode, note, guessed: true, limit };
}

/** WHATWG's Windows-1252 gives each of the 256 bytes a character, so text in any code page survives a round trip. */
const western = legacy(
  { name: "Windows-1252", decode: windows1252toString, encode: windows1252fromString },
  "Not UTF-8: shown as Windows-1252. If letters look wrong it is in another encoding, so add only ASCII.",
);

/** For a file that is shown as Windows-1252 only to keep its bytes. A new letter would be in the wrong encoding. */
function asciiOnly(likely: string): Encoding {
  return {
    ...western,
    note: `Probably ${likely}, but shown as Windows-1252, so letters may look wrong. Add only ASCII.`,
    onlyItsOwn: true,
    limit: western.limit && { ...western.limit, name: `an uncertain encoding (probably ${likely})` },
  };
}

/** The size of the sample that tells text from binary, which is the same as git's. */
export const SAMPLE_BYTES = 8000;

/** Detects a file's encoding and decodes it. Throws if the file is not text. */
export async function decodeText(name: string, contents: Uint8Array): Promise<DecodedText> {
  const bytes = Buffer.from(contents.buffer, contents.byteOffset, contents.byteLength);
  const [encoding, bomLength] = await detect(name, bytes);
  if ((encoding === utf16le || encoding === utf16be) && bytes.length % 2 === 1) {
    throw refusal("unsupported", name, "starts as UTF-16 but has an odd number of bytes. Convert it with iconv -c.");
  }
  const text = encoding.decode(bytes.subarray(bomLength));
  const sample = text.slice(0, SAMPLE_BYTES);
  if (sample.includes("\0") || (encoding !== utf8 && countControls(sample) > 1 + sample.length / 50)) {
    const sign = sample.includes("\0") ? "a NUL character" : "many control characters";
    const problem = `is a binary file of ${bytes.length.toLocaleString("en")} bytes: it holds ${sign}.`;
    throw refusal("binary", name, `${problem} Inspect it with a shell command, such as file or xxd.`);
  }
  return { text, encoding, bom: bytes.subarray(0, bomLength) };
}

/** Encodes `text` with the file's original encoding and byte-order mark. */
export function encodeText({ encoding, bom }: DecodedText, text: string): Buffer {
  return Buffer.concat([bom, encoding.encode(text)]);
}

/** Refuses new text that the file's encoding cannot hold. */
export function checkStorable(name: string, { encoding, text: before }: DecodedText, text: string): void {
  const { limit, onlyItsOwn } = encoding;
  if (!limit) return;
  const fits = (character: string) => limit.holds(character) && (!onlyItsOwn || before.includes(character));
  const unstorable = [...new Set(text)].find((character) => character > "\x7f" && !fits(character));
  if (!unstorable) return;
  const problem = `is in ${limit.name} that cannot hold ${JSON.stringify(unstorable)}.`;
  throw refusal("unsupported", name, `${problem} Use an ASCII escape, or ask the user about converting the file.`);
}

async function detect(name: string, bytes: Buffer): Promise<[Encoding, bomLength: number]> {
  const start = bytes.toString("latin1", 0, 8);
  if (/^%PDF-\d/.test(start))
    throw refusal("binary", name, "is a PDF. Extract its text with a command like pdftotext.");
  if (start.startsWith("\xff\xfe\0\0") || start.startsWith("\0\0\xfe\xff")) {
    throw refusal("unsupported", name, "is in UTF-32, which is not supported. Convert it with iconv.");
  }
  const marked = getBOMEncoding(bytes);
  if (marked === "utf-16le") return [utf16le, 2];
  if (marked === "utf-16be") return [utf16be, 2];
  const wide = unmarkedUtf16(bytes);
  if (wide) return [wide, 0];
  const bomLength = marked === "utf-8" ? 3 : 0;
  if (isUtf8(bytes)) return [utf8, bomLength];
  return [await detectInvalidUtf8(bytes, bomLength > 0), bomLength];
}

async function detectInvalidUtf8(bytes: Buffer, marked: boolean): Promise<Encoding> {
  // A binary file is about to be refused, and needs no closer look.
  if (looksBinary(bytes)) return western;
  const { valid, long, strays } = countUtf8(bytes);
  if (marked || strays <= valid) return strays <= MAX_STRAYS ? damagedUtf8 : asciiOnly("UTF-8 with many stray bytes");
  // Legacy text often holds two bytes that happen to be valid UTF-8, but seldom three.
  const { page, candidates }: Guess = long * 3 > strays ? { candidates: [] } : await guessCodePage(bytes);
  if (!page) {
    const fallback = valid > 0 ? asciiOnly("a mix of UTF-8 and another encoding") : western;
    if (candidates.length === 0) return fallback;
    return { ...fallback, note: `${fallback.note} It may be ${candidates.join(" or ")}, which iconv can convert.` };
  }
  if (!keepsBytes(page, bytes)) return asciiOnly(`${page.name}, with some bytes that do not fit it`);
  return legacy(page, `Not UTF-8: shown as ${page.name}, its likely encoding. If letters look wrong, add only ASCII.`);
}

/** Whether a file that starts with these bytes holds a NUL, and is not UTF-16. */
export function looksBinary(bytes: Buffer): boolean {
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  return sample.includes(0) && !getBOMEncoding(sample)?.startsWith("utf-16") && !unmarkedUtf16(sample);
}

/** Without a byte-order mark, UTF-16 shows in its ASCII characters: every other byte is zero. */
function unmarkedUtf16(bytes: Buffer): Encoding | undefined {
  if (bytes.length < 4 || bytes.length % 2 === 1) return undefined;
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  if (!sample.includes(0)) return undefined;
  return [utf16le, utf16be].find((encoding) => {
    const text = encoding.decode(sample);
    return countControls(text) === 0 && text.replace(/[^\t\n\r -~]/g, "").length > text.length / 2;
  });
}

/**
 * Counts the control characters that suggest a binary file. Bell, backspace and escape are usual in logs, and Ctrl-Z in
 * DOS files.
 */
function countControls(text: string): number {
  let count = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code < 0x07 || (code > 0x0d && code < 0x20 && code !== 0x1a && code !== 0x1b)) count++;
  }
  return count;
}
