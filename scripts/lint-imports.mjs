// Checks the imports of the project in the current folder: the order of the layers, cycles, and paths.
// The compiler finds the imports, so type imports, re-exports and dynamic imports all count.
import { readFileSync } from "node:fs";
import { posix } from "node:path";
import { tscOutput } from "./tsc.mjs";

/**
 * A part may import itself and the rows below it, but not a row above it or a neighbour in its own row. The server's
 * parts and the client's never import each other. A part is a folder with all that is under it, and "folder/*" is only
 * the files directly in the folder.
 */
// biome-ignore format: one row of the architecture to a line
const LAYERS = [
  ["cli", "testing", "examples"],
  ["entries"],
  ["server/adapters", "server/extras",      "client/os", "client/terminal", "client/mcp-host"],
  [                                         "client/process", "client/proxy"],
  ["server/*",                              "client/*"],
  ["server/cluster"],
  ["server/devices"],
  ["server/pipeline", "server/transport"],
  ["server/hook", "server/store"],
  ["base"],
  ["protocol"],
];
const MAX_FILES_IN_CYCLE = 3;
/** These stand for a user's programs, so they import the package by its name. */
const USES_PACKAGE = /^(examples|bench)\//;
/** The benchmarks are no layer of the product. */
const UNLAYERED = /^bench\//;

const parts = LAYERS.flatMap((names, row) => names.map((name) => ({ name, row })));
const holds = (folder, file) => folder === `${posix.dirname(file)}/*` || file.startsWith(`${folder}/`);
const partOf = (file) => parts.find(({ name }) => holds(name, file));
const sideOf = (file) => /^(server|client)\//.exec(file)?.[1];

/** For each of the project's own files, what it imports of the others: `{ specifier, target }`. */
function readImports() {
  const isOwn = (file) => !/^\.\.\/|^\/|^\w+:|(^|\/)node_modules\//.test(file);
  const imports = new Map();
  const importsOf = (file) => imports.get(file) ?? imports.set(file, []).get(file);
  let target = "";
  // Each file is on a line of its own, followed by the indented reasons why it is part of the program.
  for (const line of tscOutput("-p", "tsconfig.json", "--listFilesOnly", "--explainFiles").split(/\r?\n/)) {
    if (/^\S/.test(line)) target = line;
    if (!isOwn(target)) continue;
    importsOf(target);
    const [, , specifier, file] = /^\s+Imported via (["'`])(.+?)\1 from file '(.+?)'/.exec(line) ?? [];
    if (file && isOwn(file)) importsOf(file).push({ specifier, target });
  }
  if ([...imports.values()].flat().length === 0) throw new Error("tsc --explainFiles listed no imports.");
  return imports;
}

function* fileProblems(file, imports) {
  if (UNLAYERED.test(file)) return;
  const from = partOf(file);
  if (!from) return yield "its folder is not in the table of layers in scripts/lint-imports.mjs";
  if (from.name === "entries" && !onlyReExports(file)) yield "an entry point may only re-export";
  for (const { specifier, target } of imports) {
    if (!specifier.startsWith(".") && !USES_PACKAGE.test(file)) yield `import "${specifier}" by a relative path`;
    const to = partOf(target);
    if (!to && UNLAYERED.test(target)) yield `it imports ${target}, which is not part of the product`;
    if (!to || to === from) continue;
    if (USES_PACKAGE.test(file) && !specifier.startsWith(".")) continue;
    if (sideOf(file) && sideOf(target) && sideOf(file) !== sideOf(target)) {
      yield `it imports ${target}, but the server and the client never import each other`;
    } else if (to.row <= from.row) {
      yield `it imports ${target}, but ${to.name} is ${to.row === from.row ? "beside" : "above"} ${from.name}`;
    }
  }
}

function onlyReExports(file) {
  const commentOrReExport = /\/\/.*|\/\*[\s\S]*?\*\/|export (type )?(\{[^}]*\}|\*( as \w+)?) from "[^"]+";/g;
  return readFileSync(file, "utf8").replace(commentOrReExport, "").trim() === "";
}

/** The groups of files in which each file leads to every other: the graph's strongly connected components. */
function cyclesIn(imports) {
  const reachable = new Map();
  for (const file of imports.keys()) {
    // Iterating over a Set also visits what is added meanwhile.
    const reached = new Set([file]);
    for (const next of reached) for (const { target } of imports.get(next)) reached.add(target);
    reachable.set(file, reached);
  }
  return [...reachable].flatMap(([file, reached]) => {
    const group = [...reached].filter((other) => reachable.get(other).has(file)).sort();
    return group.length > 1 && group[0] === file ? [group] : [];
  });
}

function cycleProblem(files) {
  const list = files.map((file) => `\n  ${file}`).join("");
  if (new Set(files.map(posix.dirname)).size > 1) return `An import cycle crosses folders:${list}`;
  if (files.length > MAX_FILES_IN_CYCLE) return `An import cycle has more than ${MAX_FILES_IN_CYCLE} files:${list}`;
  return [];
}

const imports = readImports();
const problems = new Set([
  ...[...imports].flatMap(([file, own]) => Array.from(fileProblems(file, own), (problem) => `${file}: ${problem}.`)),
  ...cyclesIn(imports).flatMap(cycleProblem),
]);
for (const problem of problems) console.error(problem);
if (problems.size > 0) process.exitCode = 1;
else console.log(`Checked the imports of ${imports.size} files.`);
