// Writes the public API into api/: the types of each entry, and the command line. With --check it only compares.
// Either way it fails on a public name without TSDoc, and on a type that users need but cannot import or compile.
// With --built it reads dist/, which must be up to date, and does not compile the source again.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { createTwoFilesPatch } from "diff";
import { reportCommands } from "./api/commands.mjs";
import { buildAsInstalled } from "./api/installed.mjs";
import { reportTypes } from "./api/types.mjs";

const { check, built } = parseArgs({ options: { check: { type: "boolean" }, built: { type: "boolean" } } }).values;
const root = join(import.meta.dirname, "..");
const folder = join(root, "api");

function write(reports) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  for (const [name, text] of reports) writeFileSync(join(folder, name), text);
}

function differences(reports) {
  const committed = existsSync(folder) ? readdirSync(folder) : [];
  return [...new Set([...reports.keys(), ...committed])].flatMap((name) => {
    const before = committed.includes(name) ? readFileSync(join(folder, name), "utf8").replaceAll("\r\n", "\n") : "";
    const after = reports.get(name) ?? "";
    return before === after ? [] : createTwoFilesPatch(`api/${name}`, "the source", before, after);
  });
}

const scratch = mkdtempSync(join(tmpdir(), "toolferry-api-"));
try {
  const entries = buildAsInstalled(root, scratch, { built });
  const { reports, problems } = reportTypes(scratch, entries);
  reports.set("cli.md", await reportCommands(join(scratch, "dist/cli")));
  const changes = check ? differences(reports) : [];
  if (!check) write(reports);
  if (changes.length > 0) {
    problems.push(
      ...changes,
      "The public API differs from api/. What was there (-) must keep working, and what is new (+) is kept for good.",
      "If the change is meant, run `npm run api` and commit api/.",
    );
  }
  for (const problem of problems) console.error(problem);
  if (problems.length > 0) process.exitCode = 1;
} catch (error) {
  // The compiler has printed its own errors.
  if (!error.status) throw error;
  console.error("The source does not compile, or its declarations need a package that a user would not have.");
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
