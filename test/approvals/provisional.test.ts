import { expect, test } from "vitest";
import { openSqlite } from "../store/stores.js";
import { denial, person, probe, SELF_DESCRIBING, startDevices } from "../support/approvals.js";

/** A tool whose calls give their own effect, and which counts how often it is prepared. */
async function start(options: object, listen: object = {}) {
  const started = await startDevices(options);
  let prepared = 0;
  const { tool, runs } = probe("shell", { ...SELF_DESCRIBING, prepare: (args) => ++prepared && args });
  await started.device("laptop", { tools: [tool], ...listen });
  return { ...started, runs, prepared: () => prepared };
}

test("a call that the policy allows is forwarded once, and hooks and the audit trail learn its own effect", async () => {
  const effects: string[] = [];
  const hooks = { afterCall: ({ effect }) => void effects.push(effect) };
  const { call, prepared, trail } = await start({ policy: { trust: "auto" }, hooks });
  for (const effect of ["read", "write"]) expect((await call("shell", { effect })).ok).toBe(true);
  expect([prepared(), effects, trail()]).toEqual([2, ["read", "write"], ["allow by trust", "allow by trust"]]);
});

test.each([
  ["plan", { effect: "write" }, "trust_mode"],
  ["ask", { effect: "write" }, "no_approver"],
  ["auto", { effect: "destructive" }, "no_approver"],
  ["auto", { effect: "read", caution: "It leaves the root." }, "no_approver"],
])("under %s, %o is handed back unrun, and decided by the server", async (trust, args, category) => {
  const { call, runs, trail } = await start({ policy: { trust } });
  expect(await call("shell", args)).toMatchObject(denial(category));
  expect(runs).toEqual([]);
  expect(trail().filter((decision) => decision.startsWith("allow"))).toEqual([]);
});

test.each([
  ["memory", () => undefined],
  ["SQLite", () => openSqlite()],
])("in %s, a turn's call that was handed back and not approved is tried anew, and then runs once", async (_, open) => {
  const { conversation, device, runs } = await start({ policy: { trust: "ask" }, store: open() });
  const turn = () => conversation.dispatch({ id: "1", name: "shell", args: { effect: "write" } }, { turnId: "t" });
  expect(await turn()).toMatchObject(denial("no_approver"));
  await device("phone", { approve: person(true).approve });
  expect([(await turn()).ok, (await turn()).ok, runs.length]).toEqual([true, true, 1]);
});

test("the client's own rules still ask about a call that the server allows", async () => {
  const someone = person(false);
  const { call, runs } = await start({ policy: { trust: "auto" } }, { trust: "ask", approve: someone.approve });
  expect(await call("shell", { effect: "write" })).toMatchObject(denial("refused"));
  expect(runs).toEqual([]);
});
