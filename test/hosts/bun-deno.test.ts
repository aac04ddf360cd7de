import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BUN } from "../support/bun.js";
import { needs } from "../support/needs.js";
import { CODECS, until } from "../support/pair.js";
import { SLOW, scratchFolder } from "./packed.js";
import { startHost } from "./start-host.js";

const QUIET = { DO_NOT_TRACK: "1", DENO_NO_UPDATE_CHECK: "1" };

describe.each([
  ["Bun", BUN, ["--no-install"]],
  ["Deno", needs("deno"), ["run", "--allow-all", "--cached-only", "--no-lock"]],
])("on %s", SLOW, (_name, program, flags) => {
  test.skipIf(!program).each(CODECS)("the client resumes, and the OS tools work, in %s", async (codec) => {
    const root = scratchFolder();
    const env = { ...QUIET, DENO_DIR: scratchFolder() };
    const { call, proxy, leave } = await startHost([program, ...flags], root, env, codec);
    const text = async (name: string, args: object) => {
      const outcome = await call(name, args);
      expect(outcome.error).toBeUndefined();
      return outcome.text;
    };

    const data = new Uint8Array(3_000_000).map((_, n) => n % 251);
    expect(Buffer.from((await call("echo", { data })).output).equals(data)).toBe(true);

    await text("write", { path: "src/a.txt", content: "één\r\ntwo\r\n" });
    await text("edit", { path: "src/a.txt", old_string: "two", new_string: "2" });
    await text("move", { from: "src/a.txt", to: "b.txt" });
    await text("patch", { patch: "*** Begin Patch\n*** Update File: b.txt\n@@\n-2\n+deux\n*** End Patch" });
    expect(readFileSync(join(root, "b.txt"), "utf8")).toBe("één\r\ndeux\r\n");
    expect(await text("read", { path: "b.txt" })).toContain("1\téén\n2\tdeux");
    expect(await text("list", {})).toBe("src/\nb.txt");
    expect(await text("glob", { pattern: "*.txt" })).toBe("b.txt");
    expect(await text("grep", { pattern: "één" })).toContain("b.txt:1:één");
    await text("delete", { path: "b.txt" });
    expect(existsSync(join(root, "b.txt"))).toBe(false);
    await text("undo", {});
    expect(existsSync(join(root, "b.txt"))).toBe(true);

    const waiting = text("bash", { command: "echo ran >> log; until [ -e go ]; do sleep 0.05; done; cat log" });
    await until(() => expect(existsSync(join(root, "log"))).toBe(true));
    proxy.cut();
    await text("write", { path: "go", content: "" });
    expect(await waiting).toBe("ran");
    expect((await call("bash", { command: "sleep 90", timeout_ms: 200 })).error.code).toBe("timeout");
    expect(await leave()).toBe(0);
  });
});
