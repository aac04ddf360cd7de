// For running from source. scripts/build.mjs replaces this module with its result, so the package needs no esbuild.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** All that a browser loads. */
export type Assets = Record<"html" | "script" | "style" | "icon", string>;

/** Bundles the page whose source is in `folder`. */
export async function loadAssets(folder = fileURLToPath(new URL("page", import.meta.url))): Promise<Assets> {
  const { build } = await import("esbuild");
  const read = (name: string) => readFile(join(folder, name), "utf8");
  const bundle = async (name: string) => {
    const { outputFiles } = await build({
      entryPoints: [join(folder, name)],
      bundle: true,
      minify: true,
      format: "esm",
      target: "es2022",
      write: false,
    });
    return outputFiles.map(({ text }) => text).join("");
  };
  const [html, icon, script, style] = await Promise.all([
    read("index.html"),
    read("icon.svg"),
    bundle("main.ts"),
    bundle("style/index.css"),
  ]);
  return { html, icon, script, style };
}
