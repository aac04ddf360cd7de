import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { CODECS } from "../support/pair.js";
import { notRun, startTrust } from "./start-trust.js";

const ALWAYS = { decision: "allow", scope: "conversation" };
const REFUSED = notRun("denied", "refused");

test.each(CODECS)("a custom tool's request has its own effect, summary and preview (%s)", async (codec) => {
  const { answered, shown } = await startTrust({ codec });
  const args = { effect: "write", summary: "Send\n  mail", preview: "To: x", caution: "It is public." };
  expect(await answered("act", args, true)).toMatchObject({ ok: true });
  expect(shown[0].request).toEqual({
    ...{ conversationId: "c1", callId: "call_1", name: "act", args, effect: "write" },
    ...{ summary: "Send mail", preview: "To: x", reason: "It is public." },
    covers: '"act" with exactly these arguments',
  });
});

test("without a summary the arguments make one, in time that does not depend on their blanks", async () => {
  const { answered, shown } = await startTrust();
  await answered("write", { text: `${" ".repeat(1_000_000)}x` }, false);
  expect(shown[0].request.summary).toMatch(/^write \{"text":" +…$/);
  expect(shown[0].request.summary).toHaveLength(200);
});

test("allowing once asks again the next time", async () => {
  const { answered, runs } = await startTrust();
  expect(await answered("write", {}, { decision: "allow" })).toMatchObject({ ok: true });
  expect(await answered("write", {}, false)).toMatchObject(REFUSED);
  expect(runs).toHaveLength(1);
});

test("feedback reaches the model", async () => {
  const { answered } = await startTrust();
  const outcome = await answered("write", {}, { decision: "deny", feedback: "Use the staging one." });
  expect(outcome).toMatchObject({ ...REFUSED, text: expect.stringContaining("Use the staging one.") });
});

test("a grant covers writes of that tool and kind, and nothing else", async () => {
  const { answered, call } = await startTrust();
  const npm = { effect: "write", kind: "runs npm" };
  await answered("act", npm, ALWAYS);
  expect(await call("act", { ...npm, n: 2 })).toMatchObject({ ok: true });
  for (const other of [{ kind: "runs make" }, { effect: "destructive" }, { caution: "A dotfile." }]) {
    expect(await answered("act", { ...npm, ...other }, false)).toMatchObject(REFUSED);
  }
  expect(await answered("write", npm, false)).toMatchObject(REFUSED);
});

test("a grant for a destructive call covers only the same arguments, until the mode is set", async () => {
  const { answered, call, listener } = await startTrust();
  await answered("destructive", { a: 1, b: 2 }, ALWAYS);
  expect(await call("destructive", { b: 2, a: 1 })).toMatchObject({ ok: true });
  expect(await answered("destructive", { a: 1, b: 3 }, false)).toMatchObject(REFUSED);
  listener.setTrust("ask");
  expect(await answered("destructive", { a: 1, b: 2 }, false)).toMatchObject(REFUSED);
});

test("a grant stays in its conversation", async () => {
  const tools = [defineTool({ name: "save", run: () => "saved" })];
  const { answered, client, server } = await startTrust({ tools });
  await answered("save", {}, ALWAYS);
  await client.listen("c2", { tools, trust: "ask", approve: () => false });
  expect(await server.conversation("c2").dispatch({ id: "x", name: "save", args: {} })).toMatchObject(REFUSED);
});

test("edited arguments run in place of the model's, and are checked first", async () => {
  const { answered, runs } = await startTrust();
  expect(await answered("act", { n: 1 }, { decision: "allow", args: { n: 2 } })).toMatchObject({ ok: true });
  const invalid = await answered("act", { n: 1 }, { decision: "allow", args: { n: "two" } });
  expect(invalid).toMatchObject({ ...notRun("invalid_arguments"), text: expect.stringContaining("A person changed") });
  expect(runs).toEqual([{ name: "act", n: 2 }]);
});

test("arguments that a person edited away are not granted", async () => {
  const { answered, call, shown, listener, runs } = await startTrust();
  await answered("destructive", { path: "everything" }, { ...ALWAYS, args: { path: "one" } });
  const again = call("destructive", { path: "everything" });
  await expect.poll(() => shown.length + runs.length).toBe(3);
  await listener.close();
  expect(await again).toMatchObject(notRun("disconnected"));
});

test("changing the request changes nothing", async () => {
  const { call, next, runs } = await startTrust();
  const outcome = call("write", { n: 1 });
  const { request, answer } = await next();
  request.args.n = 2;
  answer(true);
  await outcome;
  expect(runs).toEqual([{ name: "write", n: 1 }]);
});

test("a malformed answer or a failed prompt is neither a yes nor a person's no", async () => {
  const { answered, runs } = await startTrust();
  const broken = Promise.reject(new Error("private detail"));
  broken.catch(() => {});
  const misspelt = [{ decision: "allow", arg: {} }, { decision: "allow", scope: "ever" }, { decision: "Allow" }];
  for (const answer of [undefined, "yes", 1, {}, ...misspelt, broken]) {
    const outcome = await answered("write", {}, answer);
    expect(outcome).toMatchObject(notRun("denied", "approver_failed"));
    expect(outcome.text).not.toContain("private detail");
  }
  expect(runs).toEqual([]);
});

test("an interactive tool that needs approval runs once it has it", async () => {
  const tools = [defineTool({ name: "pick", interactive: true, run: () => "picked" })];
  const { answered } = await startTrust({ tools, server: { approvalTimeoutMs: 20_000 } });
  expect(await answered("pick", {}, true)).toMatchObject({ ok: true, output: "picked" });
});
