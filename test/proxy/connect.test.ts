import { inspect } from "node:util";
import { connect } from "toolferry/client";
import { proxyAgent } from "toolferry/proxy";
import { expect, test } from "vitest";
import { certificatesFor, openssl } from "../support/certificates.js";
import { answering, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { setVariables, startHttpProxy, startSocksProxy, startTarget } from "./proxies.js";

const failureOf = (url: string, options: object, socketOptions = {}) =>
  connect({ url, socketOptions: { agent: proxyAgent(url, { noProxy: "", ...options }), ...socketOptions } }).then(
    (client) => client.close(),
    (error) => error,
  );

test("a call survives a cut tunnel and a proxy that refuses for a while", async () => {
  const [{ url, port, token, join, call }, proxy] = await Promise.all([startTarget(), startHttpProxy()]);
  setVariables({ http_proxy: `corp%5Cme:p%40ss@50%@127.0.0.1:${proxy.port}` });
  const slow = heldTool("slow");
  const client = await join({ url, token, socketOptions: { agent: proxyAgent(url) } });
  await client.listen("c1", { tools: [slow.tool] });
  expect(proxy.asked).toEqual([{ target: `agent.test:${port}`, credentials: "corp\\me:p@ss@50%" }]);
  const outcome = call("slow");
  await slow.started();
  proxy.answer = "403 Forbidden";
  proxy.cut();
  await until(() => expect(proxy.asked.length).toBeGreaterThan(2));
  proxy.answer = undefined;
  slow.runs[0].finish("x".repeat(3_000_000));
  expect((await outcome).output).toHaveLength(3_000_000);
});

test("connect uses no proxy unless it is given the agent", async () => {
  const [{ url, token, join }, proxy] = await Promise.all([startTarget(), startHttpProxy()]);
  setVariables({ ALL_PROXY: proxy.url });
  const lookup = (_host, _options, done) => done(null, [{ address: "127.0.0.1", family: 4 }]);
  expect((await join({ url, token, socketOptions: { lookup } })).state).toBe("connected");
  expect(proxy.asked).toEqual([]);
});

test("a SOCKS proxy gets the name and the password, and its refusal is named", async () => {
  const [{ url, port, token, join, call }, proxy] = await Promise.all([startTarget(), startSocksProxy("right")]);
  setVariables({ ALL_PROXY: `socks5://user:right@127.0.0.1:${proxy.port}` });
  const client = await join({ url, token, socketOptions: { agent: proxyAgent(url) } });
  await client.listen("c1", { tools: [answering("hi", "hello")] });
  expect([(await call("hi")).text, proxy.asked]).toEqual(["hello", [`agent.test:${port}`]]);
  const error = await failureOf(url, { proxy: `socks5://user:hunter2@127.0.0.1:${proxy.port}` });
  expect(error.message).toMatch(/The proxy socks5:.* did not connect to agent.test:\d+: .*Authentication failed/);
  expect(inspect(error, { depth: null })).not.toContain("hunter2");
});

test.skipIf(!openssl)("the certificates of an https proxy and of the server are each checked", async () => {
  const [forServer, forProxy] = [certificatesFor("DNS:agent.test"), certificatesFor("IP:127.0.0.1")];
  const { url, port, token, join } = await startTarget({ cert: forServer.cert, key: forServer.key });
  const proxy = await startHttpProxy({ tls: { cert: forProxy.cert, key: forProxy.key } });
  const through = { proxy: proxy.url, noProxy: "", ca: forProxy.ca };
  const { ca } = forServer;
  expect((await join({ url, token, socketOptions: { agent: proxyAgent(url, through), ca } })).state).toBe("connected");
  expect((await failureOf(url, { proxy: proxy.url }, { ca })).message).toMatch(/cannot be reached: unable to verify/);
  expect((await failureOf(url, through)).message).toMatch(/^Cannot connect: unable to verify/);
  expect((await failureOf(`wss://other.test:${port}`, through, { ca })).message).toContain("Host: other.test.");
});

test.each([
  ["403 Blocked", "", "it refused with HTTP 403 Forbidden"],
  ["502 Bad Gateway", "", "it refused with HTTP 502"],
  ["407 Who", "", "Put user:password@ in the proxy's URL"],
  ['407 Who\r\nProxy-Authenticate: Basic realm="x"', "u:hunter2@", "Check the user:password@"],
  ["407 Who\r\nProxy-Authenticate: NTLM", "u:hunter2@", "It does not take Basic authentication"],
  ["nonsense", "", "Parse Error"],
])("the answer %j is named as the proxy's, and leaves no socket", async (answer, credentials, cause) => {
  const { port, sockets } = await startHttpProxy({ answer });
  const error = await failureOf("wss://agent.test", { proxy: `http://${credentials}127.0.0.1:${port}` });
  expect(error).toMatchObject({ code: "unreachable", message: expect.stringContaining(cause) });
  expect(error.message).toContain(
    `proxy http://127.0.0.1:${port} (the proxy option) did not connect to agent.test:443`,
  );
  expect(inspect(error, { depth: null })).not.toContain("hunter2");
  await until(() => expect(sockets.size).toBe(0));
});

test("a proxy that is silent or away is named", async () => {
  const proxy = await startHttpProxy({ answer: "" });
  const late = await failureOf("ws://agent.test", { proxy: proxy.url, timeoutMs: 50 });
  expect(late.message).toMatch(/The proxy .*no answer came within 50 ms/);
  await until(() => expect(proxy.sockets.size).toBe(0));
  proxy.close();
  expect((await failureOf("ws://agent.test", { proxy: proxy.url })).message).toMatch(/be reached: .*ECONNREFUSED/);
});
