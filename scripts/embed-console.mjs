import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/** In the compiled folder `dist`, puts the console's finished assets in place of its source and of its bundler. */
export async function embedConsole(dist) {
  const module = join(dist, "cli/console/assets.js");
  const { loadAssets } = await import(pathToFileURL(module).href);
  const assets = await loadAssets(join(import.meta.dirname, "../cli/console/page"));
  writeFileSync(module, `export const loadAssets = async () => (${JSON.stringify(assets)});\n`);
  rmSync(join(dist, "cli/console/page"), { recursive: true });
}
