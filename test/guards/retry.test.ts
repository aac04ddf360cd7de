import { expect, test, vi } from "vitest";
import { after, hangs, pass, scripted, startFaked, throws } from "./start-guards.js";

const RETRY = { guards: { retry: true } };
const busy = throws({ retryable: true, category: "busy" });
const gaps = (times: number[]) => times.slice(1).map((time, index) => time - times[index]);

test("nothing is retried until the guard is on", async () => {
  const flaky = scripted("flaky", busy);
  const { call } = await startFaked({}, [flaky.tool]);
  expect(await call("flaky")).not.toHaveProperty("attempts");
  expect(flaky.times).toHaveLength(1);
});

test.each([
  [1, true, [200, 400]],
  [0, true, [100, 200]],
  [1, { retries: 6 }, [200, 400, 800, 1600, 3000, 3000]],
  [1, { retries: 0 }, []],
])("with chance at %d, %j waits %j", async (chance, retry, waits) => {
  const flaky = scripted("flaky", busy);
  const { call } = await startFaked({ guards: { retry } }, [flaky.tool]);
  vi.spyOn(Math, "random").mockReturnValue(chance);
  const outcome = await after(10_000, call("flaky"));
  expect(gaps(flaky.times)).toEqual(waits);
  expect(outcome).toMatchObject({ attempts: waits.length + 1, error: { code: "tool_error", category: "busy" } });
});

test("a success ends the retries", async () => {
  const flaky = scripted("flaky", () => (flaky.times.length < 2 ? busy() : "fine"));
  const { call } = await startFaked(RETRY, [flaky.tool]);
  expect(await after(1000, call("flaky"))).toMatchObject({ ok: true, text: "fine", attempts: 2 });
  expect(await call("flaky")).toMatchObject({ ok: true, attempts: 1 });
});

test.each([
  ["a read whose failure is not retryable", {}, throws(), 1],
  ["a read that only says so in words", {}, () => Promise.reject(new Error("timeout: 503, please retry")), 1],
  ["a read that is not idempotent", { idempotent: false }, busy, 1],
  ["a write that ran", { effect: "write" }, busy, 1],
  ["a write that may have run", { effect: "write", timeoutMs: 50 }, hangs, 1],
  ["a question that lapsed", { interactive: true, timeoutMs: 50 }, hangs, 1],
  ["an idempotent write", { effect: "write", idempotent: true }, busy, 3],
  ["a write that did not run", { effect: "write" }, throws({ code: "limit_reached", retryable: true }), 3],
  ["a read that timed out", { timeoutMs: 50 }, hangs, 3],
])("attempts for %s", async (_, traits, does, attempts) => {
  const tool = scripted("tool", does, traits);
  const { call } = await startFaked(RETRY, [tool.tool]);
  expect(await after(5000, call("tool"))).toMatchObject({ ok: false, attempts });
  expect(tool.times).toHaveLength(attempts);
});

test("the tool's retry-after wins, up to a minute", async () => {
  const limited = scripted("limited", ({ ms }) => throws({ retryAfterMs: ms })());
  const { call } = await startFaked(RETRY, [limited.tool]);
  await after(120_000, call("limited", { ms: 60_000 }));
  expect(gaps(limited.times)).toEqual([60_000, 60_000]);
  expect(await call("limited", { ms: 60_001 })).toMatchObject({ attempts: 1, error: { retryAfterMs: 60_001 } });
});

test.each([
  ["cancelled", ({ conversation }: any) => conversation.cancel()],
  ["unavailable", ({ server }: any) => server.close()],
])("the wait ends at once with %s, and says that the tool ran", async (code, end) => {
  const limited = scripted("limited", throws({ retryAfterMs: 30_000 }));
  const pair = await startFaked(RETRY, [limited.tool]);
  const pending = pair.call("limited");
  await pass(10);
  void end(pair);
  expect(await pending).toMatchObject({ attempts: 1, error: { code, ran: "yes" } });
  expect(limited.times).toHaveLength(1);
});

test("the strongest word on whether it ran stands", async () => {
  const tool = scripted("tool", hangs, { timeoutMs: 50 });
  const { call } = await startFaked(RETRY, [tool.tool]);
  const pending = call("tool");
  await pass(10);
  tool.does = throws({ code: "denied" });
  expect(await after(1000, pending)).toMatchObject({ attempts: 2, error: { code: "denied", ran: "maybe" } });
});

test("a write waits for a client that is about to connect, and runs once", async () => {
  const write = scripted("write", undefined, { effect: "write" });
  const { server, callOn, addClient } = await startFaked(RETRY);
  const pending = callOn(server.conversation("late"))("write");
  await addClient({ conversationId: "late", tools: [write.tool] });
  expect(await after(200, pending)).toMatchObject({ ok: true, attempts: 2 });
  expect(write.times).toHaveLength(1);
});

test("attempts before and after a client is found share one allowance", async () => {
  const flaky = scripted("flaky", busy);
  const { server, callOn, addClient } = await startFaked(RETRY);
  const pending = callOn(server.conversation("late"))("flaky");
  await addClient({ conversationId: "late", tools: [flaky.tool] });
  expect(await after(5000, pending)).toMatchObject({ attempts: 3 });
  expect(flaky.times).toHaveLength(2);
});

test("when the socket breaks, a read runs again after the reconnection and a write does not", async () => {
  const read = scripted("read", hangs);
  const write = scripted("write", hangs, { effect: "write" });
  const retry = { minDelayMs: 10_000, maxDelayMs: 10_000 };
  const { call, network } = await startFaked({ guards: { retry } }, [read.tool, write.tool]);
  const pending = Promise.all([call("read"), call("write")]);
  await pass(10);
  read.does = () => "fine";
  network.cut();
  expect(await after(20_000, pending)).toMatchObject([
    { ok: true, attempts: 2 },
    { attempts: 1, error: { code: "disconnected", ran: "maybe" } },
  ]);
  expect(write.times).toHaveLength(1);
});

test("hooks and the server's approval see a retried call once", async () => {
  const flaky = scripted("flaky", busy);
  const [beforeCall, approve] = [vi.fn(), vi.fn(() => true)];
  const server = { ...RETRY, hooks: { beforeCall }, policy: { ask: ["flaky"] }, approve };
  const { call } = await startFaked(server, [flaky.tool]);
  expect(await after(1000, call("flaky"))).toMatchObject({ attempts: 3 });
  expect([beforeCall.mock.calls.length, approve.mock.calls.length]).toEqual([1, 1]);
});

test.each([
  ["ada", { ok: true, attempts: 2 }],
  ["bob", { attempts: 1, error: { code: "disconnected" } }],
])("a retry goes only to a client of the same subject: from ada to %s", async (token, expected) => {
  const read = scripted("read", hangs);
  const authenticate = ({ token }: any) => ({ subject: token, conversations: ["test"] });
  const { call, addClient, listener } = await startFaked({ ...RETRY, authenticate }, [read.tool], {}, { token: "ada" });
  await addClient({ tools: [scripted("read").tool], client: { token } });
  const pending = call("read");
  await pass(10);
  await listener.close();
  expect(await after(1000, pending)).toMatchObject(expected);
});
