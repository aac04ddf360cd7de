// A person must see exactly what they approve. Control characters and invisible characters are replaced by a mark in
// ⟨angle brackets⟩. The brackets themselves are replaced too, so that no text can imitate a mark.

const EMOJI = String.raw`[\p{Extended_Pictographic}\p{Emoji_Modifier}]`;
/** A variation selector or a joiner that is part of an emoji hides nothing. */
const IN_EMOJI = String.raw`(?<=${EMOJI})\uFE0F|(?<=${EMOJI}\uFE0F?)\u200D(?=${EMOJI})`;
/** The selector in a keycap emoji, such as the one for 1. */
const IN_KEYCAP = String.raw`(?<=[\d#*])\uFE0F(?=\u20E3)`;
/** A letter or mark of a script whose spelling uses the zero-width joiner and non-joiner, such as Persian or Hindi. */
const JOINING = String.raw`(?=[\p{L}\p{M}])[\u0620-\u077F\u0900-\u0DFF]`;
const IN_WORD = String.raw`(?<=${JOINING})[\u200C\u200D](?=${JOINING})`;
/** Combining marks beyond the four that any script needs, which would be drawn over the neighbouring lines. */
const PILED_UP = String.raw`(?<=\p{M}{4})\p{M}`;
/** U+2800 is the blank Braille pattern. */
const UNSEEN = String.raw`[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800⟨⟩⇥]`;
const HIDDEN = new RegExp(String.raw`(?![ \t\n]|${IN_EMOJI}|${IN_KEYCAP}|${IN_WORD})(?:${UNSEEN}|${PILED_UP})`, "gu");

/** A run of blanks that is longer than code is indented, and could push the rest of a line out of sight. */
const BLANKS = /[ \t]{33,}/g;
const MAX_BLANK_LINES = 3;

function showHidden(text: string): string {
  return text
    .replace(HIDDEN, (hidden) => `⟨U+${hidden.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}⟩`)
    .replace(BLANKS, (blanks) => `⟨${blanks.length} blanks⟩`)
    .replaceAll("\t", "⇥ ");
}

/**
 * Makes the no-break and thin spaces of typography, such as French punctuation's, plain ones that get no mark. It is for
 * prose only: in a command or a path they would pass for a space between two words.
 */
export const plainSpaces = (prose: string): string => prose.replace(/[\u00A0\u2009\u202F]/g, " ");

/** Untrusted text as lines that are safe to show. Nothing is left out: long runs of blanks are counted instead. */
export function visibleLines(text: string): string[] {
  const lines: string[] = [];
  let blank: string[] = [];
  const endRun = (): void => {
    lines.push(...(blank.length > MAX_BLANK_LINES ? [`⟨${blank.length} blank lines⟩`] : blank.map(showHidden)));
    blank = [];
  };
  for (const line of text.split("\n")) {
    if (/^[ \t]*$/.test(line)) blank.push(line);
    else {
      endRun();
      lines.push(showHidden(line));
    }
  }
  endRun();
  return lines;
}

/** Untrusted text as one line that is safe to show. Text beyond `maxChars` is replaced by its number of characters. */
export function visibleLine(text: string, maxChars = Infinity): string {
  const splitsPair = (text.codePointAt(maxChars - 1) ?? 0) > 0xffff;
  const kept = text.slice(0, splitsPair ? maxChars - 1 : maxChars);
  const shown = showHidden(kept).replaceAll("\n", "⏎");
  return kept.length < text.length ? `${shown}⟨${text.length - kept.length} more characters⟩` : shown;
}

/** JSON that is safe to show and still parses to `value`, so that a person can edit it. */
export function visibleJson(value: unknown): string {
  const escaped = (text: string): string =>
    text.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return (JSON.stringify(value) ?? "null").replace(HIDDEN, escaped).replace(BLANKS, escaped);
}

/**
 * Writes invisible characters as `\u{…}`, for text that a model reads or that goes into a summary. The ⟨marks⟩ of
 * `visibleLine` would not do there, because their brackets are escaped again when that text is shown.
 */
export function escapeInvisible(text: string): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
