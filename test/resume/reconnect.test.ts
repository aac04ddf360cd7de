import { ToolferryError } from "toolferry/client";
import { expect, test, vi } from "vitest";
import { pass, record, startRig } from "./rig.js";

const grant = { subject: "ada", conversations: ["test"] };
const failFast = { resumeWindowMs: 0 };

test("waits double up to the most, are jittered, and start again after a success", async () => {
  const { network, client, comeBack } = await startRig({ server: failFast });
  const states = record(client, "state");
  network.cut({ stayDown: true });
  await pass(60_000);
  const shares = states.map(({ retryInMs }, n) => retryInMs / Math.min(100 * 2 ** n, 10_000));
  expect(shares.length).toBeGreaterThan(10);
  expect(shares.filter((share) => !(share >= 0.5 && share <= 1))).toEqual([]);
  expect(new Set(shares).size).toBe(shares.length);
  expect(states.slice(0, 2).map(({ error }) => error.code)).toEqual(["disconnected", "unreachable"]);

  await comeBack();
  network.cut({ stayDown: true });
  await pass(1);
  expect(states.at(-1).retryInMs).toBeLessThanOrEqual(100);
});

test("inside a resume window no wait is longer than a quarter of it", async () => {
  const { network, client } = await startRig({ server: { resumeWindowMs: 2000 } });
  const states = record(client, "state");
  network.cut({ stayDown: true });
  await pass(1999);
  expect(Math.max(...states.map(({ retryInMs }) => retryInMs))).toBeLessThanOrEqual(500);
  expect(states.length).toBeGreaterThan(4);
});

test("each attempt fetches a fresh token, and outlasts a token function that fails or hangs", async () => {
  const presented = [];
  const token = vi.fn().mockReturnValueOnce("first").mockRejectedValueOnce(new Error("offline"));
  token.mockReturnValueOnce(new Promise(() => {})).mockReturnValue("second");
  const authenticate = (credentials) => presented.push(credentials.token) && grant;
  const { network, client } = await startRig({ server: { authenticate }, client: { token } });
  const states = record(client, "state");
  network.cut();
  await pass(20_000);
  expect(states.map(({ error, resumed }) => error?.code ?? resumed)).toEqual([
    "disconnected",
    "token_unavailable",
    "timeout",
    true,
  ]);
  expect(presented).toEqual(["first", "second"]);
});

test.each([
  ["unauthorized", () => undefined],
  ["token_expired", () => ({ ...grant, expiresAt: 1 })],
])("%s is not retried", async (code, refuse) => {
  const authenticate = vi.fn(refuse).mockReturnValueOnce(grant);
  const { network, client, listener, start } = await startRig({ server: { authenticate }, client: { token: "t" } });
  const [states, closes] = [record(client, "state"), record(listener, "close")];
  const { run } = await start();
  network.cut();
  await pass(60_000);
  expect(states).toMatchObject([{ state: "reconnecting" }, { state: "closed", error: { code } }]);
  expect(closes[0].error).toBeInstanceOf(ToolferryError);
  expect([authenticate.mock.calls.length, run.signal.aborted]).toEqual([2, true]);
});

test("a revoked client does not come back", async () => {
  const { server, client } = await startRig({ server: { authenticate: () => grant } });
  const states = record(client, "state");
  await server.revoke({ subject: "ada" });
  await pass(60_000);
  expect(states).toMatchObject([{ state: "closed", error: { code: "revoked" } }]);
});

test.each([
  ["internal_error", () => Promise.reject(new Error("the database is down"))],
  ["token_expired", () => ({ ...grant, expiresAt: 1 })],
])("%s is retried by a client with a token function", async (code, refuse) => {
  const authenticate = vi.fn(() => grant);
  const { network, client, comeBack } = await startRig({ server: { authenticate }, client: { token: () => "t" } });
  const states = record(client, "state");
  authenticate.mockImplementationOnce(refuse);
  network.cut();
  expect(await comeBack()).toMatchObject({ resumed: true });
  expect(states[1].error.code).toBe(code);
});

test("a listener that may not listen again closes alone", async () => {
  const authenticate = vi.fn(() => grant).mockReturnValueOnce({ ...grant, conversations: ["test", "other"] });
  const { network, client, comeBack, server } = await startRig({ server: { authenticate, ...failFast } });
  const closes = record(await client.listen("other"), "close");
  network.cut();
  await comeBack();
  expect([closes, server.stats().listeners]).toMatchObject([[{ error: { code: "forbidden" } }], 1]);
});

test("closing during an outage stops the attempts, and fails a listen that was waiting", async () => {
  const token = vi.fn(() => "t");
  const { network, client } = await startRig({ client: { token } });
  network.cut({ stayDown: true });
  await pass(1);
  const listening = expect(client.listen("other")).rejects.toMatchObject({ code: "closed" });
  await client.close();
  await listening;
  await pass(60_000);
  expect(token).toHaveBeenCalledTimes(1);
});
