import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describeEnvironment, osTools, type SandboxRules, sandboxProblem } from "toolferry/os";
import { describe, expect, test, vi } from "vitest";
import { madeUpHome, noBubblewrap, put, repository, STOPPED, startSandbox } from "./start-sandbox.js";

/** A `wrap` of a user's own, which `without` weakens in one way. */
const wrapWith =
  (without?: string) =>
  (argv: string[], { writable, readOnly, hidden }: SandboxRules) => {
    const bind = (flag: string, paths: string[]) => paths.flatMap((path) => [flag, path, path]);
    const parts = {
      network: ["--unshare-net"],
      sockets: ["--tmpfs", "/tmp"],
      writable: bind("--bind", writable),
      readOnly: bind("--ro-bind", readOnly),
      hidden: hidden.flatMap((path) =>
        statSync(path).isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path],
      ),
    };
    const flags = Object.entries(parts).flatMap(([name, part]) => (name === without ? [] : part));
    const base = [without === "outside" ? "--bind" : "--ro-bind", "/", "/", "--dev", "/dev"];
    return ["bwrap", "--unshare-user", "--cap-drop", "ALL", ...base, ...flags, ...argv];
  };

async function expectNoCommandRuns(root: string, sandbox: unknown, cause: RegExp) {
  const { bash, call } = await startSandbox(root, { sandbox });
  for (const args of [{}, { background: true }, { unsandboxed: true }]) {
    const refusal = { code: "unavailable", category: "no_sandbox", ran: "no", message: expect.stringMatching(cause) };
    expect((await bash(": > ran", args)).error).toMatchObject(refusal);
  }
  expect(existsSync(join(root, "ran"))).toBe(false);
  expect((await call("list", { path: "." })).ok).toBe(true);
}

test.each([
  [(argv) => argv, /could write to .*could read a hidden file.*loopback.*Unix socket/],
  [() => ["true"], /the probe did not run/],
  [() => ["toolferry-no-such-program"], /is not on the PATH/],
  [() => "sh -c true", /as an array of strings/],
  [() => Promise.reject(new Error("no engine")), /wrap threw: .*no engine/],
])("no command runs under a wrap that does not hold (%#), and the probe leaves nothing", async (wrap, cause) => {
  const { home, root } = madeUpHome();
  await expectNoCommandRuns(root, { wrap }, cause);
  expect(readdirSync(home).sort()).toEqual([".gitconfig", "project"]);
});

test.skipIf(process.platform !== "linux")("no command runs if bubblewrap is missing or is refused", async () => {
  const { home, root } = madeUpHome();
  vi.stubEnv("PATH", home);
  await expectNoCommandRuns(root, true, /bwrap is not on the PATH.*bubblewrap package/);
  const refused = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1";
  for (const name of ["bwrap", "nsenter"]) put(join(home, name), refused, 0o755);
  await expectNoCommandRuns(root, true, /seems to forbid user namespaces/);
});

test.each([
  ["yes", /sandbox must be true, false or an object/],
  [{ netwrok: true }, /Did you mean "network"/],
  [{ network: "false" }, /sandbox.network must be true or false/],
  [{ hidden: ".env" }, /sandbox.hidden must be an array of paths/],
  [{ writable: ["missing"] }, /sandbox.writable\[0\] cannot be used/],
])("the option %j is refused", (sandbox: any, message) => {
  expect(() => osTools({ root: madeUpHome().root, sandbox })).toThrow(message);
});

describe.skipIf(noBubblewrap)("the probe", () => {
  test("passes bubblewrap, and a wrap that holds, which then confines commands", async () => {
    const { home, root } = madeUpHome();
    expect(await sandboxProblem({ root })).toBeUndefined();
    expect((await describeEnvironment({ root, sandbox: true })).sandboxed).toBe(true);
    expect((await describeEnvironment({ root, sandbox: { wrap: wrapWith("network") } })).sandboxed).toBe(false);
    const { bash, listener } = await startSandbox(root, { sandbox: { wrap: wrapWith() } });
    const temporary = (await bash('touch a "$TMPDIR/$NAME" && echo "$TMPDIR"', { env: { NAME: "b" } })).text;
    expect(existsSync(join(temporary, "b"))).toBe(true);
    expect((await bash("touch ~/out")).text).toMatch(STOPPED);
    expect(existsSync(join(home, "out"))).toBe(false);
    await listener.close();
    await expect.poll(() => existsSync(temporary)).toBe(false);
  });

  test.each([
    ["outside", /could write to .*toolferry-home/],
    ["network", /^a command could reach the host's loopback$/],
    ["sockets", /^a command could reach a Unix socket of the host$/],
    ["writable", /could not write to .*project/],
    ["readOnly", /could change .*\.git\/hooks/],
    ["hidden", /could read .*\.aws/],
  ])("fails a wrap that neglects %s", async (without, problem) => {
    const { home, root } = madeUpHome();
    repository(root);
    put(join(home, ".aws/credentials"), "made up");
    expect(await sandboxProblem({ root, sandbox: { wrap: wrapWith(without) } })).toMatch(problem);
  });
});
