// For running from source. scripts/build.mjs replaces this module with its result, so the package needs no esbuild.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** The console's files, as a browser loads them. */
export type Assets = Record<"html" | "script" | "style" | "icon", string>;

/** Bundles the page whose source is in `folder`. */
export async function loadAssets(folder = fileURLToPath(new URL("page", import.meta.url))): Promise<Assets> {
  const { build } = await import("esbuild");
  const read = (name: string) => readFile(join(folder, name), "utf8");
  const bundle = async (name: string) => {
    const { outputFiles, metafile } = await build({
      entryPoints: [join(folder, name)],
      bundle: true,
      minify: true,
      format: "esm",
      target: "es2022",
      metafile: true,
      write: false,
    });
    return [...outputFiles.map(({ text }) => text), ...(await licences(Object.keys(metafile.inputs)))].join("");
  };
  const [html, icon, script, style] = await Promise.all([
    read("index.html"),
    read("icon.svg"),
    bundle("main.ts"),
    bundle("style/index.css"),
  ]);
  return { html, icon, script, style };
}

/** The licence of each bundled package, as a comment. The licences require that they ship with the code. */
function licences(inputs: string[]): Promise<string[]> {
  const folders = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const comment = async (folder: string): Promise<string> => {
    const file = (await readdir(folder)).find((name) => /^licen[cs]e/i.test(name));
    const { name, license } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
    const text = file ? await readFile(join(folder, file), "utf8") : license;
    return `/*! ${name}\n${text.replaceAll("*/", "* /")}\n*/\n`;
  };
  return Promise.all([...folders].map(comment));
}
