// Tells which code page a file that is not UTF-8 is in. The detector and the tables are loaded on first use.

import { createSinglebyteDecoder, createSinglebyteEncoder } from "@exodus/bytes/single-byte.js";

/** A code page that decodes a file's bytes. */
export interface CodePage {
  name: string;
  decode(bytes: Uint8Array): string;
  /** Throws for a character that the code page lacks. */
  encode(text: string): Uint8Array;
}

/** From chardet's names to WHATWG's. Latin code pages are left out, since too little tells them from Windows-1252. */
const MULTI_BYTE: Record<string, string[]> = {
  GB18030: ["GBK", "GB18030"],
  Big5: ["Big5"],
  Shift_JIS: ["Shift_JIS"],
  "EUC-JP": ["EUC-JP"],
  "EUC-KR": ["EUC-KR"],
};
const SINGLE_BYTE = /^(windows-(1251|1253|1255|1256|874)|KOI8-R|ISO-8859-[5-8])$/;

const SAMPLE_BYTES = 4096;
/** chardet needs some dozens of characters to tell encodings apart, so a shorter sample is repeated. */
const MIN_SAMPLE_BYTES = 64;
/** Out of 100. Western text scores 10 as a multi-byte encoding, and a right single-byte guess can score as low as 23. */
const MIN_CONFIDENCE = { multiByte: 50, singleByte: 20 };

/** With fewer letters than this, Russian passes for Hebrew. */
const MIN_SINGLE_BYTE_LETTERS = 20;

/** The code page that a file is likely in, if one stands out, and the names of all that it may be in. */
export interface Guess {
  page?: CodePage | undefined;
  candidates: string[];
}

/** Guesses at text in a script other than Latin. Text that looks Western has no candidates. */
export async function guessCodePage(bytes: Buffer): Promise<Guess> {
  const { words, high } = foreignWords(bytes);
  if (words === "") return { candidates: [] };
  const { analyse } = await import("chardet");
  const matches = analyse(Buffer.from(words.repeat(Math.ceil(MIN_SAMPLE_BYTES / high)), "latin1"));
  const candidates = matches.flatMap(({ name }) => MULTI_BYTE[name]?.[0] ?? (SINGLE_BYTE.test(name) ? name : []));
  const [{ name, confidence } = { name: "", confidence: 0 }] = matches;
  if (SINGLE_BYTE.test(name) && confidence >= MIN_CONFIDENCE.singleByte && high >= MIN_SINGLE_BYTE_LETTERS) {
    const label = name.toLowerCase();
    const page = { name, decode: createSinglebyteDecoder(label, true), encode: createSinglebyteEncoder(label) };
    return { page, candidates };
  }
  if (!MULTI_BYTE[name] || confidence < MIN_CONFIDENCE.multiByte) return { candidates };
  const { createMultibyteDecoder, createMultibyteEncoder } = await import("@exodus/bytes/multi-byte.js");
  const pages = MULTI_BYTE[name].map((each) => ({
    name: each,
    decode: createMultibyteDecoder(each.toLowerCase(), true),
    encode: createMultibyteEncoder(each.toLowerCase()),
  }));
  return { page: pages.find((page) => keepsBytes(page, bytes)) ?? pages[0], candidates };
}

/** Whether decoding and encoding gives back the same bytes, which is what keeps an edit exact. */
export function keepsBytes(page: CodePage, bytes: Buffer): boolean {
  try {
    return bytes.equals(page.encode(page.decode(bytes)));
  } catch {
    return false;
  }
}

/**
 * The words that hold bytes beyond ASCII, without the code around them, which would make any file look English.
 * There are none if such bytes are few in those words, as accents are.
 */
function foreignWords(bytes: Buffer): { words: string; high: number } {
  let words = "";
  for (const [word] of bytes.toString("latin1").matchAll(/(?<![@-~])[@-~]*[\x80-\xff][@-~\x80-\xff]*/g)) {
    words += `${word.slice(0, SAMPLE_BYTES)} `;
    if (words.length > SAMPLE_BYTES) break;
  }
  const count = (pattern: RegExp) => words.match(pattern)?.length ?? 0;
  const high = count(/[\x80-\xff]/g);
  const looksWestern = high < 4 || high <= count(/[a-z]/gi) || count(/[\x80-\xff]{2}/g) === 0;
  return { words: looksWestern ? "" : words, high };
}
