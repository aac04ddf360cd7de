// Searches a folder. ripgrep searches the files on disk. Those that it cannot read or show as `read` would, and those
// that it skips though git tracks them, are then decoded and searched in memory.

import { isUtf8 } from "node:buffer";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { windows1252toString } from "@exodus/bytes/single-byte.js";
import type { GrepArgs } from "../../../protocol/builtin/files.js";
import { isToolError } from "../../../protocol/tool-error.js";
import { isMostlyUtf8 } from "./damaged-utf8.js";
import { diskFileSystem } from "./disk.js";
import { MAX_FILE_BYTES } from "./file-system.js";
import { foundPath, inPathOrder, Rows } from "./found.js";
import { CUT_END, type Hit, isContext, MAX_COLUMNS, patternFlags, searchTexts, type Text } from "./grep-text.js";
import { withPlainEnds } from "./lines.js";
import type { PathFilter } from "./path-pattern.js";
import { ripgrep } from "./ripgrep.js";
import { decodeText, looksBinary, SAMPLE_BYTES } from "./text-encoding.js";
import { isPlainFile } from "./tracked-files.js";
import { type Walk, walkFiles } from "./walk.js";

/** The most files that one search opens itself, and the most bytes that it decodes. */
const MAX_OPENED_FILES = 20_000;
const MAX_DECODED_BYTES = 200 * 2 ** 20;
/** How much decoded text goes to one run of ripgrep. */
const BATCH_CHARS = 4 * 2 ** 20;

export const SIZE_FLAG = `--max-filesize=${MAX_FILE_BYTES}`;

/** A UTF-8 sequence's first byte without the bytes that must follow it, or a following byte that nothing asked for. */
const NOT_UTF8 = [
  String.raw`[\xc0\xc1\xf5-\xff]|(^|[\x00-\x7f])[\x80-\xbf]|[\xc2-\xf4]([^\x80-\xbf]|$)`,
  String.raw`[\xe0-\xf4][\x80-\xbf]([^\x80-\xbf]|$)|[\xf0-\xf4][\x80-\xbf]{2}([^\x80-\xbf]|$)`,
  String.raw`[\xc2-\xdf][\x80-\xbf]{2}|[\xe0-\xef][\x80-\xbf]{3}|[\x80-\xbf]{4}`,
].join("|");
/** Lists the files that hold bytes that are not UTF-8, a NUL as UTF-16 does, or a lone CR. */
const ODD_FILE_FLAGS = [
  ...["--files-with-matches", "--text", "--sort=none", SIZE_FLAG],
  String.raw`--regexp=(?-u)\x00|\r.|${NOT_UTF8}`,
];

/** ripgrep prints this warning among its results, where it would be taken for the start of the next path. */
const BINARY_NOTICE = /^.*: WARNING: stopped searching binary file [^\n]*\n/s;

/** What a search of a folder found, and which files it could not do justice to. */
export interface Findings {
  /** In order. There is at least one more than a result can show, unless these are all. */
  hits: Hit[];
  /** Whether the search stopped before its end. */
  stopped: boolean;
  unreadable: boolean;
  notText: string[];
  /** Files in a legacy encoding, which can only be guessed. */
  guessed: string[];
  /** Files that needed decoding, but were too large or too many. */
  undecoded: string[];
}

export async function searchFolder(walk: Walk, matching: PathFilter, args: GrepArgs, limit: number): Promise<Findings> {
  const { hits, stopped, unreadable, redo } = await searchOnDisk(walk, matching, args, limit);
  // A search that has filled its page already says that there is more, and need not read every file again.
  if (!stopped) {
    await walkFiles(walk, ODD_FILE_FLAGS, (batch) => matching(batch).every(({ path }) => redo.add(path)));
  }
  for (const { path } of matching(walk.tracked.map((path) => ({ path })))) redo.add(path);

  const findings: Findings = { hits, stopped, unreadable, notText: [], guessed: [], undecoded: [] };
  const paths = inPathOrder([...redo].map((path) => ({ path }))).map(({ path }) => path);
  const redone = new Rows(limit);
  for await (const texts of decoded(walk, paths, findings)) {
    const searched = new Set(texts.map(({ path }) => path));
    const better = await searchTexts(texts, args, limit + 1, walk);
    findings.hits = [...findings.hits.filter(({ path }) => !searched.has(path)), ...better];
    if (!better.every((hit) => redone.add(hit.rest, !isContext(hit)))) break;
  }
  // Beyond the file at which ripgrep was stopped, other files' hits are missing.
  const last = stopped ? hits.at(-1) : undefined;
  const sorted = inPathOrder(last ? [...findings.hits, { ...last, rest: "" }] : findings.hits);
  return {
    ...findings,
    hits: last
      ? sorted.slice(
          0,
          sorted.findIndex(({ rest }) => rest === ""),
        )
      : sorted,
  };
}

async function searchOnDisk(walk: Walk, matching: PathFilter, args: GrepArgs, limit: number) {
  const { context = 0, output_mode = "content" } = args;
  const shape = {
    content: ["--line-number", `--context=${context}`, `--max-columns=${MAX_COLUMNS}`, "--max-columns-preview"],
    files: ["--count", "--max-count=1"],
    count: ["--count"],
  }[output_mode];
  const layout = ["--with-filename", "--no-heading", "--no-context-separator", "--crlf"];
  const flags = [...walk.flags, ...layout, ...shape, ...patternFlags(args)];
  const hits: Hit[] = [];
  const redo = new Set<string>();
  const page = new Rows(limit);
  const add = ({ path, rest, garbled }: Hit & { garbled: boolean }): boolean => {
    const hit = { path, rest };
    hits.push(hit);
    if (garbled || (rest.endsWith(CUT_END) && !isContext(hit))) redo.add(path);
    return page.add(output_mode === "files" ? path : `${path}:${rest}`, !isContext(hit));
  };
  const unreadable = await ripgrep({ ...walk, flags }, (output) => {
    const { lines, left } = readHits(output);
    return matching(lines).every(add) && left;
  });
  return { hits, stopped: page.capped, unreadable, redo };
}

/** Parses the complete hits in `output`. A hit is a path, which may hold line breaks, a NUL, and one line of text. */
function readHits(output: Buffer) {
  const lines: (Hit & { garbled: boolean })[] = [];
  for (let start = 0; ; ) {
    const middle = output.indexOf(0, start);
    const end = middle === -1 ? -1 : output.indexOf("\n", middle);
    if (end === -1) return { lines, left: output.subarray(start) };
    const line = output.subarray(middle + 1, end);
    const valid = isUtf8(line);
    const text = valid || isMostlyUtf8(line) ? line.toString() : windows1252toString(line);
    const path = foundPath(output.toString("utf8", start, middle).replace(BINARY_NOTICE, ""));
    const rest = text.replace(/\r$/, "");
    lines.push({ path, rest, garbled: !valid || rest.includes("\r") });
    start = end + 1;
  }
}

/** Decodes the files in batches, and notes in `findings` each that it leaves out. */
async function* decoded({ folder, signal }: Walk, paths: string[], findings: Findings): AsyncGenerator<Text[]> {
  let batch: Text[] = [];
  let [room, batchChars] = [MAX_DECODED_BYTES, 0];
  for (const [index, path] of paths.entries()) {
    signal.throwIfAborted();
    if (index >= MAX_OPENED_FILES || room < 0) findings.undecoded.push(path);
    else if (await isPlainFile(folder, path)) {
      const text = await textOf(join(folder, path), path, findings);
      if (text !== undefined) batch.push({ path, text });
      room -= text?.length ?? 0;
      batchChars += text?.length ?? 0;
    }
    if (batch.length > 0 && (batchChars > BATCH_CHARS || index === paths.length - 1)) {
      yield batch;
      [batch, batchChars] = [[], 0];
    }
  }
}

async function textOf(real: string, path: string, findings: Findings): Promise<string | undefined> {
  try {
    if (looksBinary(await startOf(real))) findings.notText.push(path);
    else {
      const { text, encoding } = await decodeText(path, await diskFileSystem.readFile(real));
      if (encoding.guessed) findings.guessed.push(path);
      return withPlainEnds(text);
    }
  } catch (thrown) {
    if (!isToolError(thrown)) findings.unreadable = true;
    else (thrown.details.category === "too_large" ? findings.undecoded : findings.notText).push(path);
  }
  return undefined;
}

/** A file's first bytes, which spare reading the whole of an image or an archive. */
async function startOf(real: string): Promise<Buffer> {
  const handle = await open(real);
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(SAMPLE_BYTES), 0, SAMPLE_BYTES, 0);
    return buffer.subarray(0, bytesRead);
  } finally {
    await handle.close();
  }
}
