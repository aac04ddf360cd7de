import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { build } from "esbuild";

/**
 * The libraries that are copied in. Node loads every module of a library, zod's fifty languages too, where a bundle
 * keeps what is called. jsonc-parser is here because a bundler that takes its CommonJS build makes a broken bundle.
 */
const COPIED = /^(zod\/mini|zod\/v4\/core|jose|nanoid|lru-cache|picomatch|jsonc-parser)$/;

/**
 * Joins the compiled modules into the few files that the `node` condition of the package's exports names, since Node
 * spends more time finding and linking modules than running them. The entries and the command share their chunks, so
 * each class and each table exists once in a process.
 */
export async function bundleForNode({ exports, bin }) {
  const outOf = (path) => path.replace(/^(\.\/)?dist\/|\.js$/g, "");
  const entries = Object.values(exports).filter(({ node }) => node);
  const { metafile } = await build({
    entryPoints: [
      ...entries.map((entry) => ({ in: entry.default, out: outOf(entry.node) })),
      { in: bin.toolferry, out: outOf(bin.toolferry) },
    ],
    outdir: "dist",
    chunkNames: "node/chunks/[name]-[hash]",
    allowOverwrite: true,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    mainFields: ["module", "main"],
    tsconfigRaw: {},
    metafile: true,
    plugins: [{ name: "externals", setup: (bundler) => bundler.onResolve({ filter: /^[^.]/ }, externalUnlessCopied) }],
  });
  writeFileSync("dist/node/LICENSES.txt", licencesOf(Object.keys(metafile.inputs)));
}

function externalUnlessCopied({ path, kind }) {
  if (kind === "entry-point" || COPIED.test(path)) return undefined;
  // Without `sideEffects`, an entry would keep the imports of modules that it does not use.
  return { path, external: true, sideEffects: !isBuiltin(path) };
}

function licencesOf(files) {
  const folders = new Set(files.flatMap((file) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    return `${name} ${version}\n\n${readFileSync(`${folder}/${licence}`, "utf8")}`;
  });
  return ["The files in this folder hold parts of these libraries.\n", ...notices].join("\n----\n\n");
}
