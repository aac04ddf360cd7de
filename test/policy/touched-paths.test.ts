import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { startPair } from "../support/pair.js";

const envelope = (...lines: string[]) => ({ patch: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });
const update = (path: string) => [`*** Update File: ${path}`, "-a", "+b"];
const gitMove = (verb: string, from: string, to: string) => ({
  patch: `diff --git a/${from} b/${to}\n${verb} from ${from}\n${verb} to ${to}\n`,
});

/** Each way to touch the file `api/.env`. */
const CALLS = {
  update: ["patch", envelope(...update("ok"), ...update("api/.env"))],
  unified: ["patch", { patch: '--- "a/api/\\056env"\n+++ "b/api/\\056env"\n@@ -1 +1 @@\n-a\n+b\n' }],
  create: ["patch", envelope("*** Add File: api/.env", "+b")],
  remove: ["patch", envelope("*** Delete File: api/.env")],
  renameFrom: ["patch", gitMove("rename", "api/.env", "ok")],
  renameTo: ["patch", envelope("*** Update File: ok", "*** Move to: api/.env")],
  copyFrom: ["patch", gitMove("copy", "api/.env", "ok")],
  moveFrom: ["move", { from: "api/.env", to: "ok" }],
  moveTo: ["move", { from: "ok", to: '"API\\.env"' }],
} as const;
const ALL = Object.keys(CALLS);

async function start(policy: object, { builtIn = true } = {}) {
  const tools = (["patch", "move"] as const).map((name) =>
    defineTool({ name, changesFiles: builtIn ? name : undefined, run: () => "ran" }),
  );
  const pair = await startPair({ tools, server: { policy } });
  const denied = async () => {
    const outcomes = await Promise.all(Object.values(CALLS).map(([name, args]) => pair.call(name, args)));
    return ALL.filter((_, index) => outcomes[index].error?.code === "denied");
  };
  return { ...pair, denied };
}

const WRITES = ALL.filter((name) => name !== "remove" && name !== "copyFrom");

test.each([
  [["edit", "write", "patch", "move"], ALL],
  ["*", ALL],
  ["write", WRITES],
  ["edit", WRITES],
  ["delete", ["remove", "renameFrom", "moveFrom"]],
  ["read", ["update", "unified", "renameFrom", "copyFrom", "moveFrom"]],
  ["grep", []],
])("a deny rule on %j catches the calls that do the same to its path, and no others", async (tool, caught) => {
  const { denied, call } = await start({ deny: [{ tool, paths: { path: "**/.env" } }] });
  expect(await denied()).toEqual(caught);
  expect(await call("patch", envelope(...update("ok"), "*** Delete File: api/other"))).toMatchObject({ ok: true });
  expect(await call("move", { from: "api/a", to: "api/b" })).toMatchObject({ ok: true });
});

test("a rule's `when` is given each file as the tool that it names would be", async () => {
  const byPath = await start({ deny: [{ tool: "write", when: ({ path }) => /\.env/.test(path) }] });
  expect(await byPath.denied()).toEqual(WRITES);
  const { call } = await start({ deny: [{ tool: "write", when: ({ content }) => content.includes("KEY") }] });
  expect((await call("patch", envelope("*** Add File: a", "+KEY"))).error?.code).toBe("denied");
  expect((await call("patch", envelope("*** Add File: a", "+fine"))).ok).toBe(true);
});

test("an ask rule on write asks about a patch", async () => {
  const { call } = await start({ ask: [{ tool: "write", paths: { path: "api/**" } }] });
  expect((await call(...CALLS.create)).error).toMatchObject({ category: "no_approver" });
});

test("what overrules edit holds for a patch and a move, unless it loosens", async () => {
  const { conversation } = await start({ overrule: { edit: { effect: "destructive", clearance: "private" } } });
  const held = (await conversation.tools()).filter(({ changesFiles }) => changesFiles);
  expect(held.map(({ effect, clearance }) => [effect, clearance])).toEqual(Array(2).fill(["destructive", undefined]));
});

test("an allow rule must name the tool, and cover every path", async () => {
  const paths = { path: "src/**" };
  const inside = envelope(...update("src/a"), "*** Add File: src/b");
  expect((await (await start({ allow: [{ tool: ["edit", "write"], paths }] })).call("patch", inside)).ok).toBe(false);
  const { call } = await start({ allow: [{ tool: ["patch", "move"], paths }] });
  expect((await call("patch", inside)).ok).toBe(true);
  expect((await call("patch", envelope("*** Update File: src/a", "*** Move to: a"))).ok).toBe(false);
  expect((await call("move", { from: "src/a", to: "src/b" })).ok).toBe(true);
  expect((await call("move", { from: "a", to: "src/b" })).ok).toBe(false);
  expect((await call("move", { from: "src/a", to: "b", path: "src/c" })).ok).toBe(false);
});

test("a folder cannot be moved out from under a rule", async () => {
  const { call } = await start({ deny: [{ tool: "read", paths: { path: "apps/*/keys/*.pem" } }] });
  for (const from of ["apps", "apps/web", "apps/web/keys"]) {
    expect((await call("move", { from, to: "x" })).error?.code).toBe("denied");
  }
  expect((await call("move", { from: "apps/web/src", to: "x" })).ok).toBe(true);
});

test("a patch that cannot be read passes no path rule, and the model is told why", async () => {
  const { call } = await start({ deny: [{ tool: "write", paths: { path: ".env" } }] });
  const { error } = await call("patch", { patch: "*** Begin Patch\n*** Add File: a\n+b" });
  expect(error).toMatchObject({ code: "denied", message: expect.stringContaining('no "*** End Patch"') });
});

test("a tool is not offered where rules on the other tools deny its every call", async () => {
  const offered = async (deny: string[]) =>
    (await (await start({ deny })).conversation.tools()).map(({ name }) => name);
  expect(await offered(["write", "edit", "delete"])).toEqual([]);
  expect(await offered(["delete"])).toEqual(["patch"]);
});

test("an application's own tools of those names are left alone", async () => {
  const { denied } = await start({ deny: ["read", "write", "edit", "delete"] }, { builtIn: false });
  expect(await denied()).toEqual([]);
});
