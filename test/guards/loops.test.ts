import { defineTool } from "toolferry/server";
import { expect, test, vi } from "vitest";
import { after, codeOf, hangs, pass, repeat, scripted, startFaked, takes, throws } from "./start-guards.js";

const LOOPS = { guards: { loops: true } };
const STOPPED = ["ok", "ok", "ok", "loop_detected"];
const WRITE = { effect: "write" };

/** `read` has given the same result three times. */
async function startAtLimit(others: any[] = [], server: object = {}) {
  const read = scripted("read");
  const pair = await startFaked({ ...LOOPS, ...server }, [read.tool, ...others]);
  await repeat(3, () => pair.call("read", {}));
  return { ...pair, read };
}

test("the 2nd gets a note, the 3rd a firm one, and the 4th is not run", async () => {
  const read = scripted("read");
  const { call } = await startFaked(LOOPS, [read.tool]);
  const [first, second, third, ...rest] = await repeat(5, () => call("read", {}));
  expect(first.text).toBe("fine");
  expect(second.text).toMatch(/^fine\n\[Note: you have made this same call before/);
  expect(third).toMatchObject({ output: "fine", text: expect.stringMatching(/^fine\n\[Stop repeating this call/) });
  for (const { error } of rest) expect(error).toMatchObject({ code: "loop_detected", ran: "no", retryable: false });
  expect(read.times).toHaveLength(3);
});

test("key order, JSON text and aliases do not make a call different, but its arguments do", async () => {
  const { call } = await startFaked({ ...LOOPS, aliases: { Read: "read" } }, [scripted("read").tool]);
  await call("read", { a: 1, b: { c: 2, d: 3 } });
  await call("read", { b: { d: 3, c: 2 }, a: 1 });
  await call("Read", '{ "a": 1, "b": { "c": 2, "d": 3 } }');
  expect((await call("read", { a: 2, b: { c: 2, d: 3 } })).text).toBe("fine");
  expect(codeOf(await call("read", { a: 1, b: { c: 2, d: 3 } }))).toBe("loop_detected");
});

test.each([
  ["a write", scripted("tool", undefined, WRITE), "ok", 3],
  ["an error", scripted("tool", throws()), "tool_error", 3],
  ["a timeout", scripted("tool", hangs, { timeoutMs: 5 }), "timeout", 3],
  ["a handler's refusal", scripted("tool", throws({ code: "denied" })), "denied", 3],
  [
    "bad arguments",
    scripted("tool", undefined, { input: { type: "object", required: ["a"] } }),
    "invalid_arguments",
    0,
  ],
  ["an unknown tool", scripted("other"), "unknown_tool", 0],
])("%s is counted too", async (_, { tool, times }, code, runs) => {
  const { call } = await startFaked(LOOPS, [tool]);
  expect((await repeat(4, () => after(5, call("tool", {})))).map(codeOf)).toEqual([code, code, code, "loop_detected"]);
  expect(times).toHaveLength(runs);
});

test("a person who has refused three times is not asked a fourth", async () => {
  const approve = vi.fn(() => false);
  const { call } = await startFaked({ ...LOOPS, policy: { ask: ["tool"] }, approve }, [scripted("tool").tool]);
  expect(codeOf((await repeat(4, () => call("tool", {})))[3])).toBe("loop_detected");
  expect(approve).toHaveBeenCalledTimes(3);
});

test("a call that a check kept refusing runs once the check lets it", async () => {
  const { call, conversation } = await startFaked(LOOPS, [
    scripted("read").tool,
    scripted("write", undefined, WRITE).tool,
  ]);
  conversation.setOffer(["write"]);
  conversation.setPolicy({ trust: "plan" });
  for (const name of ["read", "write"])
    expect(codeOf((await repeat(4, () => call(name, {})))[3])).toBe("loop_detected");
  conversation.setOffer(undefined);
  conversation.setPolicy(undefined);
  expect([await call("read", {}), await call("write", {})]).toMatchObject([{ text: "fine" }, { text: "fine" }]);
});

test("an absent client is no loop", async () => {
  const { server, callOn } = await startFaked(LOOPS);
  const call = callOn(server.conversation("empty"));
  expect((await repeat(5, () => call("read", {}))).map(codeOf)).toEqual(Array(5).fill("no_listener"));
});

test("a different result starts the count again", async () => {
  const read = scripted("read", () => (read.times.length < 3 ? "old" : "new"));
  const { call } = await startFaked(LOOPS, [read.tool]);
  expect((await repeat(6, () => call("read", {}))).map(codeOf)).toEqual(["ok", "ok", ...STOPPED]);
});

test.each([
  ["a successful write", undefined, WRITE, "ok"],
  ["a successful write by a poller", undefined, { ...WRITE, poller: true }, "ok"],
  ["a person's answer", undefined, { interactive: true }, "ok"],
  ["a failed write", throws(), WRITE, "loop_detected"],
  ["another read", undefined, {}, "loop_detected"],
])("the 4th, after %s", async (_, does, traits, code) => {
  const { call } = await startAtLimit([scripted("other", does, traits).tool]);
  await call("other");
  expect(codeOf(await call("read", {}))).toBe(code);
});

test("a server tool's own calls are not counted, and its writes reset every count but its own", async () => {
  const macro = defineTool({
    name: "macro",
    effect: "read",
    run: async (_, { conversation }) =>
      (await repeat(5, () => conversation.dispatch({ id: "1", name: "write" })))[4].text,
  });
  const { call } = await startAtLimit([scripted("write", undefined, WRITE).tool], { tools: [macro] });
  const outcomes = await repeat(4, () => call("macro", {}));
  expect(outcomes.map(codeOf)).toEqual(STOPPED);
  expect([outcomes[0].text, (await call("read", {})).text]).toEqual(["fine", "fine"]);
});

test("a poller is left alone", async () => {
  const { call } = await startFaked(LOOPS, [scripted("poll", undefined, { poller: true }).tool]);
  expect((await repeat(6, () => call("poll", {}))).map(({ text }) => text)).toEqual(Array(6).fill("fine"));
});

test("other conversations, sub-agents and listeners have counts of their own", async () => {
  const { call, callOn, conversation, neighbour, addClient, read } = await startAtLimit();
  await addClient({ tools: [read.tool], listen: { name: "desktop" } });
  expect((await (await neighbour())("read", {})).text).toBe("fine");
  expect((await callOn(conversation.child())("read", {})).text).toBe("fine");
  expect((await call("read", {}, { listener: "desktop" })).text).toBe("fine");
  expect(codeOf(await call("read", {}))).toBe("loop_detected");
});

test("another conversation's write resets nothing here", async () => {
  const { call, neighbour } = await startAtLimit([scripted("write", undefined, WRITE).tool]);
  await (await neighbour())("write");
  expect(codeOf(await call("read", {}))).toBe("loop_detected");
});

test("a count lapses 30 minutes after the call last ran", async () => {
  const { call } = await startAtLimit();
  await pass(30 * 60_000 - 1);
  expect(codeOf(await call("read", {}))).toBe("loop_detected");
  await pass(1);
  expect((await call("read", {})).text).toBe("fine");
});

test.each(["forget", "resetTaint"])("%s() drops the counts, as the model no longer has the results", async (method) => {
  const { call, conversation } = await startAtLimit();
  await (conversation as any)[method]();
  expect((await call("read", {})).text).toBe("fine");
});

test("a turn that is dispatched again is not a repeat", async () => {
  const { conversation } = await startFaked(LOOPS, [scripted("read").tool]);
  const outcomes = await repeat(5, () => conversation.dispatch({ id: "1", name: "read" }, { turnId: "t" }));
  expect(outcomes.map(({ text }) => text)).toEqual(Array(5).fill("fine"));
});

test("with reuseReads a read gets its result once more, and a write does not", async () => {
  const [read, write] = [scripted("read", () => ({ n: 1 })), scripted("write", undefined, WRITE)];
  const { call } = await startFaked({ guards: { loops: { reuseReads: true } } }, [read.tool, write.tool]);
  const [, , third] = await repeat(3, () => call("read", {}));
  third.output.n = 2;
  const reused = await call("read", {});
  expect(reused).toMatchObject({ ok: true, reused: true, callId: "call_4", output: { n: 1 } });
  expect(reused.text).toMatch(/^\{"n":1\}\n\[Reused: [^\]]*\]$/);
  expect(codeOf(await call("read", {}))).toBe("loop_detected");
  expect(read.times).toHaveLength(3);
  expect((await repeat(4, () => call("write", {}))).map(codeOf)).toEqual(STOPPED);
});

test("in a batch, three of the same read overlap and the rest are not run", async () => {
  const read = scripted("read", takes(100));
  const { batch } = await startFaked(LOOPS, [read.tool]);
  const outcomes = await after(100, batch(Array(30).fill("read")));
  expect(outcomes.map(codeOf)).toEqual([...STOPPED, ...Array(26).fill("loop_detected")]);
  expect(read.times).toHaveLength(3);
});

test("in a batch, a write resets the count for the calls after it, and changing results all run", async () => {
  let rolls = 0;
  const tools = [scripted("read"), scripted("write", undefined, WRITE), scripted("dice", () => ++rolls)];
  const { batch } = await startFaked(
    LOOPS,
    tools.map(({ tool }) => tool),
  );
  const outcomes = await batch(["read", "read", "read", "read", "write", "read", ...Array(12).fill("dice")]);
  expect(outcomes.map(codeOf)).toEqual([...STOPPED, ...Array(14).fill("ok")]);
});

test("a batch of twins that need approval does not stall for want of a slot", async () => {
  const server = { ...LOOPS, policy: { ask: ["read"] }, approve: () => takes(10)().then(() => true) };
  const { batch } = await startFaked(server, [scripted("read").tool]);
  const outcomes = await after(100, batch(Array(4).fill("read"), { concurrency: 1 }));
  expect(outcomes.map(codeOf)).toEqual(STOPPED);
});

test("cancelling a batch ends the twins that wait", async () => {
  const { batch, conversation } = await startFaked(LOOPS, [scripted("read", hangs).tool]);
  const pending = batch(Array(5).fill("read"));
  await pass(1);
  await conversation.cancel();
  expect((await pending).map(({ error }) => error.ran)).toEqual(["maybe", "maybe", "maybe", "no", "no"]);
});
