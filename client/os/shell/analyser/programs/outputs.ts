// Where programs put their output, so that one which would replace an existing file can be told from one that makes a
// new file.
import { basename } from "node:path";
import { isKnown, UNKNOWN } from "../value.js";
import { type Call, type Rule, rules } from "./call.js";
import { Arguments, flags } from "./flags.js";
import { remoteCopy, transfer } from "./transfers.js";

const USUAL_OUTPUT = flags("-o= --output= --out= --outfile= --out-file= --output-file=");

function place({ shell }: Call, kind: "file" | "guess" | "folder", paths: readonly string[]): void {
  for (const path of paths) if (path !== "-" && path !== "") shell.tracker.notePlacement({ kind, path });
}

/** Notes the files that an unknown program is given after `-o`, `--output` and the like. */
export function guessOutputs(call: Call): void {
  const args = call.args.map((arg) => arg.replace(/^-(out|output)$/, "--out"));
  place(call, "guess", new Arguments(args, USUAL_OUTPUT).values(...USUAL_OUTPUT.keys()));
}

const TAR = flags(`-AGJMOPSUWZachijklmnoprstuvwxz -CFHIKLNTVXbfg= --file= --directory= --create --extract --get --list
  --to-stdout --keep-old-files --skip-old-files --absolute-names --append --update --diff`);

function tar(call: Call): void {
  const [first = "", ...rest] = call.args;
  // In the old style, `tar czf a.tgz`, the letters' values follow all of the letters.
  const letters = /^[A-Za-z]+$/.test(first) ? [...first].map((letter) => `-${letter}`) : [];
  const front = letters.flatMap((flag) => (TAR.get(flag) === "=" ? [flag, rest.shift() ?? ""] : [flag]));
  const parsed = new Arguments(letters.length > 0 ? [...front, ...rest] : call.args, TAR);
  if (parsed.has("-c", "--create")) return place(call, "file", parsed.values("-f", "--file"));
  const spares = ["-t", "--list", "-r", "--append", "-u", "--update", "--diff", "-O", "--to-stdout", "-k"];
  if (parsed.has(...spares, "--keep-old-files", "--skip-old-files") || /^--(help|version)$/.test(first)) return;
  const folders = parsed.values("-C", "--directory");
  place(call, "folder", [parsed.has("-P", "--absolute-names") || folders.length > 1 ? UNKNOWN : (folders[0] ?? ".")]);
}

const UNZIP = flags("-CDKLMUVXZabcfjlnopqtuvz -Pd=");

function unzip(call: Call): void {
  const parsed = new Arguments(call.args, UNZIP);
  // Without `-o` it asks, and an empty stdin answers no.
  const replaces = parsed.has("-o") || !parsed.listed || call.shell.tracker.stdin !== undefined;
  if (replaces && !parsed.has("-n", "-l", "-t", "-p", "-c", "-v", "-Z"))
    place(call, "folder", [parsed.values("-d").at(-1) ?? "."]);
}

function sevenZip(call: Call): void {
  if (!/^[xe]$/.test(call.args[0] ?? "") || call.args.some((arg) => /^-(so|ao[sut])$/.test(arg))) return;
  place(call, "folder", [call.args.find((arg) => arg.startsWith("-o"))?.slice(2) ?? "."]);
}

/** The rule for `gzip` and its like, which replace a file only when forced. */
function compressor(ending: string): Rule {
  const known = flags("-0123456789 -cdfkqrtvz -STo= --force --stdout");
  return (call) => {
    const parsed = new Arguments(call.args, known);
    if (!parsed.has("-f", "--force") || parsed.has("-c", "--stdout")) return;
    const other = (path: string) =>
      path.endsWith(ending)
        ? path.slice(0, -ending.length)
        : path.replace(/\.t[gx]z$|$/, (tar) => (tar ? ".tar" : ending));
    place(call, "file", parsed.has("-o") ? parsed.values("-o") : parsed.operands.map(other));
  };
}

const CURL =
  flags(`-#0123456BGIJLMNORSVZafgijklnpqsv -ACDEFHKPQTUXYbcdehmortuwxyz= --output= --output-dir= --dump-header=
  --cookie-jar= --remote-name --remote-name-all --remote-header-name --no-clobber --url= --header= --data= --request=`);

function curl(call: Call): void {
  const parsed = new Arguments(call.args, CURL);
  place(call, "file", parsed.values("-D", "--dump-header", "-c", "--cookie-jar"));
  if (parsed.has("--no-clobber")) return;
  const folder =
    parsed
      .values("--output-dir")
      .map((path) => `${path}/`)
      .at(-1) ?? "";
  const urls = parsed.has("-O", "--remote-name", "--remote-name-all")
    ? [...parsed.operands, ...parsed.values("--url")]
    : [];
  const names = [...parsed.values("-o", "--output"), ...urls.map(remoteName)].filter((name) => name !== "-");
  // In `-o "#1.txt"`, curl fills in a part of the URL.
  place(
    call,
    "file",
    names.map((name) => folder + name.replace(/(?<!\0)#\d/g, UNKNOWN)),
  );
}

const remoteName = (url: string): string =>
  isKnown(url) && !/[[{]/.test(url) ? basename(url.replace(/[?#].*/s, "")) : UNKNOWN;

const WGET = flags(
  "-EHKNSbcdkmpqrvx -ABDOPQRTUaeilnotw= --output-document= --output-file= --directory-prefix= --timestamping --mirror --recursive --no-clobber",
);

function wget(call: Call): void {
  const parsed = new Arguments(call.args, WGET);
  place(call, "file", parsed.values("-O", "--output-document", "-o", "--output-file"));
  const folder = parsed.values("-P", "--directory-prefix").at(-1) ?? ".";
  // Otherwise a download whose name is taken gets a number.
  if (parsed.has("-m", "--mirror", "-r", "--recursive")) place(call, "folder", [folder]);
  else if (parsed.has("-N", "--timestamping"))
    place(
      call,
      "file",
      parsed.operands.map((url) => `${folder}/${remoteName(url)}`),
    );
}

/** The rule for a program that writes its operands from the one at `from` on, unless it has one of `appends`. */
function operands(list: string, from: number, ...appends: string[]): Rule {
  const known = flags(list);
  return (call) => {
    const parsed = new Arguments(call.args, known);
    if (!parsed.has(...appends)) place(call, "file", parsed.operands.slice(from));
  };
}

/** The rule for a program that writes to `-o` or `--output`. `list` has its short flags. */
function outputFlag(list: string): Rule {
  const known = flags(`${list} --output=`);
  return (call) => {
    // GNU programs take any beginning of a long flag.
    const args = call.args.map((arg) => arg.replace(/^--o(u(t(p(ut?)?)?)?)?(?==|$)/, "--output"));
    place(call, "file", new Arguments(args, known).values("-o", "--output"));
  };
}

function xxd(call: Call): void {
  const files = call.args.filter((arg, at) => !/^-./.test(arg) && !/^-[cglnos]$/.test(call.args[at - 1] ?? ""));
  place(call, "file", files.slice(1));
}

/** By program: notes the files that a call would write from their start. */
export const OUTPUTS = new Map(
  rules({
    cp: transfer("cp"),
    mv: transfer("mv"),
    ln: transfer("ln"),
    install: transfer("install"),
    rsync:
      remoteCopy(`-ACDEHIKLOPRSWXabcdghiklmnopqrstuvxyz -BMTef= --rsh= --exclude= --include= --filter= --exclude-from=
      --files-from= --chmod= --dry-run --ignore-existing --relative`),
    scp: remoteCopy("-346BCOTpqrv -FJPScilo="),
    "tar gtar bsdtar": tar,
    unzip,
    "7z 7za 7zz": sevenZip,
    "gzip gunzip pigz": compressor(".gz"),
    "bzip2 bunzip2": compressor(".bz2"),
    "xz unxz": compressor(".xz"),
    "zstd unzstd": compressor(".zst"),
    cpio: (call) => place(call, "folder", call.args.some((arg) => /^(-[a-z]*u|--unc)/.test(arg)) ? [UNKNOWN] : []),
    curl,
    wget,
    "tee sponge": operands("-aip --append", 0, "-a", "--append"),
    uniq: operands("-Dcdiuz -fsw=", 1),
    xxd,
    sort: outputFlag("-CMRVbcdfghimnrsuz -STkot="),
    shuf: outputFlag("-erz -ino="),
    iconv: outputFlag("-cls -fot="),
    base64: outputFlag("-Dd -biow="),
    // In `tree -Io a b`, each letter takes an argument of its own.
    tree: (call) =>
      place(call, "guess", call.args.slice(call.args.findIndex((arg) => /^-\w*o/.test(arg)) + 1 || Infinity)),
    find: (call) =>
      place(
        call,
        "file",
        call.args.filter((_, at) => /^-f(print[0f]?|ls)$/.test(call.args[at - 1] ?? "")),
      ),
    ffmpeg: (call) =>
      place(call, "file", call.args.includes("-y") ? call.args.filter((arg) => arg !== "-y").slice(-1) : []),
  }),
);
