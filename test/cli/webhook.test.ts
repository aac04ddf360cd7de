import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook as Verifier } from "standardwebhooks";
import { connect } from "toolferry/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { Webhook } from "../../cli/serve/webhook.js";
import { readWebhookOptions } from "../../cli/serve/webhook-options.js";
import { answerOf } from "../http/start-api.js";
import { answering } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { SECRET, startServe } from "../support/serve.js";
import { folderWith } from "./folder-with.js";
import { startCli } from "./start-cli.js";

const key = Buffer.alloc(32, 7);
const TOOLFERRY_WEBHOOK_SECRET = `whsec_${key.toString("base64")}`;

/** A receiver on loopback. It keeps what the convention's own library has verified. */
async function startReceiver(answer: (response: ServerResponse, count: number) => unknown) {
  const received: { path: string; id: unknown; payload: any }[] = [];
  const http = createServer(async (request, response) => {
    const payload = new Verifier(TOOLFERRY_WEBHOOK_SECRET).verify(await text(request), request.headers as any);
    answer(response, received.push({ path: request.url, id: request.headers["webhook-id"], payload }));
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => http.close().closeAllConnections());
  return { received, url: `http://127.0.0.1:${(http.address() as any).port}/hook` };
}

async function startWebhook(answer: Parameters<typeof startReceiver>[0], settings: object = {}) {
  const { url, received } = await startReceiver(answer);
  const log = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const webhook = new Webhook({ url, key, timeoutMs: 60_000, retryDelaysMs: [1, 1], maxQueued: 100, ...settings }, log);
  onTestFinished(() => webhook.close());
  const post = (fields: object = {}) => webhook.post({ callId: "a", need: "executor", ...fields } as any);
  return { webhook, post, received, log };
}

test("serve posts a signed clientNeeded, again after a failure, and the call goes on when the device comes", async () => {
  const { url, received } = await startReceiver((response, count) => response.writeHead(count < 2 ? 503 : 204).end());
  const config = { waitForClientMs: 60_000, deviceIdleMs: 60_000, webhook: { url, retryDelaysMs: [1] } };
  const at = folderWith({ "c.json": JSON.stringify(config) });
  const serve = await startServe(["--config", at("c.json")], { TOOLFERRY_WEBHOOK_SECRET });
  const post = (route: string, token: string, body: object) => {
    const init = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
    return answerOf(fetch(`${serve.url}/v1/conversations/demo/${route}`, init));
  };
  await post("invite", await serve.token("demo", ["invite"]), { subject: "zoë", device: "desk" });
  const outcome = post("calls", serve.agentToken, { id: "a", name: "where" });

  await until(() => expect(received).toHaveLength(2));
  expect(received[1]).toEqual(received[0]);
  expect(received[0].payload).toEqual({
    type: "clientNeeded",
    timestamp: expect.stringMatching(/^\d{4}-.*Z$/),
    data: { conversationId: "demo", callId: "a", name: "where", need: "executor", subjects: ["zoë"] },
  });
  const client = await connect({ url: serve.wsUrl, token: await serve.token("other", undefined, "zoë") });
  onTestFinished(() => client.close());
  await client.standBy({ name: "desk", join: () => ({ tools: [answering("where", "desk")] }) });
  expect((await outcome).body).toMatchObject({ ok: true });
  serve.child.kill();
  expect(await serve.ended).toMatchObject({ code: 0, stderr: "" });
});

test.each([
  [500, 3],
  [307, 3],
  [410, 1],
])("after the status %i it gives up at attempt %i, and follows no redirect", async (status, attempts) => {
  const { post, received, log } = await startWebhook((response) =>
    response.writeHead(status, { location: "/b" }).end(),
  );
  post();
  const fields = expect.objectContaining({ attempts, cause: `status ${status}` });
  await until(() => expect(log.error).toHaveBeenCalledWith(fields, "a webhook event was not delivered"));
  expect(received.map(({ path }) => path)).toEqual(Array(attempts).fill("/hook"));
});

test("a receiver that never answers is given up", async () => {
  const { post, log } = await startWebhook(() => {}, { timeoutMs: 20 });
  post();
  await until(() => expect(log.error.mock.calls[0][0]).toMatchObject({ attempts: 3, cause: "no answer in 20 ms" }));
});

test("Retry-After puts off a retry, and stopping counts what is lost", async () => {
  const { post, log, webhook, received } = await startWebhook((response, count) =>
    response.writeHead(count === 1 ? 429 : 500, count === 1 ? { "retry-after": "60" } : {}).end(),
  );
  post();
  await until(() => expect(received).toHaveLength(1));
  post();
  await until(() => expect(log.error).toHaveBeenCalledOnce());
  await webhook.close();
  expect(received.filter(({ id }) => id === received[0].id)).toHaveLength(1);
  expect(log.error).toHaveBeenLastCalledWith({ lost: 1 }, expect.any(String));
});

test("eight requests run at once, and a full queue drops new events and counts them", async () => {
  const held: ServerResponse[] = [];
  const hold = (response: ServerResponse, count: number) => (count <= 8 ? held.push(response) : response.end());
  const { post, received, log } = await startWebhook(hold, { maxQueued: 10 });
  for (let i = 0; i < 15; i++) post({ callId: String(i) });
  await until(() => expect(held).toHaveLength(8));
  expect(received).toHaveLength(8);
  for (const response of held) response.end();
  await until(() => expect(log.warn).toHaveBeenCalledWith({ dropped: 5 }, expect.any(String)));
  expect(received.map(({ payload }) => payload.data.callId).sort()).toEqual([..."0123456789"]);
  expect(log.error).toHaveBeenCalledOnce();
});

test("a large approval keeps its summary only", async () => {
  const { post, received, webhook } = await startWebhook((response) => response.end());
  const brief = { conversationId: "c1", callId: "a", name: "write", effect: "write", summary: "Write a.txt" };
  const small = { ...brief, args: { content: "x" }, preview: "+x" };
  post({ request: small });
  await until(() => expect(received).toHaveLength(1));
  post({ request: { ...small, args: { content: "x".repeat(1e6) } } });
  await until(() => expect(received).toHaveLength(2));
  await webhook.close();
  expect(received.map(({ payload: { data } }) => [data.request, data.truncated])).toEqual([
    [small, undefined],
    [brief, true],
  ]);
});

// Each is refused before anything is posted.
const url = "http://127.0.0.1:1/";

test.each([
  [{ url }, "hunter2", 'must be "whsec_" and then 24 to 64 bytes'],
  [{ url, secret: "x" }, TOOLFERRY_WEBHOOK_SECRET, "Put the webhook's secret in"],
  [{ url: "127.0.0.1:1" }, TOOLFERRY_WEBHOOK_SECRET, "webhook.url must be a URL"],
  [{ url, retryDelaysMs: ["5s"] }, TOOLFERRY_WEBHOOK_SECRET, "Each of webhook.retryDelaysMs"],
  [url, TOOLFERRY_WEBHOOK_SECRET, "webhook takes an object"],
])("the options %j are refused", (options: any, secret, cause) => {
  vi.stubEnv("TOOLFERRY_WEBHOOK_SECRET", secret);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(() => readWebhookOptions(options)).toThrow(cause);
});

test("serve does not start with a webhook and no secret for it", async () => {
  const at = folderWith({ "c.json": JSON.stringify({ webhook: { url } }) });
  const env = { TOOLFERRY_SECRET: SECRET, TOOLFERRY_WEBHOOK_SECRET: "" };
  const { ended } = startCli(["serve", "--port", "0", "--config", at("c.json")], { env });
  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining("WEBHOOK_SECRET, which is not set") });
});
