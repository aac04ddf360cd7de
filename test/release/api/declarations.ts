// Loads builds of the package into one compiler, so that their types can be compared.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";

// TypeScript 7 has no stable API for the type checker. API Extractor brings a version that has.
const extractor = createRequire(import.meta.url).resolve("@microsoft/api-extractor");
export const ts = createRequire(extractor)("typescript");

const OPTIONS = {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  lib: ["lib.es2022.d.ts"],
  types: ["node"],
  typeRoots: [join(import.meta.dirname, "../../../node_modules/@types")],
};

// Libraries' declarations are most of the work, and are the same in each program.
const host = ts.createCompilerHost(OPTIONS);
const parse = host.getSourceFile;
const parsed = new Map();
host.getSourceFile = (path: string, version: unknown) =>
  parsed.get(path) ?? parsed.set(path, parse(path, version)).get(path);

/** The declaration file of each entry of the package at `root`, by the entry's name. */
function entriesOf(root: string): [string, string][] {
  const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  return Object.entries<any>(exports).flatMap(([path, { types }]) =>
    types ? [[path.slice(2), join(root, types)]] : [],
  );
}

/** A checker, and for each of the packages at `roots`, its exported symbols by `entry.name`. */
export function loadDeclarations(...roots: string[]) {
  const packages = roots.map(entriesOf);
  const program = ts.createProgram(
    packages.flat().map(([, path]) => path),
    OPTIONS,
    host,
  );
  const checker = program.getTypeChecker();
  const exportsOf = ([entry, path]: [string, string]) =>
    checker
      .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)))
      .map((symbol) => [
        `${entry}.${symbol.name}`,
        symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol,
      ]);
  const isOurs = (node) => roots.some((root) => resolve(node.getSourceFile().fileName).startsWith(join(root, "dist")));
  /** Whether a type is a class or interface of the language or of a library. */
  const isForeign = (type) => (type.target ?? type).isClassOrInterface() && !type.symbol?.declarations.some(isOurs);
  return { checker, isForeign, exports: packages.map((entries) => new Map<string, any>(entries.flatMap(exportsOf))) };
}
