import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rgPath } from "@vscode/ripgrep";
import { build } from "esbuild";
import { describe, expect, test } from "vitest";
import { redisServer, startRedis } from "../support/redis.js";
import { ROOT } from "../support/run-example.js";
import { ENTRIES, projectWith, run, SLOW, scratchFolder } from "./packed.js";

const REQUIRE =
  'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);';
const SEARCHES = [
  ["list", { path: "." }],
  ["glob", { pattern: "*.txt" }],
  ["grep", { pattern: "need" }],
];
const FOUND = ["a.txt", "a.txt", "needle"].map((text) => expect.stringContaining(text));

describe.each(["cjs", "esm"] as const)("one %s bundle, with no node_modules", SLOW, (format) => {
  let bundled: Promise<Uint8Array> | undefined;

  /** Every entry goes into the bundle, and is loaded, whether or not the program calls it. */
  async function bundle(): Promise<Uint8Array> {
    const entries = ENTRIES.map((name, n) => `import * as entry${n} from "${name}"; globalThis.entry${n} = entry${n};`);
    const { outputFiles, warnings } = await build({
      stdin: {
        contents: [...entries, 'import "./everything.mjs";'].join("\n"),
        resolveDir: await projectWith("ai", "better-sqlite3", "ioredis"),
      },
      bundle: true,
      minify: true,
      platform: "node",
      format,
      external: ["@vscode/ripgrep"],
      banner: { js: format === "esm" ? REQUIRE : "" },
      write: false,
    });
    expect(warnings).toEqual([]);
    return outputFiles[0].contents;
  }

  async function deploy() {
    const cwd = scratchFolder();
    const file = format === "esm" ? "app.mjs" : "app.cjs";
    bundled ??= bundle();
    writeFileSync(join(cwd, file), await bundled);
    for (const name of ["root", "bin"]) mkdirSync(join(cwd, name));
    writeFileSync(join(cwd, "root/a.txt"), "needle\n");
    const start = async (plan: object, PATH = process.env.PATH) =>
      JSON.parse((await run(process.execPath, [file, JSON.stringify(plan)], { cwd, env: { PATH } })).stdout);
    return { cwd, start, bin: join(cwd, "bin") };
  }

  test("serves files, a shell and an MCP server over SQLite, and names what tty lacks", async () => {
    const { cwd, start } = await deploy();
    const local = { command: process.execPath, args: [join(ROOT, "test/mcp/stdio-server.mjs")] };
    writeFileSync(join(cwd, "mcp.json"), `// A comment\n${JSON.stringify({ mcpServers: { local } })}`);
    writeFileSync(join(cwd, "root/ja.txt"), Buffer.from("82b182f182c982bf82cd90a28a4581420a".repeat(20), "hex"));
    const nativeBinding = join(ROOT, "node_modules/better-sqlite3/build/Release/better_sqlite3.node");
    const calls = [
      ...SEARCHES,
      ["read", { path: "ja.txt" }],
      ["bash", { command: "cat a.txt" }],
      ["local__add", { name: "more" }],
      ["bash", { command: "true", tty: true }],
    ];
    expect(await start({ calls, store: "sqlite", nativeBinding, ripgrepPath: rgPath, mcpConfig: "mcp.json" })).toEqual([
      ...FOUND,
      ...["こんにちは世界", "needle", "added", "@lydell/node-pty"].map((text) => expect.stringContaining(text)),
    ]);
    expect(existsSync(join(cwd, "calls.db"))).toBe(true);
  });

  test.skipIf(!redisServer)("uses Redis through the driver that is handed in", async () => {
    const [{ start }, { url }] = await Promise.all([deploy(), startRedis()]);
    const plan = { store: "redis", redisUrl: url, calls: [["bash", { command: "echo once >> log; cat log" }]] };
    expect(await start(plan)).toEqual(["once"]);
    // The second process gets the stored outcome, and the command does not run again.
    expect(await start(plan)).toEqual(["once"]);
  });

  test("finds ripgrep on the PATH or in its package, and otherwise says how to supply it", async () => {
    const { cwd, start, bin } = await deploy();
    const missing = expect.stringMatching(/rg on the PATH.*@vscode\/ripgrep.*ripgrepPath/);
    expect(await start({ calls: SEARCHES }, bin)).toEqual([missing, missing, missing]);
    symlinkSync(rgPath, join(bin, "rg"));
    expect(await start({ calls: SEARCHES }, bin)).toEqual(FOUND);
    mkdirSync(join(cwd, "node_modules"));
    symlinkSync(join(ROOT, "node_modules/@vscode"), join(cwd, "node_modules/@vscode"));
    expect(await start({ calls: SEARCHES }, cwd)).toEqual(FOUND);
  });

  test.each([
    ["sqlite", "better-sqlite3"],
    ["redis", "ioredis"],
  ])("the %s store names its missing driver", async (store, name) => {
    const { start } = await deploy();
    await expect(start({ store, withoutDriver: true, redisUrl: "redis://127.0.0.1:1" })).rejects.toMatchObject({
      stderr: expect.stringContaining(`In a bundle, pass the default export of ${name} as the option driver.`),
    });
  });
});
