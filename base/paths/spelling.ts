// The ways in which people and models spell a path. The file tools choose among `spellingsOf`, and rules and batches
// consider every one, so a spelling that is added here cannot get round a rule.

const BLANK = String.raw`[\s\p{Cf}]`;
const OUTER_BLANKS = new RegExp(`^${BLANK}+|(?<!${BLANK})${BLANK}+$`, "gu");
const QUOTED = /^(?:"(.+)"|'(.+)'|`(.+)`|“(.+)”|‘(.+)’)$/s;
const LOCAL_FILE_URL = /^file:(?:\/\/(?:localhost)?(?=\/)|\/\/(?=[a-z]:)|(?=\/[^/]))/i;
const HOME_VARIABLE = /^(?:\$HOME|\$\{HOME\}|%USERPROFILE%|\$env:USERPROFILE)(?=[\\/]|$)/;
/** A path in which every backslash escapes a character for a shell, and no such character lacks its backslash. */
const SHELL_ESCAPED = /^(?:[^\\ ()[\]&']|\\[ ()[\]{}&'"$!;,#@=])+$/;

/** A drive at the start of a path, as Windows, a URL, Git Bash, Cygwin and WSL write it. One group holds the letter. */
export const DRIVE = /^(?:(?:\/\/[?.]\/|\/)?([a-z]):|(?:\/cygdrive|\/mnt)?\/([a-z]))(?=\/|$)/i;

/** A path or glob without the blanks, quotes or `file://` around it, and with `~` for the home folder's variable. */
export function unwrap(typed: string): string {
  const trimmed = typed.replace(OUTER_BLANKS, "");
  const bare = QUOTED.exec(trimmed)?.slice(1).find(Boolean) ?? trimmed;
  if (LOCAL_FILE_URL.test(bare)) return percentDecoded(bare.replace(LOCAL_FILE_URL, ""));
  return bare.replace(HOME_VARIABLE, "~") || typed;
}

/** `text` with its `%20` and the like decoded, or unchanged if a `%` in it is no such escape. */
export function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The path that was most likely meant: unwrapped, without a shell's escapes, and with forward slashes. */
export function cleanPath(typed: string): string {
  const path = unwrap(typed);
  return SHELL_ESCAPED.test(path) ? path.replaceAll("\\", "") : path.replaceAll("\\", "/");
}

/** Reads back a name that the file tools printed as a quoted string, because it holds invisible characters. */
function unescaped(typed: string): string | undefined {
  if (!typed.startsWith('"')) return undefined;
  try {
    const json = typed.replace(/\\\\|\\u\{(\w+)\}/g, (whole, hex) =>
      hex ? String.fromCodePoint(Number(`0x${hex}`)) : whole,
    );
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** Every path that `typed` may stand for. The literal one is first, and the clean one is last. */
export function spellingsOf(typed: string): string[] {
  if (/^[\w./-]+$/.test(typed)) return [typed];
  const clean = cleanPath(typed);
  const others = new Set([typed, unescaped(typed) || typed]);
  others.delete(clean);
  return [...others, clean];
}

/** One spelling for names that look the same: composed, with plain spaces, quotes and hyphens, and nothing invisible. */
export function foldLookAlikes(path: string): string {
  return /^[ -~]*$/.test(path) ? path : path.split("/").map(foldName).join("/");
}

function foldName(name: string): string {
  const folded = name
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .normalize("NFC")
    .replace(/\p{Zs}/gu, " ")
    .replace(/[‘’ʼ]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/[\u2010-\u2014\u2212]/g, "-");
  // A name must stay a name, and not turn into a step to another folder.
  return /^\.{0,2}$/.test(folded) ? name : folded;
}
