import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, renameSync } from "node:fs";
import { hostname } from "node:os";
import { createToolServer } from "toolferry/server";
import { expect, onTestFinished, test } from "vitest";
import { defaultName, stateName, statesFolder } from "../../cli/host/identity.js";
import { until } from "../support/pair.js";
import { SECRET } from "../support/serve.js";
import { startCli } from "./start-cli.js";
import { startSite } from "./start-device-host.js";

const STATES = ".local/state/toolferry/hosts";

test("it waits for the server, stands by under its machine and folder, and outlives a dismissal", async () => {
  const { server: first, port, host, root } = await startSite();
  await first.close();
  const { see, child, ended } = await host();
  await see("Still trying.");
  const server = createToolServer({ secret: SECRET });
  onTestFinished(() => server.close());
  await server.listen({ port });
  const info = { machine: hostname(), root: realpathSync(root()), system: process.platform };
  const name = `${hostname().split(".")[0]}:${info.root}`;
  await see(`Standing by for ada as ${name}.`);
  expect(await server.devices("ada")).toMatchObject([{ name, connected: true, info }]);

  for (const id of ["c1", "c2"]) {
    const conversation = server.conversation(id);
    await conversation.invite({ subject: "ada", device: name });
    expect((await conversation.dispatch({ id: "a", name: "read", args: { path: "a.txt" } })).text).toContain("hello");
    await see(`[${id}] read a.txt`);
    await conversation.dismiss({ subject: "ada" });
    await see(`Left conversation ${id}.`);
  }
  child.kill();
  const { code, stdout, stderr } = await ended;
  expect([code, stderr, stdout.match(/Joined conversation \w+/g)?.length]).toEqual([0, "", 2]);
});

test("a second host cannot take the state, and without one it takes the name", async () => {
  const { host, home } = await startSite();
  const first = await host();
  await first.see(`State: ${realpathSync(home())}/${STATES}/toolferry-cli-`);
  const inUse = expect.stringMatching(/in use by .*--no-state/);
  expect(await (await host()).ended).toMatchObject({ code: 1, stderr: inUse });
  await host(["--no-state"]);
  expect(await first.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("(replaced)") });
  expect(readdirSync(home(STATES))).toHaveLength(1);
});

test("what the model has read outlives a kill, and no host's state can be read", async () => {
  const { host, call, home } = await startSite({ resumeWindowMs: 0, waitForClientMs: 60_000 });
  mkdirSync(home(`${STATES}/other`), { recursive: true });
  const flags = ["--trust", "full", "--extra-root", home()];
  const first = await host(flags);
  await first.see("Standing by");
  await call("read", { path: "a.txt" });
  expect(await call("list", { path: home(`${STATES}/other`) })).toMatchObject({ ok: false });
  first.child.kill("SIGKILL");
  await first.ended;
  await (await host(flags)).see("Standing by");
  expect(await call("edit", { path: "a.txt", old_string: "hello", new_string: "bye" })).toMatchObject({ ok: true });
});

test("after a kill the next host settles the command that had begun, and runs the call that came meanwhile", async () => {
  const { host, call, root, server } = await startSite();
  const first = await host(["--trust", "full"]);
  await first.see("Standing by");
  const begun = call("bash", { command: "echo x >> runs; sleep 600" });
  await until(() => expect(readFileSync(root("runs"), "utf8")).toBe("x\n"));
  first.child.kill("SIGKILL");
  await until(() => expect(server.stats().connections).toBe(0));
  const meanwhile = call("read", { path: "runs" });
  await host(["--trust", "full"]);
  expect(await begun).toMatchObject({ error: { code: "unavailable", ran: "maybe" } });
  expect(await meanwhile).toMatchObject({ ok: true });
  expect(readFileSync(root("runs"), "utf8")).toBe("x\n");
});

test("with --conversation it has a state, and then a name, only if asked", async () => {
  const { host, issue, home, conversation } = await startSite();
  const env = { TOOLFERRY_TOKEN: await issue({ conversations: ["c1"] }) };
  await (await host(["--conversation", "c1"], env)).see("Connected to conversation c1. ");
  expect(readdirSync(home())).toEqual([]);
  expect(await conversation.listeners()).toMatchObject([{ name: undefined, info: { machine: hostname() } }]);
  await (await host(["--conversation", "c1", "--state=~/kept"], env)).see("Connected to conversation c1 as ");
  expect(existsSync(home("kept/reads.state"))).toBe(true);
});

const MANUAL = readFileSync(new URL("../../docs/guides/unattended.md", import.meta.url), "utf8");
const launchdArray = /<array>(.*)<\/array>/s.exec(MANUAL)[1];

test.each([
  ["systemd", /^ExecStart=(.*)/m.exec(MANUAL)[1].split(" ")],
  ["launchd", [...launchdArray.matchAll(/<string>(.*?)</g)].map(([, word]) => word)],
])("the manual's command line for %s works", async (_manager, [_env, _program, ...words]) => {
  const { url, home, homeEnv, saveToken } = await startSite();
  mkdirSync(home("site"));
  await saveToken();
  renameSync(home("token"), home(".toolferry-token"));
  const args = words.map((word) => word.replace("%h", home()).replace(/^wss:.*/, url));
  expect(args).toContain(url);
  const { see, child, ended } = startCli(args, { env: homeEnv });
  await see("Standing by for ada");
  child.kill();
  expect(await ended).toMatchObject({ code: 0, stderr: "" });
});

test("a state folder is for one server, subject and root, however the address is written", () => {
  const name = (url: string, subject = "ada", root = "/srv/my site") => stateName(new URL(url), subject, root);
  const usual = name("wss://a.example/ws");
  expect(usual).toBe("my-site-92a649020dd165c2");
  expect(name("https://user:key@A.example:443/ws/?key=1")).toBe(usual);
  const others = [
    name("wss://b.example/ws"),
    name("wss://a.example/ws", "bob"),
    name("wss://a.example/ws", "ada", "/my site"),
  ];
  expect(new Set([usual, ...others]).size).toBe(4);
});

test.each([
  ["linux", { XDG_STATE_HOME: "/var/ada" }, "/home/ada", "/var/ada/toolferry/hosts"],
  ["linux", { XDG_STATE_HOME: "state" }, "/home/ada", "/home/ada/.local/state/toolferry/hosts"],
  ["darwin", {}, "/Users/ada", "/Users/ada/Library/Application Support/toolferry/hosts"],
  ["win32", { LOCALAPPDATA: "D:\\Local" }, "C:\\Users\\ada", "D:\\Local\\toolferry\\hosts"],
] as const)("the usual place on %s with %j", (platform, env, home, folder) => {
  expect(statesFolder(platform, env, home)).toBe(folder);
});

test("the default name has no domain, and fits an id however deep the root", () => {
  expect(defaultName({ machine: "laptop.local", root: "/site" })).toBe("laptop:/site");
  const deep = ["a", "b"].map((last) => defaultName({ machine: "m", root: `${"/deep".repeat(200)}/${last}` }));
  expect(deep[0].length).toBeLessThanOrEqual(512);
  expect(deep[0]).not.toBe(deep[1]);
});
