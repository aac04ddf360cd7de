import { couldBeFlag, NAME, UNKNOWN } from "../value.js";
import type { Call } from "./call.js";

const ALONE =
  /^([!(),]|-([HLPEaox]|and|or|not|print0?|ls|prune|quit|empty|depth|true|false|xdev|mount|readable|writable|executable|daystart|follow|nouser|nogroup))$/;
const WITH_TEXT =
  /^-(i?(name|path|regex|wholename|lname)|x?type|(max|min)depth|[acm](time|min)|newer[acm]t|size|perm|user|group|[ug]id|links|inum|regextype|printf)$/;
const WITH_PATH = /^-([ac]?newer|samefile)$/;
const RUNS = /^-(exec|ok)(dir)?$/;

export function find(call: Call): void {
  const { args, shell } = call;
  const starts: string[] = [];
  const found = () => (starts.length > 0 ? starts : ["."]).map((start) => `${start}/${NAME}`);
  for (let at = 0; at < args.length; at++) {
    const arg = args[at] ?? "";
    if (ALONE.test(arg)) continue;
    if (WITH_TEXT.test(arg)) at++;
    else if (WITH_PATH.test(arg)) call.notePaths([args[++at] ?? ""], "read");
    else if (arg === "-delete") shell.findings.destructive();
    else if (RUNS.test(arg)) {
      const ends = (word: string, index: number) => word === ";" || (word === "+" && args[index - 1] === "{}");
      const next = args.findIndex((word, index) => index > at && ends(word, index));
      const end = next < 0 ? args.length : next;
      const words = args.slice(at + 1, end);
      // A word that is not known could be the `;`, and `-execdir` runs in folders that are not known.
      if (words.some((word) => couldBeFlag(word) || word.includes(UNKNOWN)) || arg !== "-exec") shell.findings.write();
      for (const path of found()) {
        const filled = words.map((word) => word.replaceAll("{}", () => path));
        shell.tracker.inSubprocess(() => shell.run(args[end] === "+" ? [...filled, path] : filled));
      }
      at = end;
    } else if (arg.startsWith("-") || couldBeFlag(arg)) call.unknown();
    else starts.push(arg);
  }
  call.notePaths(starts.length > 0 ? starts : ["."], "read");
}
