import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { hostToken } from "../../cli/host/token-source.js";
import { living } from "../os/shell/start-shell.js";
import { until } from "../support/pair.js";
import { folderWith } from "./folder-with.js";
import { startSite } from "./start-device-host.js";

const read = (options: object) => (hostToken(options as any, new AbortController().signal).source as () => unknown)();

test("it waits for its token file, outlasts a token that expires, and keeps to one subject", async () => {
  const { host, home, saveToken, call } = await startSite();
  const { see } = await host(["--token-file", "~/token"]);
  await see(`Still trying. The token file ${home("token")} gave no token: there is no such file.`);
  await saveToken({ ttlMs: 1 });
  await see(`Still trying. The token has expired. Put a new token in ${home("token")}.`);
  await saveToken({ subject: "bob" });
  await see("for another subject");
  await saveToken();
  await see("Standing by for ada");
  expect(await call("read", { path: "a.txt" })).toMatchObject({ ok: true });
});

test("the command is run once to connect, and again before the token expires", async () => {
  // The first token counts as about to expire.
  const seen: string[] = [];
  const authenticate = ({ token }) => ({
    subject: "ada",
    expiresAt: Date.now() + (seen.push(token) === 1 ? 4000 : 3_600_000),
  });
  const site = await startSite({ secret: undefined, authenticate, waitForClientMs: 60_000 });
  const command = 'echo x >> "$HOME/runs"; echo "token-$(grep -c x "$HOME/runs")"';
  const { see } = await site.host(["--token-command", command], {}, "");
  await see("Standing by as ");
  await until(() => expect(seen).toEqual(["token-1", "token-2"]));
  expect(await site.call("read", { path: "a.txt" })).toMatchObject({ ok: true });
});

test("stopping ends a token command that hangs", async () => {
  const { host, home } = await startSite();
  const { child, ended } = await host(["--token-command", 'sleep 600 & echo $! > "$HOME/pid"; wait']);
  const pid = await until(() => Number(/^(\d+)\n/.exec(readFileSync(home("pid"), "utf8"))[1]));
  child.kill();
  expect(await ended).toMatchObject({ code: 0, stderr: "" });
  await until(() => expect(living([pid])).toEqual([]));
});

test("with --conversation a source that fails ends it, unless it is to wait", async () => {
  const { host, root } = await startSite();
  const flags = ["--conversation", "c1", "--token-command", "echo 'not signed in' >&2; exit 3 # hunter2"];
  const stderr = "error: The token command gave no token: it exited with 3 (not signed in).\n";
  expect(await (await host(flags)).ended).toEqual({ code: 1, stdout: "", stderr });
  await (await host([...flags, "--wait-for-server"])).see("Still trying.");
  writeFileSync(root("token"), "x");
  const both = await host(["--token-file", root("token"), "--token-command", "true"]);
  expect(await both.ended).toMatchObject({ code: 2, stderr: expect.stringContaining("cannot be used with") });
});

test.each([
  ["a line ending", "a.b.c\r\n"],
  ["a byte-order mark", "\uFEFFa.b.c"],
  ["UTF-16, as PowerShell writes", Buffer.from("\uFEFFa.b.c\r\n", "utf16le")],
])("a token file may have %s", async (_what, token) => {
  expect(await read({ tokenFile: folderWith({ token })("token") })).toBe("a.b.c");
});

test.each([
  ["it is empty", "\n"],
  ["the token alone", "Signed in.\na.b.c"],
  ["the token alone", '{"token":"a.b.c"}'],
  ["the token alone", "TOOLFERRY_TOKEN=a.b.c"],
  ["over 65536 bytes", "a".repeat(70_000)],
])("a wrong file or output is refused: %s", async (cause, token) => {
  const tokenFile = folderWith({ token })("token");
  await expect(read({ tokenFile })).rejects.toThrow(cause);
  await expect(read({ tokenCommand: `cat '${tokenFile}'` })).rejects.toThrow(cause);
});
