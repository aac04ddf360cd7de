import { expect, test } from "vitest";
import { after, codeOf, pass, repeat, scripted, startFaked, throws } from "./start-guards.js";

const RECOMMENDED = { guards: "recommended" };
const busy = throws({ retryable: true });

test("with no guards, a failing call can be repeated without end", async () => {
  const { call } = await startFaked({}, [scripted("tool", busy).tool]);
  const texts = (await repeat(10, () => call("tool", {}))).map(({ text }) => text);
  expect(texts).toEqual(Array(10).fill("Error (tool_error): It broke."));
});

test("a retried call counts once towards a loop", async () => {
  const tool = scripted("tool", busy);
  const { call } = await startFaked(RECOMMENDED, [tool.tool]);
  const outcomes = await repeat(4, () => after(600, call("tool", {})));
  expect(outcomes.map(codeOf)).toEqual(["tool_error", "tool_error", "tool_error", "loop_detected"]);
  expect(outcomes[0]).toMatchObject({ attempts: 3, text: "Error (tool_error): It broke." });
  expect(tool.times).toHaveLength(9);
});

test("a retried call counts once towards the breaker, whose refusals and probes are not retried", async () => {
  const tool = scripted("tool", busy);
  const { call } = await startFaked(RECOMMENDED, [tool.tool]);
  await repeat(7, () => after(600, call("tool")));
  expect(tool.times).toHaveLength(21);
  expect(await call("tool")).toMatchObject({ attempts: 1, error: { code: "circuit_open" } });
  await pass(5000);
  expect(await call("tool")).toMatchObject({ attempts: 1, error: { code: "tool_error" } });
});

test("trying again at an open circuit is no loop, and a loop does not open the circuit", async () => {
  const tool = scripted("tool", throws());
  const { call } = await startFaked(RECOMMENDED, [tool.tool]);
  await repeat(20, () => call("tool", { same: 1 }));
  expect((await repeat(4, () => call("tool"))).map(codeOf)).toEqual(Array(4).fill("tool_error"));
  expect((await repeat(5, () => call("tool", { same: 2 }))).map(codeOf)).toEqual(Array(5).fill("circuit_open"));
  tool.does = () => "fine";
  await pass(5000);
  expect((await call("tool", { same: 2 })).text).toBe("fine");
});

test("a batch's write waits for the retries of the read before it", async () => {
  const read = scripted("read", () => (read.times.length < 3 ? busy() : "fine"));
  const write = scripted("write", () => read.times.length, { effect: "write" });
  const { batch } = await startFaked(RECOMMENDED, [read.tool, write.tool]);
  expect(await after(600, batch(["read", "write"]))).toMatchObject([
    { ok: true, attempts: 3 },
    { output: 3, attempts: 1 },
  ]);
});

test("a circuit that opens during a batch stops the rest of that tool's calls alone", async () => {
  const tools = [scripted("write", throws(), { effect: "write" }).tool, scripted("read").tool];
  const { conversation } = await startFaked(RECOMMENDED, tools);
  const writes = Array.from({ length: 9 }, (_, n) => ({ name: "write", args: { n } }));
  const outcomes = await conversation.dispatchBatch([...writes, { name: "read" }]);
  expect(outcomes.map(codeOf)).toEqual([...Array(7).fill("tool_error"), "circuit_open", "circuit_open", "ok"]);
});

test("retries cost no budget, and a call that a full turn kept out runs in a later one", async () => {
  const flaky = scripted("flaky", busy);
  const guards = { retry: true, breaker: true, loops: true, budget: { perTurn: 1 } };
  const { call } = await startFaked({ guards }, [flaky.tool, scripted("read").tool]);
  expect(await after(600, call("flaky", {}, { turnId: "1" }))).toMatchObject({ attempts: 3 });
  expect((await repeat(3, () => call("read", {}, { turnId: "1" }))).map(codeOf)).toEqual(
    Array(3).fill("limit_reached"),
  );
  expect((await call("read", {}, { turnId: "2" })).text).toBe("fine");
});
