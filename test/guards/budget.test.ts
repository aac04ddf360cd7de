import { defineTool } from "toolferry/server";
import { expect, test } from "vitest";
import { codeOf, pass, repeat, scripted, startFaked } from "./start-guards.js";

async function startBudget(budget: object) {
  const read = scripted("read");
  const twice = defineTool({
    name: "twice",
    run: async (_, { conversation }) =>
      (await conversation.dispatchBatch([{ name: "read" }, { name: "read" }])).map(codeOf),
  });
  return { ...(await startFaked({ guards: { budget }, tools: [twice] }, [read.tool])), read };
}

test.each([1, 3, 7, 10])(
  "perSecond = %d allows that burst, and waiting as told is always enough",
  async (perSecond) => {
    const { call, read } = await startBudget({ perSecond });
    await repeat(perSecond, () => call("read"));
    const started = Date.now();
    for (let round = 0; round < 3 * perSecond; round++) {
      const { error } = await call("read");
      expect(error).toMatchObject({ code: "rate_limited", ran: "no", retryable: true });
      await pass(error.retryAfterMs);
      expect(codeOf(await call("read"))).toBe("ok");
    }
    expect(Date.now() - started).toBeCloseTo(3000, -1);
    expect(read.times).toHaveLength(4 * perSecond);
  },
);

test("a long rest saves up no more than one second's calls", async () => {
  const { call } = await startBudget({ perSecond: 2 });
  await call("read");
  await pass(10_000);
  expect((await repeat(3, () => call("read"))).map(codeOf)).toEqual(["ok", "ok", "rate_limited"]);
});

test("perTurn counts by turnId, across single calls and batches", async () => {
  const { call, batch } = await startBudget({ perTurn: 2 });
  await call("read", {}, { turnId: "1" });
  const outcomes = await batch(["read", "read"], { turnId: "1" });
  expect(outcomes).toMatchObject([{ ok: true }, { error: { code: "limit_reached", ran: "no", retryable: false } }]);
  expect(outcomes[1].text).toContain("perTurn = 2");
  expect(codeOf(await call("read", {}, { turnId: "2" }))).toBe("ok");
});

test("without a turnId each batch is a turn, whose first calls are the ones that run", async () => {
  const { batch } = await startBudget({ perTurn: 2 });
  for (const outcomes of await repeat(2, () => batch(["read", "read", "read"])))
    expect(outcomes.map(codeOf)).toEqual(["ok", "ok", "limit_reached"]);
});

test.each([{}, { turnId: "1" }])("a server tool's calls belong to the turn that called it: %j", async (options) => {
  const { call } = await startBudget({ perTurn: 2 });
  expect((await call("twice", {}, options)).output).toEqual(["ok", "limit_reached"]);
});

test("a sub-agent's turn is not its parent's turn of the same name", async () => {
  const { call, callOn, conversation } = await startBudget({ perTurn: 1 });
  await call("read", {}, { turnId: "1" });
  const child = callOn(conversation.child());
  expect((await repeat(2, () => child("read", {}, { turnId: "1" }))).map(codeOf)).toEqual(["ok", "limit_reached"]);
});

test("perConversation covers sub-agents, and lasts until forget()", async () => {
  const { call, callOn, conversation } = await startBudget({ perConversation: 2 });
  await call("read");
  await callOn(conversation.child())("read");
  await pass(3_600_000);
  expect((await call("read")).text).toMatch(/limit_reached.*perConversation = 2/);
  await conversation.forget();
  expect(codeOf(await call("read"))).toBe("ok");
});

test("replays and calls that are refused before the budget cost nothing", async () => {
  const { call, conversation } = await startBudget({ perSecond: 1, perConversation: 2 });
  await repeat(3, () => conversation.dispatch({ id: "1", name: "read" }, { turnId: "t" }));
  expect([await call("nothing"), await call("read")].map(codeOf)).toEqual(["unknown_tool", "rate_limited"]);
  await pass(1000);
  expect(codeOf(await call("read"))).toBe("ok");
});

test.each(["perSecond", "perTurn", "perConversation"])("%s is spent by one conversation alone", async (name) => {
  const { call, neighbour } = await startBudget({ [name]: 1 });
  const other = await neighbour();
  const outcomes = await repeat(2, () => call("read", {}, { turnId: "1" }));
  expect([...outcomes, await other("read", {}, { turnId: "1" })].map(({ ok }) => ok)).toEqual([true, false, true]);
});
