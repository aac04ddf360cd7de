import { httpHandler } from "toolferry/http";
import { createToolServer } from "toolferry/server";
import { expect, test } from "vitest";
import { heldTool } from "../support/held-tool.js";
import { startServer, until } from "../support/pair.js";
import { answerOf, refused, startApi } from "./start-api.js";

const saying = (text: string) => expect.stringContaining(text);

test.each([
  ["GET", "tools"],
  ["POST", "calls"],
  ["POST", "mcp"],
])("%s %s needs an agent's token for that conversation", async (method, route) => {
  const { routes, issue, server, agent } = await startApi();
  const ask = (token?: string) =>
    answerOf(fetch(`${routes}/${route}`, { method, headers: token ? { authorization: `bearer ${token}` } : {} }));
  expect(await ask()).toEqual(refused(401, "unauthorized", saying("Authorization: Bearer")));
  expect(await ask("nonsense")).toEqual(refused(401, "unauthorized", saying("not valid")));
  expect(await ask(await issue())).toEqual(refused(403, "forbidden", saying('"dispatch"')));
  const elsewhere = await issue({ can: ["dispatch"], conversations: ["c2"] });
  expect(await ask(elsewhere)).toEqual(refused(403, "forbidden", saying("this conversation")));
  const brief = await issue({ can: ["dispatch"], ttlMs: 1 });
  await until(async () => expect(await ask(brief)).toEqual(refused(401, "token_expired", saying("expired"))));
  await server.revoke({ token: agent });
  expect(await ask(agent)).toEqual(refused(401, "revoked", saying("revoked")));
});

test("a body that is wrong is refused with its cause, and nothing of it runs", async () => {
  const { tool, runs } = heldTool("t");
  const { send } = await startApi([tool]);
  const good = '{"id":"a","name":"t"}';
  for (const [body, cause] of [
    ["", "it is empty"],
    ['{"id":', "not JSON"],
    [Uint8Array.of(0x22, 0xe9, 0x22), "not UTF-8"],
    [`[${good}]`, "must be an object"],
    ['{"id":"a","name":"t","turn_id":"x"}', 'Did you mean "turnId"?'],
    ['{"id":"a","name":"t","timeoutMs":"5"}', "timeoutMs must be a number"],
    ['{"id":"a","name":"t","turnId":5}', "turnId must be a string"],
    ['{"calls":{}}', "calls must be an array"],
    [`{"calls":[${good},null]}`, "calls[1] must be an object"],
    [`{"calls":[${good},{"name":"t","arguments":{}}]}`, 'calls[1] has no option "arguments"'],
    ...["input", "arguments", "parameters"].flatMap((field) => [
      [`{"id":"a","name":"t","${field}":{}}`, 'as "args"'],
      [`{"calls":[{"name":"t","${field}":{}}]}`, 'as "args"'],
    ]),
    [`{"calls":[${good}],"name":"t"}`, 'A batch has no option "name"'],
  ] as const) {
    expect(await answerOf(send(body))).toEqual(refused(400, "invalid_request", saying(cause)));
  }
  expect(runs).toEqual([]);
});

test("bodies are bounded in bytes, with or without a length, in nesting and in calls", async () => {
  const { send, post } = await startApi([], { maxBodyBytes: 30_000 });
  const call = '{"id":"a","name":"t"}';
  const tooLarge = (cause: string) => refused(413, "too_large", saying(cause));
  expect((await send(call.padEnd(30_000))).status).toBe(200);
  expect(await answerOf(send(call.padEnd(30_001)))).toEqual(tooLarge("maxBodyBytes = 30000"));
  const chunked = new Blob([call.padEnd(30_001)]).stream();
  expect(await answerOf(send(chunked, { duplex: "half" }))).toEqual(tooLarge("maxBodyBytes = 30000"));
  expect(await answerOf(send("[".repeat(20_000)))).toEqual(tooLarge("maxDepth"));
  expect((await answerOf(post({ calls: Array(1000).fill({}) }))).body).toHaveLength(1000);
  expect(await answerOf(post({ calls: Array(1001).fill({}) }))).toEqual(tooLarge("at most 1000"));
});

test("the MCP route refuses a foreign origin whatever the token, and takes its own options", async () => {
  const { routes, auth, origin } = await startApi([], { mcp: { allowedOrigins: ["https://app.example.com/"] } });
  const statusFor = async (from: string, given = {}) => {
    const headers = { origin: from, accept: "application/json, text/event-stream", "content-type": "application/json" };
    const body = '{"jsonrpc":"2.0","id":1,"method":"ping"}';
    return (await fetch(`${routes}/mcp`, { method: "POST", headers: { ...headers, ...given }, body })).status;
  };
  for (const given of [auth, {}]) expect(await statusFor("https://other.example.com", given)).toBe(403);
  for (const from of ["https://app.example.com", origin]) expect(await statusFor(from, auth)).toBe(200);
  expect(await statusFor("https://app.example.com")).toBe(401);
});

test("a wrong route or method is told the right one", async () => {
  const { routes } = await startApi();
  expect(await answerOf(fetch(`${routes}/call`))).toEqual(refused(404, "not_found", saying("/calls")));
  const response = await fetch(`${routes}/calls`);
  expect(response.headers.get("allow")).toBe("POST");
  expect(await answerOf(response)).toEqual(refused(405, "method_not_allowed", saying("POST")));
});

test("authenticate gets the token, headers and address, and is not asked about a cookie alone", async () => {
  const asked = [];
  const id = "a/b %2F é?#";
  const authenticate = (credentials) =>
    asked.push(credentials) && { subject: "a", conversations: [id], can: ["dispatch"] };
  const { fetch } = httpHandler((await startServer({ authenticate })).server);
  const ask = (headers) =>
    fetch(new Request(`http://127.0.0.1/v1/conversations/${encodeURIComponent(id)}/tools`, { headers }), {
      remoteAddress: "127.0.0.1",
    });
  expect((await ask({ cookie: "a=1" })).status).toBe(401);
  expect(await answerOf(ask({ cookie: "a=1", authorization: "Bearer key" }))).toEqual({ status: 200, body: [] });
  expect(asked).toMatchObject([{ token: "key", headers: { cookie: "a=1" }, remoteAddress: "127.0.0.1" }]);
});

test("httpHandler refuses an open server and wrong options", () => {
  const server = createToolServer();
  expect(() => httpHandler(server)).toThrow("secret or authenticate");
  expect(() => httpHandler(server, { basepath: "/a" } as any)).toThrow('Did you mean "basePath"?');
  expect(() => httpHandler(server, { basePath: "tools" })).toThrow("a plain path");
  expect(() => httpHandler(server, { maxBodyBytes: 0 })).toThrow("maxBodyBytes must be");
});
