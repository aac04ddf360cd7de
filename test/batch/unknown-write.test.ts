import { expect, test } from "vitest";
import { brief, startStage, step } from "./stage.js";

/** The `stuck` tools time out, and the `quick` ones answer at once. */
const traits = {
  stuck: { timeoutMs: 100, paths: ["path"] },
  stuck_read: { timeoutMs: 100, effect: "read" },
  stuck_query: { timeoutMs: 100, effect: "read", prepare: () => ({ effect: "write" }) },
  quick: { run: () => "done" },
  quick_read: { run: () => "done", effect: "read" },
  throws: { run: () => Promise.reject(new Error("No.")) },
  command: { run: () => "done", sometimesReads: true, prepare: ({ path }) => ({ effect: path }) },
};

test("after a write that may still be running, later writes are cancelled and reads go on", async () => {
  const { conversation } = await startStage({ traits });
  const outcomes = await conversation.dispatchBatch([step("a", "stuck"), step("b", "quick"), step("c", "quick_read")]);
  expect(brief(outcomes)).toEqual(["timeout/maybe", "cancelled/no", "ok"]);
  expect(outcomes[1].error.category).toBe("earlier_write_unknown");
});

test.each([
  ["stuck_read", "timeout/maybe", "ok"],
  ["throws", "tool_error/yes", "ok"],
  ["stuck_query", "timeout/maybe", "cancelled/no"],
])("after %s ends %s, a write is %s, also when the turn is repeated", async (name, first, second) => {
  const { conversation } = await startStage({ traits });
  const calls = [step("a", name), step("b", "quick")];
  expect(brief(await conversation.dispatchBatch(calls))).toEqual([first, second]);
  await conversation.dispatchBatch(calls.slice(0, 1), { turnId: "t" });
  expect(brief(await conversation.dispatchBatch(calls, { turnId: "t" }))).toEqual([first, second]);
});

test.each([
  ["stuck_read", "ok"],
  ["stuck", "cancelled/no"],
])("after a forwarded %s ends unknown, a write is %s", async (name, second) => {
  const { conversation } = await startStage({ traits });
  await conversation.forward(step("a", name));
  const outcomes = await conversation.dispatchBatch([step("a", name), step("b", "quick")]);
  expect(brief(outcomes)).toEqual(["timeout/maybe", second]);
});

test("a command that is found only to read still runs", async () => {
  const { conversation } = await startStage({ traits });
  const calls = [step("a", "stuck"), step("b", "command", "read"), step("c", "command", "write")];
  conversation.setPolicy({ trust: "auto" });
  expect(brief(await conversation.dispatchBatch(calls))).toEqual(["timeout/maybe", "ok", "cancelled/no"]);
});

test("a write that is approved after an earlier one ended unknown does not run", async () => {
  const { conversation, asked, started, running } = await startStage();
  const stop = new AbortController();
  const batch = conversation.batch();
  const first = batch.add(step("a", "put", "x"), { signal: stop.signal });
  batch.add(step("b", "risky", "y"));
  const [answer] = await Promise.all([asked("b"), started("a")]);
  stop.abort();
  await first;
  answer(true);
  expect(brief(await batch.end())).toEqual(["cancelled/maybe", "cancelled/no"]);
  expect(await running()).not.toContain("b");
});

test("a hook that covers an unknown write with a success does not let later writes start", async () => {
  const cover = async (_, next) => ({ ...(await next()), ok: true, error: undefined });
  const hooks = { aroundCall: (call, next) => (call.name === "stuck" ? cover(call, next) : next()) };
  const { conversation } = await startStage({ traits, server: { hooks } });
  const outcomes = await conversation.dispatchBatch([step("a", "stuck"), step("b", "quick")]);
  expect(brief(outcomes)).toEqual(["ok", "cancelled/no"]);
});
