import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/run-example.js";

const FENCED = /^ *(`{3,}|~{3,})(.*)\n([\s\S]*?)^ *\1$/gm;

/** A page's code blocks, each with the number of its first line, and its text without them. */
export function parsePage(path: string, text: string) {
  const blocks = [...text.matchAll(FENCED)].map(({ 2: language = "", 3: code = "", index }) => ({
    path,
    language,
    code,
    line: text.slice(0, index).split("\n").length + 1,
  }));
  return { path, blocks, prose: text.replace(FENCED, "") };
}

const readPage = (path: string) => parsePage(path, readFileSync(join(ROOT, path), "utf8"));

export const readme = readPage("README.md");
export const manual = readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".md"))
  .map((name) => readPage(`docs/${name}`));
export const pages = [readme, ...manual];
