import { expect, test } from "vitest";
import { denial, FOR_CONVERSATION, person, probe, SELF_DESCRIBING, startDevices } from "../support/approvals.js";

const edited = (args: object) => ({ decision: "allow", args });

test("when server and host both want approval, the host's one prompt answers for both", async () => {
  const { call, device } = await startDevices({ policy: { ask: [{ tool: "edit", reason: "Release week." }] } });
  const [laptop, phone] = [person(true), person()];
  await device("laptop", { tools: [probe("edit").tool], trust: "ask", approve: laptop.approve });
  await device("phone", { approve: phone.approve });
  expect((await call("edit")).ok).toBe(true);
  expect(laptop.asked).toMatchObject([{ reason: "Release week." }]);
  expect(phone.asked).toEqual([]);
});

test("by default no yes from elsewhere satisfies the host's own rules", async () => {
  const callback = person(FOR_CONVERSATION);
  const { call, device } = await startDevices({ policy: { trust: "ask" }, approve: callback.approve });
  const { tool, runs } = probe("edit");
  await device("laptop", { tools: [tool], trust: "ask", approve: person(false, false).approve });
  for (let i = 0; i < 2; i++) expect(await call("edit")).toMatchObject(denial("refused"));
  expect([callback.asked.length, runs.length]).toEqual([1, 0]);
});

test.each([
  [{ trust: "ask" }, "no_approver"],
  [{ trust: "plan", acceptRemoteApprovals: true }, "trust_mode"],
])("nobody else is asked about a call that a host with %j would refuse", async (listen, category) => {
  const { call, device } = await startDevices({ policy: { trust: "ask" } });
  const phone = person();
  await device("laptop", { tools: [probe("edit").tool], ...listen });
  await device("phone", { approve: phone.approve });
  expect(await call("edit")).toMatchObject(denial(category));
  expect(phone.asked).toEqual([]);
});

test("an edit on the host's prompt is judged by its own effect", async () => {
  const { call, device } = await startDevices({ policy: { trust: "plan" } });
  const { tool, runs } = probe("query", { ...SELF_DESCRIBING, effect: "read" });
  const { approve } = person(edited({ effect: "write" }), edited({ effect: "read" }));
  await device("laptop", { tools: [tool], trust: "ask", approve });
  expect(await call("query", { caution: "Slow." })).toMatchObject(denial("trust_mode"));
  expect((await call("query", { caution: "Slow." })).ok).toBe(true);
  expect(runs).toEqual([{ effect: "read" }]);
});

const PROD = { ask: [{ tool: "edit", paths: { path: "prod/**" } }] };

test.each([
  ["lacks the answer permission", { can: ["host"] }],
  ["is not the server's callback", {}],
])("a host that %s cannot edit its way past an ask rule", async (_, listen: any) => {
  const other = person(true, true);
  const { call, device } = await startDevices({ policy: PROD, approve: listen.can ? undefined : other.approve });
  const { tool, runs } = probe("edit");
  const { approve } = person(edited({ path: "prod/a" }), edited({ path: "prod/b" }), edited({ path: "b" }), true);
  await device("laptop", { tools: [tool], trust: "ask", approve, ...listen });
  await device("admin", { approve: other.approve });
  expect(await call("edit", { path: "a" })).toMatchObject(denial("no_approver"));
  expect(await call("edit", { path: "prod/a" })).toMatchObject(denial("no_approver"));
  await call("edit", { path: "a" });
  await call("edit", { path: "prod/c" });
  expect(runs).toEqual([{ path: "b" }, { path: "prod/c" }]);
  expect(other.asked.map(({ args }) => args.path)).toEqual(["prod/a", "prod/c"]);
});

test("a host that may answer for the server may also edit", async () => {
  const { call, device } = await startDevices({ policy: PROD });
  const { tool, runs } = probe("edit");
  await device("laptop", { tools: [tool], trust: "ask", approve: person(edited({ path: "prod/a" })).approve });
  await call("edit", { path: "a" });
  expect(runs).toEqual([{ path: "prod/a" }]);
});

test("one prompt answers for both about an interactive tool too", async () => {
  const { call, device } = await startDevices({ policy: { trust: "ask" } });
  const laptop = person(true);
  await device("laptop", { tools: [probe("sign", { interactive: true }).tool], trust: "ask", approve: laptop.approve });
  expect(await call("sign")).toMatchObject({ ok: true, output: "done" });
  expect(laptop.asked).toHaveLength(1);
});

test("a host that leaves while it asks has not run the call", async () => {
  const { call, device } = await startDevices({ policy: { trust: "ask" } });
  const someone = person();
  const laptop = await device("laptop", { tools: [probe("edit").tool], trust: "ask", approve: someone.approve });
  const outcome = call("edit");
  await someone.next();
  await laptop.close();
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "no" });
});

test("a caution that is given as true, without its text, is asked about too", async () => {
  const { call, device } = await startDevices();
  await device("laptop", { tools: [probe("edit", SELF_DESCRIBING).tool], trust: "auto", approve: () => false });
  expect([await call("edit", {}), await call("edit", { caution: true })]).toMatchObject([
    { ok: true },
    denial("refused"),
  ]);
});
