import { existsSync, readdirSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/run-example.js";
import { manual, pages, parsePage, readme } from "./pages.js";

const targetsIn = (prose: string) =>
  [...prose.replace(/`[^`\n]*`/g, "").matchAll(/\]\(([^)]*)\)/g)].map(([, target]) => target);

/** As GitHub makes them: a heading that repeats gets a number. */
function anchorsIn(prose: string): string[] {
  const slugs = [...prose.matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

function brokenLinks(page: typeof readme): string[] {
  const leadsSomewhere = (target: string) => {
    const [file, anchor] = target.split("#");
    const path = file ? posix.join(posix.dirname(page.path), file) : page.path;
    if (anchor === undefined) return existsSync(join(ROOT, path));
    return anchorsIn([page, ...pages].find((other) => other.path === path)?.prose ?? "").includes(anchor);
  };
  return targetsIn(page.prose)
    .filter((target) => !/^https?:/.test(target) && !leadsSomewhere(target))
    .map((target) => `${page.path}: ${target}`);
}

const linkedUnder = (heading: string) => targetsIn(readme.prose.split(`\n## ${heading}\n`)[1].split("\n## ")[0]);

test("every relative link leads to a file, and every anchor to a heading", () => {
  expect(pages.flatMap(brokenLinks)).toEqual([]);
});

test("a missing file or heading is found", () => {
  const links =
    "[a](#a-b) [b](#a-b-1) [c](#a-b-2) [d](reference/client.md#results) [e](reference/client.md#none) [f](none.md) [g](../cli)";
  expect(brokenLinks(parsePage("docs/x.md", `# A \`b\`\n## A b\n${links}`))).toEqual([
    "docs/x.md: #a-b-2",
    "docs/x.md: reference/client.md#none",
    "docs/x.md: none.md",
  ]);
});

test("the README's tables list every page once, and every example", () => {
  const listed = linkedUnder("The manual").filter((target) => target.startsWith("docs/"));
  expect(listed.sort()).toEqual(manual.map(({ path }) => path).sort());
  const examples = readdirSync(join(ROOT, "examples")).map((name) => `examples/${name}`);
  expect(linkedUnder("Examples")).toEqual(expect.arrayContaining(examples));
});
