// The client as a bundler takes it from the package: with the `browser` field, and split at `import()`.
import { readFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { CHROMIUM, launchBrowser, servePage } from "../support/browser.js";
import { startServer, until } from "../support/pair.js";
import { transpiled } from "../support/transpiled.js";

const POLICY = "default-src 'none'; script-src 'self'; connect-src ws://127.0.0.1:*";
/** The chunks that are loaded on first use. */
const LAZY = /\/(misfits|ruled-call)-\w+\.js$/;

/** The scripts of a bundle, by their paths on a web server. */
async function split(contents: string): Promise<Record<string, string>> {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: dirname(transpiled("index.ts")) },
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    target: "es2022",
    outdir: "out",
    write: false,
  });
  return Object.fromEntries(outputFiles.map(({ path, text }) => [`/${basename(path)}`, text]));
}

test("a page's first load of connect and defineTool is no larger than in 0.1.0", async () => {
  const scripts = await split('export { connect, defineTool } from "toolferry/client";');
  const first = Object.entries(scripts).filter(([path]) => !LAZY.test(path));
  const bytes = first.reduce((sum, [, text]) => sum + gzipSync(text, { level: 9 }).length, 0);
  expect(bytes / 1024).toBeLessThanOrEqual(51.2);
});

describe.skipIf(!CHROMIUM)("in Chromium", () => {
  let browser: any;
  let scripts: Record<string, string>;
  beforeAll(async () => {
    [browser, scripts] = await Promise.all([
      launchBrowser(),
      split(readFileSync(transpiled("test/browser/chunks-page.ts"), "utf8")),
    ]);
  });
  afterAll(() => browser?.close());

  async function openPage({ chunksFail = false, query = "" } = {}) {
    const origin = await servePage(scripts["/stdin.js"], POLICY, scripts);
    const { port, call } = await startServer({ allowedOrigins: [origin] });
    const page = await browser.newPage();
    onTestFinished(() => page.close());
    const requested: string[] = [];
    await page.route(LAZY, (route) => {
      requested.push(LAZY.exec(route.request().url())[1]);
      return chunksFail ? route.abort() : route.continue();
    });
    await page.goto(`${origin}/?url=ws://127.0.0.1:${port}&${query}`);
    await until(async () => expect(await page.evaluate("window.ran")).toEqual([]));
    return { call, requested, ran: () => page.evaluate("ran") };
  }

  test("valid calls, large ones too, load no more code", async () => {
    const { call, requested } = await openPage();
    const rows = Array.from({ length: 5000 }, (_, id) => ({ id, name: `row ${id}` }));
    expect((await call("twice", { text: "aa", rows })).output).toEqual({ text: "aa", rows });
    expect((await call("even", { n: 2 })).output).toEqual({ n: 2 });
    expect(requested).toEqual([]);
  });

  test.each([
    ["twice", { text: "ab" }, 'text: expected a match for /^(.)\\1$/, got "ab"'],
    ["even", { n: 1 }, "n: 1 is not allowed"],
  ])("the first refusal by %s loads the code that explains it", async (name, args, message) => {
    const { call, requested, ran } = await openPage();
    const refusal = { code: "invalid_arguments", ran: "no", message: expect.stringContaining(message) };
    expect((await call(name, args)).error).toMatchObject(refusal);
    expect((await call(name, args)).error).toMatchObject(refusal);
    expect(requested).toEqual(["misfits"]);
    expect(await ran()).toEqual([]);
  });

  test("arguments that a person has edited are coerced", async () => {
    const { call } = await openPage();
    expect((await call("edited", { n: 1 })).output).toEqual({ n: 5 });
  });

  test.each([
    ["twice", { text: "ab" }, "could not load the code that says why"],
    ["even", { n: 1 }, "n: Invalid input"],
    ["edited", { n: 1 }, "could not load the code that says why"],
  ])("%s still refuses bad arguments if that code cannot be loaded", async (name, args, message) => {
    const { call, ran } = await openPage({ chunksFail: true });
    const refusal = { code: "invalid_arguments", ran: "no", message: expect.stringContaining(message) };
    expect((await call(name, args)).error).toMatchObject(refusal);
    expect((await call("twice", { text: "aa" })).output).toEqual({ text: "aa" });
    expect(await ran()).toEqual(["twice"]);
  });

  test("a listener's rules are applied by a chunk of their own", async () => {
    const { call, requested } = await openPage({ query: "rules" });
    expect((await call("even", { n: 2 })).error).toMatchObject({ code: "denied", category: "rule" });
    expect(requested).toEqual(["ruled-call"]);
  });

  test("a listener whose rules cannot be loaded runs nothing, and says so", async () => {
    const { call, ran } = await openPage({ chunksFail: true, query: "rules" });
    expect((await call("twice", { text: "aa" })).error).toMatchObject({ code: "unavailable", ran: "no" });
    expect(await ran()).toEqual([]);
  });
});
