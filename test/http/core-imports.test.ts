import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROOT } from "../support/run-example.js";

const INTEGRATION =
  /\/server\/adapters\/|\/client\/os\/|\/cli\/|\/store\/(redis|sqlite)\/|\/node_modules\/(hono|@hono|@modelcontextprotocol|ai|@ai-sdk|openai|@anthropic-ai|@google|commander|jsonc-parser|ioredis|better-sqlite3)\//;

/** Every module that a new process loads for this entry, by `import` or by `require`. */
async function loadedBy(entry: string): Promise<string[]> {
  const hook = `import { writeSync } from "node:fs";
    export const load = (url, context, next) => (writeSync(1, url + "\\n"), next(url, context));`;
  const script = `import { createRequire, register } from "node:module";
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
    await import("${entry}");
    console.log(Object.keys(createRequire(import.meta.url).cache).join("\\n"));`;
  const args = ["--import", "tsx", "--input-type=module", "--eval", script];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT });
  return stdout.replaceAll(ROOT.replace(/\/$/, ""), "").split("\n");
}

test.each(["server", "client"])("toolferry/%s loads none of the integrations", async (name) => {
  const loaded = await loadedBy(`toolferry/${name}`);
  expect(loaded).toContain(`file:///${name}/index.ts`);
  expect(loaded.filter((url) => INTEGRATION.test(url))).toEqual([]);
});

test("the same look does find what toolferry/http loads", async () => {
  const found = (await loadedBy("toolferry/http")).filter((url) => INTEGRATION.test(url)).join("\n");
  expect(found).toContain("/node_modules/hono/");
  expect(found).toContain("/node_modules/@modelcontextprotocol/");
});
