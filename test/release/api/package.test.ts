// Today's package, built as it is published, has all that the release had.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { reportCommands } from "../../../scripts/api/commands.mjs";
import { tsc } from "../../../scripts/tsc.mjs";
import { ROOT } from "../../support/run-example.js";
import { UNBUNDLED_MANIFEST } from "../../support/unbundled.js";
import { RELEASED_ROOT } from "../released.js";
import { breakingChanges } from "./breaking-changes.js";
import { scratchPackage } from "./scratch-package.js";

const { root, remove } = scratchPackage();
const readReleased = (path: string) => readFileSync(join(RELEASED_ROOT, path), "utf8");

beforeAll(() => {
  tsc("-p", join(ROOT, "tsconfig.build.json"), "--outDir", join(root, "dist"));
  writeFileSync(join(root, "package.json"), UNBUNDLED_MANIFEST);
});
afterAll(remove);

test("no type is removed or narrowed", () => {
  // One change is reported on every path that leads to it.
  expect(breakingChanges(RELEASED_ROOT, root).slice(0, 20)).toEqual([]);
});

test("each entry exports at run time what it did", () => {
  const requireBuilt = createRequire(join(root, "package.json"));
  for (const [subpath, names] of Object.entries<string[]>(JSON.parse(readReleased("exports.json")))) {
    const entry = subpath.replace(".", "toolferry");
    expect(Object.keys(requireBuilt(entry)), entry).toEqual(expect.arrayContaining(names));
  }
});

/** The report of the command line as a list of facts, such as `host --trust <mode>: plan`. */
function factsOf(report: string): string[] {
  let command = "";
  return report.split("\n").flatMap((line) => {
    if (line.startsWith("toolferry ")) {
      command = line.split(" ")[1];
      const positional = line.match(/[<[]\w+/g).filter((word) => word !== "[options");
      return positional.flatMap((word, i) => [
        `${command} ${i + 1}`,
        ...(word[0] === "<" ? [`${command} ${i + 1}: required`] : []),
      ]);
    }
    if (!line.startsWith("  ")) return [];
    // A short form, as in `-q, --quiet`, may be added.
    const [flag, ...notes] = line.replace(/^ +(-\w, )?/, "").split(", ");
    return [
      `${command} ${flag}`,
      ...notes.flatMap((note) => note.split(" | ")).map((note) => `${command} ${flag}: ${note}`),
    ];
  });
}

test("each command keeps its arguments, flags, choices and defaults, and requires nothing more", async () => {
  const [before, after] = [factsOf(readReleased("api/cli.md")), factsOf(await reportCommands(join(root, "dist/cli")))];
  expect(before).toEqual(expect.arrayContaining(["call 2: required", "host --trust <mode>: plan"]));
  const isRequirement = (fact: string) => fact.endsWith(": required");
  const commands = new Set(before.map((fact) => fact.split(" ")[0]));
  const lost = before.filter((fact) => !isRequirement(fact) && !after.includes(fact));
  const demanded = after.filter(
    (fact) => isRequirement(fact) && commands.has(fact.split(" ")[0]) && !before.includes(fact),
  );
  expect({ lost, demanded }).toEqual({ lost: [], demanded: [] });
});
