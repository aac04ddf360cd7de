import { couldBeFlag } from "../value.js";
import { type Call, type Rule, rules } from "./call.js";
import { type Arguments, flags } from "./flags.js";

const DIGITS = "-0123456789";

/**
 * The rule for a program that cannot write or run anything, whatever its flags. `list` has the flags whose values are
 * not paths.
 */
function harmless(list = ""): Rule {
  const known = flags(list);
  return (call) => call.notePaths(call.parse(known).operands, "read");
}

/** The rule for a program that only reads as long as its flags are in `list` and its operands pass `accepts`. */
function only(list: string, accepts: (operands: string[]) => boolean = () => true): Rule {
  const known = flags(`${list} --help --version`);
  return (call) => {
    const { listed, operands } = call.parse(known);
    if (listed && accepts(operands)) call.notePaths(operands, "read");
    else call.unknown();
  };
}

/** The paths that a search reads: its operands without the pattern. */
export function searched(parsed: Arguments): string[] {
  return parsed.operands.slice(parsed.has("-e", "-f", "--regexp", "--file", "--files") ? 0 : 1);
}

/** The flags that grep, ripgrep and git grep have in common. */
export const SEARCH_FLAGS = `${DIGITS} -FHIPachilnoqvw -ABCem= -f< --regexp= --file< --fixed-strings --ignore-case
  --invert-match --word-regexp --line-regexp --count --files-with-matches --files-without-match --only-matching --quiet
  --line-number --with-filename --no-filename --no-messages --text --null --max-count= --after-context= --before-context=
  --line-buffered --help --version`;

const GREP = flags(`${SEARCH_FLAGS} -EGLRTUZbrsxz -dD= --extended-regexp --basic-regexp --perl-regexp --recursive
  --include= --exclude= --exclude-dir= --exclude-from< --context? --color? --colour? --binary-files= --byte-offset
  --null-data --no-group-separator`);

const RIPGREP = flags(`${SEARCH_FLAGS} -.LNSUVbpsux -EMTdgjrt= --context= --color= --glob= --iglob= --type= --type-not=
  --type-add= --type-list --files --hidden --no-ignore --no-ignore-vcs --ignore-file< --smart-case --case-sensitive
  --multiline --multiline-dotall --pcre2 --json --heading --no-heading --no-line-number --column --vimgrep --stats --trim
  --count-matches --max-depth= --max-columns= --max-columns-preview --max-filesize= --replace= --sort= --sortr=
  --pretty --passthru --follow --no-config --unrestricted`);

const FD = flags(`-01FHILagilpsu -EScdet= --hidden --no-ignore --glob --full-path --absolute-path --ignore-case --print0
  --type= --extension= --exclude= --max-depth= --max-results= --size= --changed-within= --color=`);

const JQ = flags(`-CMRSacejnrs -f< --raw-output --raw-input --compact-output --slurp --null-input --sort-keys --tab
  --exit-status --join-output --indent= --arg --argjson --version`);

const DATE = flags("-Ru -d= -I? -r< --utc --date= --iso-8601? --rfc-3339= --rfc-email");

function grep(call: Call): void {
  const parsed = call.parse(GREP);
  // No flag of grep's changes anything, but after an unlisted one there is no telling which operand is the pattern.
  call.notePaths(parsed.unlisted.length > 0 ? parsed.operands : searched(parsed), "read");
}

function ripgrep(call: Call): void {
  const parsed = call.parse(RIPGREP);
  if (parsed.listed) call.notePaths(searched(parsed), "read");
  else call.unknown();
}

function fd(call: Call): void {
  const parsed = call.parse(FD);
  if (parsed.listed) return call.notePaths(parsed.operands.slice(1), "read");
  call.unknown();
  const at = call.args.findIndex((arg) => /^(-[a-zA-Z]*[xX]|--exec|--exec-batch)$/.test(arg));
  if (at >= 0) call.shell.run(call.args.slice(at + 1));
}

function jq(call: Call): void {
  const isVariable = (arg?: string) => arg === "--arg" || arg === "--argjson";
  const args = call.args.filter((_, at) => !isVariable(call.args[at - 1]) && !isVariable(call.args[at - 2]));
  const parsed = call.parse(JQ, { args });
  // A filter can load files as modules.
  if (/\b(import|include)\s*"/.test(parsed.operands[0] ?? "")) call.unknown();
  call.notePaths(parsed.unlisted.length > 0 ? parsed.operands : searched(parsed), "read");
}

function date(call: Call): void {
  const { listed, operands } = call.parse(DATE);
  // Any operand but a format sets the clock.
  if (!listed || !operands.every((operand) => operand.startsWith("+"))) call.unknown();
}

/** Whether there is at most one operand. `uniq`, `xxd` and `base64` can write to a second. */
const oneFile = (operands: string[]): boolean => operands.length <= 1 && !operands.some(couldBeFlag);

/** The flags of `xxd` cannot be grouped: `-ps` is one flag, and takes no value. */
function xxd(call: Call): void {
  const operands = call.args.filter(
    (arg, at) => !/^-([bipu]|ps|[cgls])$/.test(arg) && !/^-[cgls]$/.test(call.args[at - 1] ?? ""),
  );
  const plain = oneFile(operands) && !operands[0]?.startsWith("-") && !/-[cgls] (?!\d+( |$))/.test(call.args.join(" "));
  if (plain) call.notePaths(operands, "read");
  else call.unknown();
}

/** Programs that only read, some of them only with the right flags. */
export const READERS = rules({
  "echo true false : pwd whoami id groups uname arch nproc uptime tty sleep seq expr tr basename dirname": () => {},
  "which type printenv locale getconf free": () => {},
  "cat tac rev ls wc du df cmp comm od hexdump strings fold expand unexpand realpath readlink": harmless(),
  "md5sum sha1sum sha256sum sha512sum shasum cksum": harmless(),
  "head tail": harmless(`${DIGITS} -cn= --lines= --bytes=`),
  cut: harmless("-s -bcdf= --delimiter= --fields= --output-delimiter="),
  paste: harmless("-s -d= --delimiters="),
  join: harmless("-te="),
  column: harmless("-t -s="),
  nl: harmless("-bsvw="),
  stat: harmless("-c= --format= --printf="),
  "grep egrep fgrep": grep,
  rg: ripgrep,
  "fd fdfind": fd,
  jq,
  date,
  sort: only(`-CMRVbcdfghimnrsuz -Skt= --reverse --unique --numeric-sort --human-numeric-sort --version-sort --stable
    --ignore-case --check --key= --field-separator= --zero-terminated`),
  uniq: only("-Dcdiuz -fsw= --count --repeated --unique --ignore-case", oneFile),
  xxd,
  base64: only("-Dd -w= --decode --wrap=", oneFile),
  diff: only(`${DIGITS} -BNZabcipqrstuwy -CIUWx= --brief --recursive --unified? --color? --exclude= --side-by-side
    --new-file --ignore-all-space --strip-trailing-cr --suppress-common-lines --label=`),
  file: only("-ILbhik --brief --mime --mime-type --mime-encoding"),
  // In `tree -Io a b`, each letter takes an argument. So no flag is listed as taking a value, which would hide the
  // letters after it, and values are checked as paths.
  tree: only(`${DIGITS} -ACDFIJLPadfghinpqrstu --dirsfirst --gitignore --noreport --prune --du --charset --filelimit`),
  hostname: only("-fs", (operands) => operands.length === 0),
  // The `e` of `ps axe` shows other processes' variables, the host's token among them.
  ps: only("-Aef -op= --sort=", (operands) => operands.every((operand) => /^[afuwx]+$/.test(operand))),
  pgrep: only("-cflnox -Pu="),
});
