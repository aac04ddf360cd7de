import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { expect, onTestFinished, test } from "vitest";
import { WebSocketServer } from "ws";
import { answering } from "../support/held-tool.js";
import { startServer } from "../support/pair.js";
import { RawClient } from "../support/raw-client.js";
import { makeCertificate } from "./certificate.js";
import { startSigned } from "./signed.js";

async function bind(http: any) {
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    http.close();
    http.closeAllConnections();
  });
  return `127.0.0.1:${http.address().port}`;
}

test("wss works through attach, with a large result, and no token is in the request", async () => {
  const { server, join, issue, call } = await startSigned();
  const { cert, key } = makeCertificate();
  const https = createHttpsServer({ cert, key });
  server.attach(https, { path: "/tools" });
  const requests: unknown[] = [];
  https.on("upgrade", (request) => requests.push([request.url, request.headers]));
  const [url, token] = [`wss://${await bind(https)}/tools`, await issue()];
  await expect(join({ url, token })).rejects.toThrow(/self.signed certificate/);
  const client = await join({ url, token, socketOptions: { ca: cert } });
  await client.listen("c1", { tools: [answering("large", "x".repeat(5_000_000))] });
  expect((await call("large")).output).toHaveLength(5_000_000);
  expect(requests).toMatchObject([["/tools", {}]]);
  expect(JSON.stringify(requests)).not.toContain(token);
});

test("the application's own upgrades and requests are left alone, also after close", async () => {
  const { server, join } = await startServer();
  const http = createServer((_request, response) => response.end("page"));
  server.attach(http, { path: "/tools" });
  const chat = new WebSocketServer({ noServer: true });
  http.on("upgrade", (request, socket, head) => {
    if (request.url !== "/tools/chat") return;
    setImmediate(() =>
      chat.handleUpgrade(request, socket, head, (ws) => ws.on("message", (data) => ws.send(`${data}`))),
    );
  });
  const host = await bind(http);
  await join({ url: `ws://${host}/tools?trace=1`, reconnect: false });
  const other = await RawClient.open(`ws://${host}/tools/chat`, { origin: "https://app.example.com" });
  await server.close();
  other.send({ type: "Echo" });
  expect(await other.next("Echo")).toEqual({ type: "Echo" });
  expect(await (await fetch(`http://${host}/tools`)).text()).toBe("page");
  expect(http.listenerCount("upgrade")).toBe(1);
  await other.close();
});

test("tool servers share an HTTP server by path, and an upgrade that nobody takes gets 404", async () => {
  const [one, two] = [await startServer(), await startServer()];
  const http = createServer();
  const detach = one.server.attach(http, { path: "/one" });
  two.server.attach(http, { path: "/two" });
  expect(() => two.server.attach(http, { path: "/one" })).toThrow('attached at "/one" already');
  const url = `ws://${await bind(http)}`;
  const client = await one.join({ url: `${url}/one` });
  await two.join({ url: `${url}/two` });
  await expect(one.join({ url: `${url}/three` })).rejects.toThrow("HTTP 404");
  detach();
  await expect(one.join({ url: `${url}/one` })).rejects.toThrow("HTTP 404");
  await client.listen("c1");
  expect([one, two].map(({ server }) => server.stats().connections)).toEqual([1, 1]);
});

test("its own port says what it speaks", async () => {
  const { url } = await startServer();
  expect((await fetch(url.replace("ws", "http"))).status).toBe(426);
  await expect(RawClient.open(url, { codec: "xml" })).rejects.toThrow("400");
});
