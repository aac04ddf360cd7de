import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { needs } from "../support/needs.js";
import { run, SLOW } from "./packed.js";
import { startHost } from "./start-host.js";

const [wine, node] = [needs("wine"), needs("node.exe")];

describe.skipIf(!wine || !node)("Node for Windows, under Wine", SLOW, () => {
  let prefix: string;
  let projects = 0;
  // Without the overrides, Wine would offer to download .NET and a browser engine.
  const env = () => ({ ...process.env, WINEPREFIX: prefix, WINEDEBUG: "-all", WINEDLLOVERRIDES: "mscoree,mshtml=" });
  beforeAll(async () => {
    prefix = mkdtempSync(join(tmpdir(), "toolferry-wine-"));
    await run(wine, ["winecfg", "-v", "win10"], { env: env() });
  }, SLOW.timeout);
  afterAll(async () => {
    // This ends only the server of the test's own prefix, and fails if that has ended already.
    await run("wineserver", ["--kill"], { env: env() }).catch(() => {});
    rmSync(prefix, { recursive: true, maxRetries: 5 });
  });

  async function start() {
    const name = `My Project ${++projects}`;
    const folder = join(prefix, "drive_c", name);
    mkdirSync(join(folder, "Src"), { recursive: true });
    writeFileSync(join(folder, "Src/App.ts"), "one\r\ntwo\r\nthree\r\n");
    const host = await startHost([wine, node], `C:\\${name}`, env());
    const text = async (tool: string, args: object) => {
      const outcome = await host.call(tool, args);
      expect(outcome.error, JSON.stringify(args)).toBeUndefined();
      return outcome.text;
    };
    const onDisk = (path: string) => readFileSync(join(folder, path), "utf8");
    return { ...host, name, folder, text, onDisk };
  }

  test("a file is the same under every spelling of its path, and nothing outside the root is reached", async () => {
    const { name, folder, text, call, onDisk, leave } = await start();
    const spellings = [
      "Src\\App.ts",
      ".\\src/APP.TS",
      `C:\\${name}\\Src\\App.ts`,
      `c:/${name.toLowerCase()}/src/app.ts`,
      `/c/${name}/Src/App.ts`,
      `\\\\?\\C:\\${name}\\Src\\App.ts`,
    ];
    for (const path of spellings) expect(await text("read", { path })).toContain("1\tone\n2\ttwo\n3\tthree");
    await text("edit", { path: "SRC\\app.ts", old_string: "one", new_string: "1" });
    await text("write", { path: "src\\APP.ts", content: "new\r\n" });
    expect([readdirSync(folder), readdirSync(join(folder, "Src"))]).toEqual([["Src"], ["App.ts"]]);
    expect(onDisk("Src/App.ts")).toBe("new\r\n");

    for (const path of ["..\\out.txt", "C:\\out.txt", "\\out.txt", `C:\\${name}x\\out.txt`, "D:\\out.txt"])
      expect((await call("write", { path, content: "x" })).error?.message, path).toMatch(/outside/);
    expect(existsSync(join(folder, "../out.txt"))).toBe(false);

    for (const path of ["nul", "Src\\CON.txt", "com1", "a.txt:stream", "a.", "a<b"]) {
      expect((await call("write", { path, content: "x" })).error?.message, path).toMatch(/cannot be used on Windows/);
      expect((await call("move", { from: "Src\\App.ts", to: path })).error?.message, path).toMatch(/on Windows/);
    }
    expect(readdirSync(folder, { recursive: true })).toEqual(["Src", "Src/App.ts"]);
    expect(await leave()).toBe(0);
  });

  test("write, edit, patch, move, delete and undo change files, and keep their CRLF, across a cut", async () => {
    const { folder, text, call, onDisk, proxy, leave } = await start();
    await text("read", { path: "Src\\App.ts" });
    await text("edit", { path: "Src\\App.ts", old_string: "one\ntwo", new_string: "1\n2" });
    expect(onDisk("Src/App.ts")).toBe("1\r\n2\r\nthree\r\n");
    proxy.cut();
    const patch = ["*** Begin Patch", "*** Update File: src\\app.ts", "@@", " 2", "-three", "+3"];
    await text("patch", { patch: [...patch, "*** Add File: Docs\\Né.md", "+new", "*** End Patch"].join("\r\n") });
    expect([onDisk("Src/App.ts"), onDisk("Docs/Né.md").trim()]).toEqual(["1\r\n2\r\n3\r\n", "new"]);

    await text("write", { path: "lib\\deep\\b.txt", content: "b\r\n" });
    expect((await call("move", { from: "lib\\deep\\b.txt", to: "SRC\\app.TS" })).error?.category).toBe("exists");
    await text("move", { from: "lib\\deep", to: "Src\\moved" });
    // A file is not in its own way. Wine then keeps the old letter case, so the name on disk is not checked.
    expect(await text("move", { from: "Src\\App.ts", to: "Src\\app.ts" })).toBe("Moved Src\\App.ts to Src\\app.ts.");
    expect(await text("read", { path: "Src\\app.ts" })).toContain("3\t3");

    await text("delete", { path: "src\\MOVED\\B.TXT" });
    expect(readdirSync(join(folder, "Src/moved"))).toEqual([]);
    await text("undo", {});
    expect(onDisk("Src/moved/b.txt")).toBe("b\r\n");
    expect(await leave()).toBe(0);
  });
});
