// On a slow link, each request that the server must wait for costs a round trip.
import { once } from "node:events";
import { osTools } from "toolferry/os";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { folderWith } from "../cli/folder-with.js";
import { openSqlite } from "../store/stores.js";
import { startServer } from "../support/pair.js";

/** Relays JSON messages to the server at `url`, and lists the requests that the server sends. */
async function startRelay(url: string) {
  const requests: string[] = [];
  const relay = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  relay.on("connection", (client) => {
    const server = new WebSocket(url, client.protocol);
    const opened = once(server, "open");
    client.on("message", (data, binary) => opened.then(() => server.send(data, { binary })));
    client.on("close", () => server.close());
    server.on("message", (data, binary) => {
      for (const { type, purpose = "call" } of [JSON.parse(String(data))].flat()) {
        if (type === "ToolCallForward") requests.push(purpose);
        if (type === "ToolCallProceed") requests.push("proceed");
      }
      client.send(data, { binary });
    });
  });
  await once(relay, "listening");
  onTestFinished(() => relay.close());
  return { url: `ws://127.0.0.1:${relay.address().port}`, requests };
}

const approve = () => true;
const EDIT = [{ name: "edit", args: { path: "notes.txt", old_string: "old", new_string: "new" } }];
const FIVE_LS = Array(5).fill({ name: "bash", args: { command: "ls" } });

const SCENES = [
  { name: "an edit that the policy allows", trust: "auto", calls: EDIT, devices: [{}], requests: ["call"] },
  {
    name: "an edit that the host asks about",
    trust: "auto",
    calls: EDIT,
    devices: [{ trust: "ask", approve }],
    requests: ["call", "proceed"],
  },
  {
    name: "an edit that the policy asks about, approved on the host",
    trust: "ask",
    calls: EDIT,
    devices: [{ trust: "ask", approve }],
    requests: ["prepare", "call", "proceed"],
  },
  {
    name: "an edit that the policy asks about, approved on another device",
    trust: "ask",
    calls: EDIT,
    devices: [{ acceptRemoteApprovals: true }, { approve }],
    requests: ["prepare", "approve", "call"],
  },
  { name: "a batch of five ls", trust: "auto", calls: FIVE_LS, devices: [{}], requests: Array(5).fill("call") },
];

test.each(SCENES.flatMap((scene) => ["memory", "SQLite"].map((store) => ({ ...scene, store }))))(
  "$name, in $store, takes only $requests",
  async ({ trust, calls, devices, requests, store }) => {
    const path = folderWith({ "notes.txt": "old\n" });
    const options = { policy: { trust }, store: store === "SQLite" ? openSqlite() : undefined };
    const { url, join, call, conversation } = await startServer(options);
    const relay = await startRelay(url);
    for (const [i, device] of devices.entries()) {
      const client = await join({ url: relay.url, codec: "json" });
      await client.listen("c1", { tools: i === 0 ? osTools({ root: path() }) : [], trust: "auto", ...device });
    }
    await call("read", { path: "notes.txt" });
    relay.requests.length = 0;

    const batch = calls.map((each, i) => ({ id: `${i}`, ...each }));
    expect(await conversation.dispatchBatch(batch, { turnId: "t1" })).toMatchObject(calls.map(() => ({ ok: true })));
    expect(relay.requests).toEqual(requests);
  },
);
