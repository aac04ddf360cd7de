import { errorFields, type Logger } from "../../../base/log.js";
import { excerpt } from "../../../base/text/excerpt.js";
import type { Block } from "../../../protocol/content.js";
import type { Outcome } from "../../../protocol/outcome.js";
import type { Call } from "../../hook/call.js";
import { fail, textOfBlocks } from "../../hook/outcomes.js";
import { type CallIdentity, identityOf } from "../call-info.js";
import { after, type Stage } from "../stage.js";
import { clearNotes, notesOf } from "./notes.js";

/** Shortens a result's text to `maxChars`. If it throws, is too slow or gives more, the built-in excerpt is used. */
export type Compress = (
  text: string,
  context: CallIdentity & { maxChars: number; signal: AbortSignal },
) => string | Promise<string>;

export interface Shaping {
  maxResultChars: number;
  compress: Compress | undefined;
  spool:
    | { keep(conversationId: string, text: string): { id: string; shared: Promise<void> | undefined } | undefined }
    | undefined;
  log: Logger;
}

export const DEFAULT_RESULT_CHARS = 30_000;
export const READ_RESULT = "read_result";
const COMPRESS_TIMEOUT_MS = 30_000;

/** Makes what the model reads: well-formed, within `maxResultChars`, and with the notes that stages have left. */
export function shape(shaping: Shaping): Stage {
  return (call, next) =>
    after(next(call), (outcome) => {
      const fine = !notesOf(call) && outcome.text.length <= shaping.maxResultChars && outcome.text.isWellFormed();
      return fine ? outcome : reshape(shaping, call, outcome);
    });
}

function reshape(shaping: Shaping, call: Call, outcome: Outcome): Outcome | Promise<Outcome> {
  const { maxResultChars, compress, spool } = shaping;
  const notes = (notesOf(call) ?? [])
    .map((note) => `[${note}]`)
    .join("\n")
    .slice(0, maxResultChars / 2)
    .toWellFormed();
  clearNotes(call);
  const room = Math.floor(maxResultChars) - (notes ? notes.length + 1 : 0);
  const finish = (blocks: Block[]): Outcome => {
    const content: Block[] = notes ? [...blocks, { type: "text", text: notes }] : blocks;
    return { ...outcome, content, text: textOfBlocks(content) };
  };
  if (outcome.text.length <= room) {
    return finish(
      outcome.content.map((block) => (block.type === "text" ? { ...block, text: block.text.toWellFormed() } : block)),
    );
  }

  const kept = call.spec?.name === READ_RESULT ? undefined : spool?.keep(call.conversation.id, outcome.text);
  const advice = kept ? ` To read or search all of it, call ${READ_RESULT} with the id "${kept.id}".` : "";
  const withText = (text: string): Outcome => finish(replaceText(outcome.content, text));
  const builtIn = (): Outcome => withText(excerpt(outcome.text, room, advice));
  // Whichever server the model's next call goes to must find the text.
  if (!compress) return kept?.shared ? kept.shared.then(builtIn) : builtIn();
  const footer = advice && `\n[This is shortened.${advice}]`;
  const shortened = compressed(shaping, compress, call, outcome.text, room - footer.length);
  return Promise.all([shortened, kept?.shared]).then(([text]) =>
    text === undefined ? builtIn() : withText(text + footer),
  );
}

async function compressed(
  { log }: Shaping,
  compress: Compress,
  call: Call,
  text: string,
  maxChars: number,
): Promise<string | undefined> {
  const controller = new AbortController();
  try {
    const limit = { ms: COMPRESS_TIMEOUT_MS, expired: () => fail(call, "timeout", "") };
    const work = compress(text, { ...identityOf(call), maxChars, signal: controller.signal });
    const done = await call.shielded(() => call.wait(work, limit));
    if ("value" in done && typeof done.value === "string" && done.value.length <= maxChars)
      return done.value.toWellFormed();
    controller.abort();
    throw new RangeError("It gave no text within maxChars in time.");
  } catch (error) {
    log.warn(
      { conversationId: call.conversation.id, callId: call.id, ...errorFields(error) },
      "compress failed; the built-in excerpt is used",
    );
    return undefined;
  }
}

/** The text goes where the first text was. Images stay as they are. */
function replaceText(blocks: readonly Block[], text: string): Block[] {
  const first = Math.max(
    0,
    blocks.findIndex((block) => block.type === "text"),
  );
  const images: Block[] = blocks.filter((block) => block.type !== "text");
  return images.toSpliced(first, 0, { type: "text", text });
}
