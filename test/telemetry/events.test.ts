import { expect, test } from "vitest";
import { after, pass, repeat, scripted, startFaked, takes, throws } from "../guards/start-guards.js";
import { collect } from "../support/held-tool.js";

const slowly = (ms: number) => () => takes(ms)().then(() => true);
const secretive = () => scripted("tool", ({ fail }) => (fail ? Promise.reject(new Error("SECRET")) : "SECRET")).tool;

test("a call's states and its end are told, with who ran it", async () => {
  const { server, call } = await startFaked({}, [scripted("tool", takes(70)).tool], { name: "laptop" });
  const [states, finished] = [collect(server, "callState"), collect(server, "callFinished")];
  const startedAt = Date.now();
  await after(70, call("tool", {}, { turnId: "t" }));
  const identity = { conversationId: "test", turnId: "t", callId: "call_1", name: "tool" };
  const executor = { name: "laptop" };
  expect(states).toMatchObject([
    { ...identity, state: "pending" },
    { ...identity, state: "running", executor },
  ]);
  expect(finished).toMatchObject([
    { ...identity, executor, startedAt, ok: true, attempts: 1, runningMs: 70, waitingMs: 0 },
  ]);
});

test.each([
  ["the server", { policy: { ask: ["tool"] }, approve: slowly(5000) }, {}],
  ["the client", {}, { trust: "ask", approve: slowly(5000) }],
])("an approval on %s is waiting, not running", async (_, options, listen) => {
  const { server, call } = await startFaked(options, [scripted("tool", takes(70), { effect: "write" }).tool], listen);
  const [states, finished] = [collect(server, "callState"), collect(server, "callFinished")];
  await after(5070, call("tool"));
  expect(states.slice(-2).map(({ state }) => state)).toEqual(["waiting", "running"]);
  expect(finished).toMatchObject([{ waitingMs: 5000, runningMs: 70, approvedBy: {} }]);
});

test("a turn in a batch and the wait to retry are waiting too", async () => {
  const flaky = scripted("flaky", () => takes(10)().then(throws({ retryAfterMs: 100 })));
  const tools = [flaky.tool, scripted("write", takes(70), { effect: "write" }).tool];
  const { server, batch } = await startFaked({ guards: { retry: true } }, tools);
  const finished = collect(server, "callFinished");
  await after(300, batch(["flaky", "write"]));
  expect(finished).toMatchObject([
    { attempts: 3, runningMs: 30, waitingMs: 200, error: { code: "tool_error", ran: "yes" } },
    { attempts: 1, runningMs: 70, waitingMs: 230 },
  ]);
});

test("calls that are refused end in one event each, in their own conversation", async () => {
  const { conversation, call, neighbour } = await startFaked({}, [scripted("tool").tool]);
  const finished = collect(conversation, "callFinished");
  await call("nothing");
  await call("tool", {}, { signal: AbortSignal.abort() });
  await (await neighbour())("tool");
  expect(finished.map(({ error }) => error.code)).toEqual(["unknown_tool", "cancelled"]);
});

test.each([false, true])("with includeContent %s, arguments, results and messages follow suit", async (shown) => {
  const { server, conversation, call } = await startFaked({ telemetry: { history: 5, includeContent: shown } }, [
    secretive(),
  ]);
  const [states, finished] = [collect(server, "callState"), collect(server, "callFinished")];
  await call("tool", { password: "PRIVATE" });
  await call("tool", { password: "PRIVATE", fail: true });
  const has = (word: string) => (event: unknown) => JSON.stringify(event).includes(word);
  const ended = [...finished, ...conversation.history()];
  expect([...states, ...ended].map(has("PRIVATE"))).toEqual(Array(8).fill(shown));
  expect(ended.map(has("SECRET"))).toEqual(Array(4).fill(shown));
});

test("a handler that changes an event changes neither the call nor the history", async () => {
  const tool = scripted("tool", (args) => args).tool;
  const { server, conversation, call } = await startFaked({ telemetry: { history: 1, includeContent: true } }, [tool]);
  server.on("callState", ({ args }: any) => args.n++);
  server.on("callFinished", ({ outcome }: any) => outcome.output.n++);
  expect((await call("tool", { n: 1 })).output).toEqual({ n: 1 });
  conversation.history()[0].name = "changed";
  expect(conversation.history()).toMatchObject([{ name: "tool", outcome: { output: { n: 1 } } }]);
});

test("a hook's outcome that is not plain data is still delivered", async () => {
  const hooks = { aroundCall: () => ({ ok: true, text: "", content: [], output: new Map() }) };
  const { conversation, call } = await startFaked({ hooks, telemetry: { history: 1, includeContent: true } });
  expect((await call("tool")).output).toEqual(new Map());
  expect(conversation.history()).toMatchObject([{ ok: true, outcome: undefined }]);
});

test("no history is kept unless asked for", async () => {
  const { conversation, call } = await startFaked({}, [secretive()]);
  await call("tool");
  expect(conversation.history()).toEqual([]);
});

test("the history holds each conversation's latest calls, oldest first", async () => {
  const { conversation, call, neighbour } = await startFaked({ telemetry: { history: 3 } }, [secretive()]);
  await repeat(5, () => call("tool"));
  const other = await neighbour();
  await repeat(5, () => other("tool"));
  expect(conversation.history().map(({ callId }) => callId)).toEqual(["call_3", "call_4", "call_5"]);
});

test("the history is bounded in bytes too", async () => {
  const tool = scripted("tool", ({ mib }) => new Uint8Array(mib * 2 ** 20)).tool;
  const { conversation, call } = await startFaked({ tools: [tool], telemetry: { history: 99, includeContent: true } });
  await repeat(7, () => call("tool", { mib: 3 }));
  await call("tool", { mib: 5 });
  expect(conversation.history().map(({ outcome }) => outcome !== undefined)).toEqual([...Array(5).fill(true), false]);
});

test.each([
  ["forget()", ({ conversation }: any) => conversation.forget()],
  ["a day without calls", () => pass(24 * 3_600_000)],
  ["close()", ({ close }: any) => close()],
])("the history ends with %s", async (_, end) => {
  const pair = await startFaked({ telemetry: { history: 3 }, heartbeatMs: 3_600_000 }, [secretive()]);
  await pair.call("tool");
  await end(pair);
  expect(pair.conversation.history()).toEqual([]);
});
