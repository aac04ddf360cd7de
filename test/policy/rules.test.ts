import { createToolServer } from "toolferry/server";
import { expect, test } from "vitest";
import { denial, person, probe, SELF_DESCRIBING } from "../support/approvals.js";
import { startPair } from "../support/pair.js";

const names = async (conversation) => (await conversation.tools()).map((tool) => tool.name);

function start(server: object = {}, listen: object = {}) {
  const tools = [probe("read", { effect: "read" }), probe("edit"), probe("git_push"), probe("shell", SELF_DESCRIBING)];
  return startPair({ tools: tools.map((each) => each.tool), server, listen });
}

test("a denial gives the rule's reason, and a tool that is always denied is not advertised", async () => {
  const deny = [
    { tool: "git_*", reason: "Open a pull request." },
    { tool: "edit", when: (args) => args.force === true },
  ];
  const { call, conversation } = await start({ policy: { deny } });
  expect(await names(conversation)).toEqual(["edit", "read", "shell"]);
  expect(await call("git_push")).toMatchObject(denial("rule", "Open a pull request."));
  expect(await call("edit", { force: true })).toMatchObject(denial("rule"));
  expect(await call("edit")).toMatchObject({ ok: true });
});

test("plan mode does not advertise the tools that always write", async () => {
  const { call, conversation } = await start({ policy: { trust: "plan" } });
  expect(await names(conversation)).toEqual(["read", "shell"]);
  expect(await call("edit")).toMatchObject(denial("trust_mode", "plan mode"));
});

test.each([
  ["Edit", "edit"],
  ["edit", "Edit"],
  ["str_replace", "Edit"],
])("a deny rule that names %s stops a call of %s", async (rule, called) => {
  const { call } = await start({ aliases: { Edit: "edit", str_replace: "Edit" }, policy: { deny: [rule] } });
  expect(await call(called)).toMatchObject(denial("rule"));
});

test.each([
  ["throws", (args) => args.missing.length > 0],
  ["gives no boolean", () => "yes"],
  ["gives a promise", async () => true],
  ["rejects", () => Promise.reject(new Error("no"))],
])("a predicate that %s lets nothing pass", async (_, when) => {
  const { call, server } = await start();
  for (const [list, category] of Object.entries({ allow: "rule", deny: "rule", ask: "no_approver" })) {
    server.setPolicy({ [list]: [{ tool: "edit", when }] });
    expect(await call("edit")).toMatchObject(denial(category));
  }
});

test("all that a rule states must hold, and it judges the arguments that a hook gave", async () => {
  const { call } = await start({
    policy: { allow: [{ tool: "edit", paths: { path: "src/**" }, when: (args) => args.size < 10 }] },
    hooks: { beforeCall: ({ args }) => (args.moveTo ? { args: { path: args.moveTo, size: 1 } } : undefined) },
  });
  expect((await call("edit", { path: "src/a", size: 1 })).ok).toBe(true);
  expect(await call("edit", { path: "src/a", size: 10 })).toMatchObject(denial("rule"));
  expect(await call("edit", { path: "a", size: 1 })).toMatchObject(denial("rule"));
  expect(await call("edit", { path: "src/a", size: 1, moveTo: "a" })).toMatchObject(denial("rule"));
});

test("a policy is read at each call, and one that fails lets nothing run", async () => {
  let policy: any;
  const { call } = await start({ policy: (id) => (id === "c1" ? policy() : undefined) });
  policy = () => undefined;
  expect((await call("edit")).ok).toBe(true);
  policy = () => ({ deny: ["edit"] });
  expect(await call("edit")).toMatchObject(denial("rule"));
  for (policy of [() => expect.fail("broken"), () => ({ denny: ["edit"] }), async () => ({}), () => null]) {
    expect((await call("edit")).error).toMatchObject({ code: "unavailable", ran: "no" });
  }
});

test("a conversation or child can only tighten what is above it", async () => {
  const someone = person(false);
  const { conversation, server } = await start(
    { policy: { deny: ["git_push"], ask: ["edit"] } },
    { approve: someone.approve },
  );
  conversation.setPolicy({ trust: "full", allow: ["*"] });
  const child = conversation.child({ policy: { allow: ["*"], deny: ["read"] } });
  const grandchild = child.child({ policy: { allow: ["*"] } });
  expect(await grandchild.dispatch({ id: "1", name: "git_push" })).toMatchObject(denial("rule"));
  expect(await grandchild.dispatch({ id: "1", name: "edit" })).toMatchObject(denial("refused"));
  expect(await grandchild.dispatch({ id: "1", name: "read" })).toMatchObject(denial("rule"));
  expect((await conversation.dispatch({ id: "1", name: "read" })).ok).toBe(true);

  server.conversation("c1").setPolicy({ trust: "plan" });
  expect(await names(grandchild)).toEqual(["shell"]);
});

test("two allow-lists with nothing in common allow nothing", async () => {
  const { conversation, call } = await start({ policy: { allow: ["read"] } });
  conversation.setPolicy({ allow: ["edit"] });
  expect(await names(conversation)).toEqual([]);
  for (const name of ["read", "edit"]) expect(await call(name)).toMatchObject(denial("rule"));
});

test("the server overrules a client's claim that a tool or a call only reads", async () => {
  const overrule = { read: { effect: "destructive" }, shell: { effect: "write" }, edit: { effect: "read" } };
  const someone = person(false, false, false);
  const { call, conversation, server } = await start(
    { policy: { trust: "ask", overrule } },
    { approve: someone.approve },
  );
  for (const name of ["read", "shell", "edit"]) await call(name, { effect: "read" });
  expect(someone.asked.map((request) => request.effect)).toEqual(["destructive", "write", "write"]);

  server.setPolicy({ trust: "plan", overrule } as any);
  expect(await names(conversation)).toEqual([]);
});

test.each([
  [{ denny: [] }, 'Did you mean "deny"'],
  [{ trust: "yolo" }, "policy.trust must be one of"],
  [{ deny: "bash" }, "policy.deny must be a list"],
  [{ deny: ["bash(rm *)"] }, "policy.deny[0] must be a tool's name"],
  [{ deny: [{ tool: "edit", path: "a" }] }, 'Did you mean "paths"'],
  [{ deny: [{ tool: "edit", paths: "a" }] }, "paths must name arguments"],
  [{ deny: [{ tool: "read", paths: { path: "$PWD/secrets" } }] }, "takes no variables"],
  [{ allow: [{ tool: "edit", paths: { path: "!a" } }] }, 'none starting with "!"'],
  [{ overrule: { edit: { outbound: false } } }, "outbound must be true"],
  [{ taintOverride: true }, "must say why"],
])("the policy %j is refused", (policy: any, message) => {
  expect(() => createToolServer({ policy })).toThrow(message);
});
