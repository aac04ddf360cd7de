// Where the programs that copy, move and link put each of their sources.
import { basename } from "node:path";
import { example, UNKNOWN } from "../value.js";
import type { Rule } from "./call.js";
import { Arguments, flags } from "./flags.js";

const COMMON =
  "--backup? --suffix= --target-directory= --no-target-directory --force --verbose --interactive --context?";
const TRANSFER_FLAGS = {
  cp: flags(`${COMMON} -HLPRTXZabcdfilnprsuvx -St= --archive --recursive --no-clobber --update? --parents --preserve?
    --no-preserve= --dereference --no-dereference --link --symbolic-link --reflink? --sparse= --remove-destination
    --one-file-system --strip-trailing-slashes`),
  mv: flags(`${COMMON} -TZbfhinuv -St= --no-clobber --update? --strip-trailing-slashes`),
  ln: flags(`${COMMON} -FLPTbdfhinrsv -St= --symbolic --relative --no-dereference --logical --physical`),
  install: flags(
    `${COMMON} -CDTZbcdpsv -Sgmot= --directory --mode= --owner= --group= --compare --strip --preserve-timestamps`,
  ),
};

/** The rule for `cp` and its like. A flag that is not known could name the target, and so makes the call destructive. */
export function transfer(program: keyof typeof TRANSFER_FLAGS): Rule {
  return (call) => {
    const parsed = new Arguments(call.args, TRANSFER_FLAGS[program]);
    if (parsed.unlisted.some((flag) => !/^--(help|version)$/.test(flag))) return call.shell.findings.destructive();
    if (program === "install" && parsed.has("-d", "--directory")) return;
    const sources = [...parsed.operands];
    const into =
      parsed.values("-t", "--target-directory").at(-1) ?? (sources.length === 1 && program === "ln" ? "." : undefined);
    const path = into ?? sources.pop() ?? "";
    const forced = parsed.has("-f", "--force", "-i", "--interactive", "-b", "--backup");
    const careful = program === "ln" || parsed.has("-n", "--no-clobber") || parsed.values("--update").includes("none");
    const asFile =
      parsed.has("-T", "--no-target-directory", "-h") ||
      (program === "ln" && parsed.has("-n", "--no-dereference") && sources.length === 1 && !path.endsWith("/"));
    const links = program === "ln" || (program === "cp" && parsed.has("-l", "-s", "--link", "--symbolic-link"));
    for (const source of sources) {
      // BSD's `cp -R folder/` copies the folder's contents.
      const contents = program === "cp" && process.platform === "darwin" && source.endsWith("/");
      const name = parsed.has("--parents") ? source : contents ? "." : basename(source);
      const kind = program === "mv" || links ? "move" : "copy";
      const placement = { kind, path, source, name, replaces: forced || !careful } as const;
      if (asFile) call.shell.tracker.notePlacement({ ...placement, inside: false });
      // `ln -n` still goes inside a real folder.
      if (!asFile || !parsed.has("-T", "--no-target-directory"))
        call.shell.tracker.notePlacement({
          ...placement,
          inside: into !== undefined || sources.length > 1 || undefined,
        });
    }
  };
}

const isRemote = (path: string): boolean => /^[^/]+:/.test(example(path));

/** The rule for `rsync` and `scp`. What they replace on another machine cannot be seen. */
export function remoteCopy(list: string): Rule {
  const known = flags(list);
  return (call) => {
    const parsed = new Arguments(call.args, known);
    const sources = [...parsed.operands];
    const path = sources.pop() ?? "";
    if (isRemote(path) || parsed.has("-n", "--dry-run", "--ignore-existing")) return;
    for (const given of sources) {
      const source = isRemote(given) ? UNKNOWN : given;
      const unnamed = parsed.has("-R", "--relative", "--files-from") || (isRemote(given) && /[*?[]/.test(given));
      const name = unnamed ? UNKNOWN : given.endsWith("/") ? "." : basename(given.replace(/^[^/]+:/, ""));
      call.shell.tracker.notePlacement({ kind: "copy", path, source, name, inside: undefined, replaces: true });
    }
  };
}
