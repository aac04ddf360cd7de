import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { aborted, answering, collect, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { RawClient } from "../support/raw-client.js";
import { startSigned } from "./signed.js";

const MINUTE = { ttlMs: 60_000 };

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] }));
afterEach(() => void vi.useRealTimers());

/** A client whose token function counts its calls, and is `instead` on the second. */
async function startRenewing(instead?: () => unknown) {
  const started = await startSigned();
  let asked = 0;
  const token = () => (++asked === 2 && instead ? instead() : started.issue(MINUTE));
  const client = await started.join({ token, connectTimeoutMs: 5000 });
  const work = heldTool("work");
  await client.listen("c1", { tools: [work.tool] });
  const outcome = started.call("work");
  const run = await work.started();
  const [states, errors] = [collect(client, "state"), collect(client, "error")];
  return { client, states, errors, outcome, run, asked: () => asked };
}

test("expiry closes an open connection, and a client with no way to renew gives up", async () => {
  const { admit, call } = await startSigned();
  const client = await admit(MINUTE);
  const [work, states] = [heldTool("work"), collect(client, "state")];
  await client.listen("c1", { tools: [work.tool, answering("quick", 1)] });
  const outcome = call("work");
  vi.advanceTimersByTime(59_999);
  expect((await call("quick")).ok).toBe(true);
  vi.advanceTimersByTime(1);
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  await until(() => expect(states).toMatchObject([{ state: "closed", error: { code: "token_expired" } }]));
  await aborted(work.runs[0]);
});

test("a token function is asked halfway through each token's life, and no call is dropped", async () => {
  const { client, states, outcome, run, asked } = await startRenewing();
  for (let round = 1; round <= 4; round++) {
    await vi.advanceTimersByTimeAsync(30_000);
    expect(asked()).toBe(2 * round);
    // Refreshes go one at a time, so this waits for the client's own.
    await client.refreshToken();
  }
  run.finish("done");
  expect([(await outcome).output, states]).toEqual(["done", []]);
});

test.each([
  ["throws", () => Promise.reject(new Error("Offline.")), 45_000],
  ["never answers", () => new Promise(() => {}), 50_000],
])("a token function that %s once is reported and asked again in time", async (_, instead, retryAt) => {
  const { client, states, errors, outcome, run, asked } = await startRenewing(instead);
  await vi.advanceTimersByTimeAsync(retryAt);
  expect([errors.map((error) => error.code), asked()]).toEqual([["token_unavailable"], 3]);
  await client.refreshToken();
  await vi.advanceTimersByTimeAsync(20_000);
  run.finish("done");
  expect([(await outcome).output, states]).toEqual(["done", []]);
});

test("refreshToken extends a connection; a token that is refused leaves the old one in force", async () => {
  const { admit, issue, call } = await startSigned();
  const client = await admit(MINUTE);
  await client.listen("c1", { tools: [answering("quick", 1)] });
  await client.refreshToken(await issue({ ttlMs: 120_000 }));
  await expect(client.refreshToken("nonsense")).rejects.toMatchObject({ code: "unauthorized" });
  await expect(client.refreshToken(await issue({ subject: "bob" }))).rejects.toMatchObject({ code: "forbidden" });
  vi.advanceTimersByTime(119_999);
  expect((await call("quick")).ok).toBe(true);
  vi.advanceTimersByTime(1);
  await until(() => expect(client.state).toBe("closed"));
});

test("a narrower token closes the listeners that it does not cover, and only those", async () => {
  const { admit, issue } = await startSigned();
  const client = await admit({ conversations: "*" });
  const tools = [answering("bash", 1)];
  const listeners = await Promise.all([
    client.listen("c1", { tools }),
    client.listen("c1", { watch: true }),
    client.listen("c2", { tools }),
  ]);
  await client.refreshToken(await issue({ can: ["host"] }));
  expect(listeners.map(({ signal }) => signal.reason?.code)).toEqual([undefined, "forbidden", "forbidden"]);
});

test("a client that resumes with a narrower token is not sent what it has lost", async () => {
  const { server, url, own, issue } = await startSigned({ resumeWindowMs: 600_000 });
  const features = ["resume"];
  const first = own(await RawClient.greet(url, { features, token: await issue({ conversations: "*", ...MINUTE }) }));
  for (const id of ["c1", "c2"]) await first.listen(id, [], { watch: true });
  vi.advanceTimersByTime(60_000);
  expect((await first.closed).code).toBe(4419);
  await server.conversation("c2").send("private");
  await server.conversation("c2").dispatch({ id: "1", name: "private" });
  await server.conversation("c1").send("still covered");

  const resume = { clientId: first.welcome.clientId, secret: first.welcome.resume.secret };
  const second = own(await RawClient.greet(url, { features, resume, token: await issue() }));
  const listeners = [{ conversationId: "c1" }, { conversationId: "c2" }];
  second.send({ type: "Reconcile", listeners, open: [], messages: 0 });
  const frames = await second.sync();
  expect(frames[0]).toMatchObject({ type: "ListenerClosed", conversationId: "c2", code: "forbidden" });
  expect(frames.slice(1, -1).map((frame) => frame.seq)).toEqual([1, 2, 3, 4]);
  expect(frames.at(-2).data).toBe("still covered");
  expect(frames.at(-1)).toMatchObject({ type: "Presence", conversationId: "c1" });
  expect(JSON.stringify(frames)).not.toContain("private");
});
