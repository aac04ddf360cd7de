import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { person } from "../support/approvals.js";
import { inEachPairing, startMixed } from "./mixed.js";
import { released } from "./released.js";

inEachPairing((pairing) => {
  /** The client's build runs the tools, under the definitions of the server's build. */
  async function startPinned(listen: object) {
    const root = mkdtempSync(join(tmpdir(), "toolferry-release-"));
    onTestFinished(() => rmSync(root, { recursive: true }));
    const clientTools = Object.values(pairing.serverBuild.protocol.builtinTools);
    const { client, call } = await startMixed(pairing, { clientTools, onlyClientTools: true });
    const listener = await client.listen("c1", { tools: pairing.clientBuild.os.osTools({ root }), ...listen });
    const succeed = async (name: string, args?: object) => {
      const outcome = await call(name, args);
      expect(outcome.error).toBeUndefined();
      return outcome;
    };
    return { root, listener, succeed, call };
  }

  test("the file tools run under the server's pinned definitions", async () => {
    const { root, listener, succeed } = await startPinned({ trust: "full" });
    expect(listener.refused.filter(({ name }) => name in released.protocol.builtinTools)).toEqual([]);
    await succeed("write", { path: "src/a.txt", content: "one\ntwo\ntwo\n" });
    expect((await succeed("read", { path: "src/a.txt", offset: 2, limit: 1 })).text).toMatch(/^2\ttwo\n/);
    await succeed("edit", { path: "src/a.txt", old_string: "two", new_string: "three", replace_all: true });
    expect(readFileSync(join(root, "src/a.txt"), "utf8")).toBe("one\nthree\nthree\n");
    expect((await succeed("list", { path: "src" })).text).toContain("a.txt");
    expect((await succeed("glob", { pattern: "**/*.txt" })).text).toContain("src/a.txt");
    expect((await succeed("grep", { pattern: "ONE", ignore_case: true })).text).toContain("src/a.txt");
    await succeed("delete", { path: "src/a.txt" });
    expect(existsSync(join(root, "src/a.txt"))).toBe(false);
  });

  test("a patch runs only between today's ends, so it never gets round a released server's rule", async () => {
    const root = mkdtempSync(join(tmpdir(), "toolferry-release-"));
    onTestFinished(() => rmSync(root, { recursive: true }));
    const { client, call } = await startMixed(pairing, {
      policy: { deny: [{ tool: "write", paths: { path: ".env" } }] },
    });
    await client.listen("c1", { tools: pairing.clientBuild.os.osTools({ root }), trust: "full" });
    expect((await call("patch", { patch: "*** Add File: .env\n+x" })).error?.code).toBe("unknown_tool");
    expect(existsSync(join(root, ".env"))).toBe(false);
  });

  test("loose arguments are coerced by today's server, and refused by name by the released one", async () => {
    const { succeed, call } = await startPinned({ trust: "full" });
    await succeed("write", { path: "a.txt", content: "one\ntwo\n" });
    const { text } = await call("read", { path: "a.txt", offset: "2", limit: null });
    expect(text).toMatch(pairing.serverBuild === released ? /offset: expected an integer/ : /^2\ttwo/);
  });

  test("the shell tools run under the pinned definitions too", async () => {
    const { succeed } = await startPinned({ trust: "full" });
    expect((await succeed("bash", { command: "echo hi" })).output).toMatchObject({ stdout: "hi\n", exit_code: 0 });
    const start = async (command: string) => (await succeed("bash", { command, background: true })).output.task_id;
    const [quick, endless] = [await start("echo done"), await start("sleep 600")];
    const waited = await succeed("task_wait", { task_id: quick });
    expect(waited.output).toMatchObject({ status: "exited", stdout: "done\n" });
    expect((await succeed("task_cancel", { task_id: endless })).output.status).toBe("cancelled");
    expect((await succeed("task_list")).output.tasks).toMatchObject([{ task_id: quick }, { task_id: endless }]);
  });

  test("the newer shell arguments and task_input are refused by name where one end is the released one", async () => {
    const { call } = await startPinned({ trust: "full" });
    expect((await call("task_input", { task_id: "task_1", text: "y" })).error).toMatchObject({ ran: "no" });
    for (const extra of [{ cwd: "." }, { tty: true }, { unsandboxed: true }]) {
      const { error } = await call("bash", { command: "true", ...extra });
      expect(error).toMatchObject({
        code: "invalid_arguments",
        message: expect.stringContaining(Object.keys(extra)[0]),
      });
    }
  });

  test("a write is asked about with its diff, and a command that only reads is not", async () => {
    const someone = person(true);
    const { succeed } = await startPinned({ approve: someone.approve });
    await succeed("write", { path: "a.txt", content: "one\n" });
    expect((await succeed("bash", { command: "cat a.txt" })).output.stdout).toBe("one\n");
    expect(someone.asked).toMatchObject([{ name: "write", preview: expect.stringContaining("+one") }]);
  });
});
