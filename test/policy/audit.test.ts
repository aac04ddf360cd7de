import { expect, test } from "vitest";
import { FOR_CONVERSATION, letExpire, person, probe, startDevices } from "../support/approvals.js";

test("a decision names its call, its tool and the rule that made it", async () => {
  const { conversation, device, decisions, call } = await startDevices({ aliases: { Edit: "edit" } });
  await device("laptop", { tools: [probe("edit").tool] });
  await call("edit");
  conversation.setPolicy({ allow: ["read", "edit"] });
  await call("edit");
  const child = conversation.child({ id: "kid", policy: { deny: [{ tool: "edit", id: "frozen" }] } });
  await child.dispatch({ id: "x", name: "Edit" }, { turnId: "t1" });

  const denied = { verdict: "deny", by: "rule", level: "child", rule: "frozen" };
  expect(decisions).toMatchObject([
    { conversationId: "c1", callId: "call_1", name: "edit", verdict: "allow", by: "default" },
    { callId: "call_2", verdict: "allow", by: "rule", level: "conversation", rule: "allow[1]" },
    { callId: "x", childId: "kid", turnId: "t1", name: "edit", ...denied },
  ]);
});

test("a request is followed by its answer, with the subject who gave it", async () => {
  const { call, device, decisions } = await startDevices({ policy: { trust: "ask" } });
  await device("laptop", { tools: [probe("edit").tool] });
  await call("edit");
  await device("phone", { approve: person({ decision: "deny", feedback: "Later." }, FOR_CONVERSATION).approve });
  for (let i = 0; i < 3; i++) await call("edit");

  const ask = { verdict: "ask", by: "trust", level: "server" };
  expect(decisions).toMatchObject([
    ...[ask, { verdict: "deny", by: "nobody" }],
    ...[ask, { verdict: "deny", by: "person", subject: "phone", reason: "Later." }],
    ...[ask, { verdict: "allow", by: "person", subject: "phone" }],
    { verdict: "allow", by: "grant" },
  ]);
});

test("answers on the host's own prompt are audited, and so is its silence", async () => {
  const { call, device, trail, server } = await startDevices({ policy: { trust: "ask" }, approvalTimeoutMs: 30_000 });
  const someone = person(true, false);
  await device("laptop", { tools: [probe("edit").tool], trust: "ask", approve: someone.approve });
  for (const answer of ["allow by person", "deny by person"]) {
    await call("edit");
    expect(trail()).toEqual(["ask by trust", answer]);
  }
  await letExpire(server, someone, 30_000, () => call("edit"));
  expect(trail()).toEqual(["ask by trust", "deny by nobody"]);
});

test.each([
  [undefined, ["allow by default", "deny by client"]],
  [{ trust: "ask" }, ["deny by client"]],
])("the host's own refusal is audited under the policy %j", async (policy, expected) => {
  const { call, device, trail } = await startDevices({ policy });
  await device("laptop", { tools: [probe("edit").tool], trust: "plan" });
  await call("edit");
  expect(trail()).toEqual(expected);
});

test("a handler of decisions that throws changes nothing", async () => {
  const { call, device, server } = await startDevices({ policy: { allow: ["edit"] } });
  await device("laptop", { tools: [probe("edit").tool] });
  server.on("decision", () => expect.fail("broken"));
  expect((await call("edit")).ok).toBe(true);
});
