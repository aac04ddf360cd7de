// Closes a server and its clients in the middle of everything. Each wait is an hour, so a leak keeps the process alive.
import { once } from "node:events";
import { createConnection, createServer } from "node:net";
import { connect, defineTool } from "toolferry/client";
import { createToolServer } from "toolferry/server";

const HOUR = 3_600_000;
const server = createToolServer({
  secret: "0123456789abcdef0123456789abcdef",
  timeoutMs: HOUR,
  resumeWindowMs: HOUR,
  limits: { helloTimeoutMs: HOUR, earlyReplyTtlMs: HOUR },
});
const { url, port } = await server.listen();
const conversation = server.conversation("c1");
const token = () => server.issueToken({ subject: "ada", conversations: ["c1"] });

const relayed = [];
const relay = createServer((socket) => {
  const upstream = createConnection(port, "127.0.0.1");
  relayed.push(socket, upstream);
  socket
    .on("error", () => {})
    .pipe(upstream.on("error", () => {}))
    .pipe(socket);
});
await once(relay.listen(0, "127.0.0.1"), "listening");

const clients = [];
const outcomes = [];
for (const [name, address] of Object.entries({ here: url, away: `ws://127.0.0.1:${relay.address().port}` })) {
  const client = await connect({ url: address, token, reconnect: { minDelayMs: HOUR, maxDelayMs: HOUR } });
  clients.push(client);
  const hang = defineTool({ name: "hang", run: (_args, { progress }) => new Promise(() => progress("started")) });
  await client.listen("c1", { name, tools: [hang, defineTool({ name: "quick", run: () => 1 })] });
  await conversation.forward({ id: `uncollected-${name}`, name: "quick" }, { listener: name });
  await new Promise((onProgress) => {
    outcomes.push(conversation.dispatch({ id: name, name: "hang" }, { listener: name, onProgress }));
  });
}
const away = new Promise((resolve) => clients[1].once("state", resolve));
for (const socket of relayed) socket.destroy();
relay.close();
await away;
const mute = createConnection(port, "127.0.0.1").on("error", () => {});
await once(mute.resume(), "connect");
conversation.waitForListener({ name: "nobody", timeoutMs: HOUR }).catch(() => {});
await conversation.send("unacknowledged");

await server.close({ drainMs: 10 });
await Promise.all(clients.map((client) => client.close()));
const timers = process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
console.log(JSON.stringify({ outcomes: (await Promise.all(outcomes)).map(({ error }) => error.code), timers }));
