import type { Call } from "./call.js";
import { Arguments, flags } from "./flags.js";

const TOOLCHAIN = /^(node|npm|python[\d.]*|pip3?|ruby|perl|php|java|javac|gcc|g\+\+|clang|make|cmake|deno|bun|tsc|uv)$/;
/** Exact command lines that only print a version or a list of packages. */
const QUERY =
  /^((node|npm|ruby|perl|tsc) -v|python[\d.]* -V|java -version|npm (ls|list)( --depth=\d+)?|pip3? (list|freeze))$/;

/** The start of a command that a grant covers with any operands. */
const ROUTINE =
  /^((npm|pnpm|yarn|bun) (run \w[\w:.-]*|test|build|lint)|(cargo|go) (test|build|check|clippy|vet|fmt)|(npx )?(vitest( run)?|jest|tsc|eslint)|(python3? -m )?pytest|ruff check|mypy)(?= |$)/;
/** Flags that pick tests or set the amount of output. Others can name a program to run. */
const ROUTINE_FLAGS = flags("-qsvx -kt= --silent --quiet --verbose --release --noEmit --run --coverage");

const PUBLISHER = /^(npm|pnpm|yarn|bun|cargo|gem|twine|poetry|uv)$/;
/** What comes before a program that a package manager runs. */
const RUNNER = /^(npx|bunx|uvx|(npm|pnpm|yarn|bundle) (exec|dlx)|(uv|poetry|pipenv) run)( -y| --yes| --)*(?= |$)/;

/** The rule for a program that has none of its own. */
export function toolchain(name: string, call: Call): void {
  const { args, shell } = call;
  // Spaces inside an argument become NULs, so that the patterns cannot take them for separators.
  const line = [name, ...args].map((word) => word.replaceAll(" ", "\0")).join(" ");
  if (QUERY.test(line) || (TOOLCHAIN.test(name) && line === `${name} --version`)) return;
  if (PUBLISHER.test(name) && args.some((arg) => /^((un)?publish|yank|upload)$/.test(arg))) return call.destructive();

  const inner = call.words.slice(RUNNER.exec(line)?.[0].split(" ").length ?? call.words.length);
  // After a flag of the runner's own, it is not known where the program starts.
  if (inner[0]?.startsWith("-")) shell.findings.parts.mayRun(inner);
  const routine = ROUTINE.exec(line)?.[0].split(" ");
  const rest = call.words.slice(routine?.length).filter((arg) => arg !== "--");
  if (routine && new Arguments(rest, ROUTINE_FLAGS).listed) {
    call.writes(call.words.slice(0, routine.length));
    if (inner.length > 0) shell.findings.parts.run(inner);
    return call.notePossiblePaths(["", ...rest], "guess");
  }
  call.unknown();
  if (inner.length > 0) shell.tracker.inSubprocess(() => shell.run(inner));
}
