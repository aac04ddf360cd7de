import { osTools } from "toolferry/os";
import { expect, test } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { denial, FOR_CONVERSATION, person, probe, startDevices } from "../support/approvals.js";

async function start(policy: object, listen: object = {}) {
  const devices = await startDevices({ policy });
  const post = probe("post", { outbound: true });
  const others = [
    probe("wiki", { effect: "read", sensitivity: "internal" }),
    probe("vault", { effect: "read", sensitivity: "private", input: { type: "object", additionalProperties: false } }),
    probe("leaky", { sensitivity: "private", run: () => Promise.reject(new Error("bad password hunter2")) }),
    probe("chat", { outbound: true, clearance: "internal" }),
  ];
  await devices.device("laptop", { tools: [post, ...others].map((each) => each.tool), ...listen });
  return { ...devices, posts: post.runs };
}

test("without taint: true nothing is tracked", async () => {
  const { call, conversation } = await start({});
  await call("vault");
  expect(await conversation.taint()).toBe("public");
  expect((await call("post")).ok).toBe(true);
});

test("taint is the highest so far, and stops the tools whose clearance is below it until it is reset", async () => {
  const { call, conversation, server } = await start({ taint: true });
  const after = async (name: string) => {
    await call(name);
    return [await conversation.taint(), (await call("post")).ok, (await call("chat")).ok];
  };
  expect(await after("chat")).toEqual(["public", true, true]);
  expect(await after("wiki")).toEqual(["internal", false, true]);
  expect(await after("vault")).toEqual(["private", false, false]);
  expect(await after("wiki")).toEqual(["private", false, false]);
  expect(await call("post")).toMatchObject(denial("no_approver", "has seen private data"));
  expect(await server.conversation("c2").taint()).toBe("public");
  await conversation.resetTaint();
  expect(await after("chat")).toEqual(["public", true, true]);
});

test("a failure taints if the tool ran", async () => {
  const { call, conversation } = await start({ taint: true });
  expect((await call("vault", { stray: 1 })).error.ran).toBe("no");
  expect(await conversation.taint()).toBe("public");
  await call("leaky");
  expect(await conversation.taint()).toBe("private");
});

test("children share it both ways, and can neither reset nor switch it off", async () => {
  const { conversation, call, posts } = await start({ taint: true });
  await conversation.child().dispatch({ id: "1", name: "wiki" });
  expect(await call("post")).toMatchObject(denial("no_approver"));
  const overrule = { post: { clearance: "private" as const } };
  const child = conversation.child({ policy: { taint: false, taintOverride: "trust me", allow: ["*"], overrule } });
  await expect(child.resetTaint()).rejects.toThrow("only the conversation itself");
  await child.forget();
  expect(await child.dispatch({ id: "1", name: "post" })).toMatchObject(denial("no_approver"));
  expect(posts).toEqual([]);
});

test("in a batch, an outbound call is judged after the reads before it", async () => {
  const { conversation } = await start({ taint: true, overrule: { wiki: { outbound: true } } });
  const outcomes = await conversation.dispatchBatch(["wiki", "vault", "wiki"].map((name) => ({ id: name, name })));
  expect(outcomes.map((outcome) => outcome.ok)).toEqual([true, true, false]);
});

test("an allow rule lets through what it names", async () => {
  const allow = [{ tool: "post", when: (args) => args.to === "team" }];
  const { call } = await start({ taint: true, allow, unmatched: "trust" });
  await call("vault");
  expect((await call("post", { to: "team" })).ok).toBe(true);
  expect(await call("post", { to: "world" })).toMatchObject(denial("no_approver"));
});

test("a person is told why, and a grant from before does not answer for more secret data", async () => {
  const someone = person(FOR_CONVERSATION, FOR_CONVERSATION, false);
  const { call, posts } = await start({ taint: true, trust: "ask" }, { approve: someone.approve });
  for (const name of ["post", "post", "wiki", "post", "post", "vault", "post"]) await call(name);
  const levels = someone.asked.map(({ reason }) => reason?.match(/seen (\w+) data/)[1]);
  expect(levels).toEqual([undefined, "internal", "private"]);
  expect(posts).toHaveLength(4);
});

test("an override runs the call unattended and is audited, but does not beat a deny rule", async () => {
  const { call, decisions } = await start({ taint: true, taintOverride: "nightly export", deny: ["chat"] });
  await call("vault");
  expect((await call("post")).ok).toBe(true);
  expect(decisions.at(-1)).toMatchObject({ name: "post", verdict: "allow", by: "override", reason: "nightly export" });
  expect(await call("chat")).toMatchObject(denial("rule"));
});

test("the server overrules a tool's sensitivity and clearance", async () => {
  const overrule = { wiki: { sensitivity: "private" }, post: { clearance: "private" } };
  const { call } = await start({ taint: true, overrule });
  await call("wiki");
  expect([(await call("post")).ok, (await call("chat")).ok]).toEqual([true, false]);
});

test.each([
  ["read", { path: "a.txt" }],
  ["bash", { command: "cat a.txt" }],
])("the output of %s is internal, and the shell is outbound", async (name, args) => {
  const { call, conversation, device } = await startDevices({ policy: { taint: true } });
  await device("laptop", { tools: osTools({ root: folderWith({ "a.txt": "plans" }) }), trust: "full" });
  expect((await call(name, args)).text).toContain("plans");
  expect(await conversation.taint()).toBe("internal");
  expect(await call("bash", { command: "echo hi" })).toMatchObject(denial("no_approver", "can send data out"));
});
