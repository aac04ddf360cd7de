import { expect, test } from "vitest";
import { after, codeOf, hangs, pass, repeat, scripted, startFaked, takes, throws } from "./start-guards.js";

const BREAKER = { guards: { breaker: true } };

async function startOpen() {
  const broken = scripted("broken", throws());
  const pair = await startFaked(BREAKER, [broken.tool, scripted("sound").tool]);
  expect((await repeat(7, () => pair.call("broken"))).map(codeOf)).toEqual(Array(7).fill("tool_error"));
  return { ...pair, broken };
}

test("seven failures in a row open it for 5 s, and it says when to try again", async () => {
  const { call, broken } = await startOpen();
  const outcome = await call("broken");
  expect(outcome.error).toMatchObject({ code: "circuit_open", ran: "no", retryable: true, retryAfterMs: 5000 });
  expect(outcome.text).toContain("Try again in 5 s");
  await pass(4999);
  expect((await call("broken")).error).toMatchObject({ code: "circuit_open", retryAfterMs: 1 });
  expect(broken.times).toHaveLength(7);
});

test("each failed probe doubles the time, up to 120 s", async () => {
  const { call } = await startOpen();
  for (const seconds of [5, 10, 20, 40, 80, 120, 120]) {
    expect((await call("broken")).error.retryAfterMs).toBe(seconds * 1000);
    await pass(seconds * 1000);
    expect(codeOf(await call("broken"))).toBe("tool_error");
  }
});

test("one probe runs at a time, and its success starts the count afresh", async () => {
  const { call, broken } = await startOpen();
  await pass(5000);
  broken.does = takes(100);
  const probe = call("broken");
  expect(codeOf(await call("broken"))).toBe("circuit_open");
  expect(codeOf(await after(100, probe))).toBe("ok");
  broken.does = throws();
  const outcomes = await repeat(8, () => call("broken"));
  expect(outcomes.map(codeOf)).toEqual([...Array(7).fill("tool_error"), "circuit_open"]);
  expect(outcomes[7].error.retryAfterMs).toBe(5000);
});

test("a cancelled probe makes way for the next", async () => {
  const { call, broken, conversation } = await startOpen();
  await pass(5000);
  broken.does = hangs;
  const probe = call("broken");
  await pass(1);
  await conversation.cancel();
  broken.does = () => "fine";
  expect([await probe, await call("broken")].map(codeOf)).toEqual(["cancelled", "ok"]);
});

test("a success that began before it opened does not close it", async () => {
  const tool = scripted("tool", ({ slow }) => (slow ? takes(100)() : throws()()));
  const { call } = await startFaked(BREAKER, [tool.tool]);
  const slow = call("tool", { slow: true });
  await repeat(7, () => call("tool"));
  expect([await after(100, slow), await call("tool")].map(codeOf)).toEqual(["ok", "circuit_open"]);
});

test.each([
  ["timeouts", hangs, "circuit_open"],
  ["results that cannot be sent", () => new Map(), "circuit_open"],
  ["a plain error that says not found", () => Promise.reject(new Error("not found")), "circuit_open"],
  ["denials", throws({ code: "denied" }), "denied"],
  ["bad arguments", throws({ code: "invalid_arguments" }), "invalid_arguments"],
  ["not_found", throws({ category: "not_found" }), "tool_error"],
  ["cancellations", throws({ code: "cancelled" }), "cancelled"],
])("after seven %s", async (_, does, eighth) => {
  const { call } = await startFaked({ ...BREAKER, timeoutMs: 10 }, [scripted("tool", does).tool]);
  expect(codeOf((await repeat(8, () => after(10, call("tool"))))[7])).toBe(eighth);
});

test("a success resets the count, and a failure that does not count leaves it alone", async () => {
  const tool = scripted("tool", ({ fine, category }) => fine ?? throws({ category })());
  const { call } = await startFaked(BREAKER, [tool.tool]);
  await repeat(6, () => call("tool"));
  await call("tool", { fine: true });
  await repeat(6, () => call("tool"));
  await call("tool", { category: "not_found" });
  expect((await repeat(2, () => call("tool"))).map(codeOf)).toEqual(["tool_error", "circuit_open"]);
});

test("questions that nobody answers never open it", async () => {
  const { call } = await startFaked(BREAKER, [scripted("ask", hangs, { interactive: true, timeoutMs: 10 }).tool]);
  expect((await repeat(8, () => after(10, call("ask")))).map(codeOf)).toEqual(Array(8).fill("timeout"));
});

test("other tools, executors and conversations have circuits of their own", async () => {
  const { call, broken, addClient, neighbour } = await startOpen();
  await addClient({ tools: [broken.tool], listen: { name: "desktop" } });
  broken.does = () => "fine";
  expect(codeOf(await call("broken"))).toBe("circuit_open");
  const others = [call("sound"), call("broken", {}, { listener: "desktop" }), (await neighbour())("broken")];
  expect((await Promise.all(others)).map(codeOf)).toEqual(["ok", "ok", "ok"]);
});

test("a server tool's circuit belongs to one conversation too", async () => {
  const { call, neighbour } = await startFaked({ ...BREAKER, tools: [scripted("local", throws()).tool] });
  await repeat(7, () => call("local"));
  expect([await call("local"), await (await neighbour())("local")].map(codeOf)).toEqual(["circuit_open", "tool_error"]);
});

test("the tools of one source share a circuit", async () => {
  const tools = [
    scripted("a", throws(), { source: "wiki" }),
    scripted("b", throws(), { source: "wiki" }),
    scripted("c", undefined, { source: "wiki" }),
    scripted("d", undefined, { source: "mail" }),
  ];
  const { call } = await startFaked(
    BREAKER,
    tools.map(({ tool }) => tool),
  );
  for (const name of "abababa") await call(name);
  expect((await call("c")).text).toContain('The tools of "wiki" have failed repeatedly');
  expect(codeOf(await call("d"))).toBe("ok");
  await pass(5000);
  expect([await call("c"), await call("a"), await call("c")].map(codeOf)).toEqual(["ok", "tool_error", "ok"]);
});
