// How the files here were made: `tsx test/durable/format-1/make.ts FOLDER`. They stand for what users have on their
// disks, so they are never made again. A new format gets a new folder.
import { fork } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "toolferry/client";
import WebSocket from "ws";
import { CALLS, OPTIONS, PHONE_TOOLS } from "./turn.js";

const folder = process.argv[2];
const config = { store: { path: join(folder, "store.db") }, options: OPTIONS };
const child = fork(new URL("../app.ts", import.meta.url), ["--serve", JSON.stringify(config)]);
const ask = async (method, ...args) => child.send({ id: 0, method, args }) && (await once(child, "message"))[0].result;
const tokenOf = (subject) => ask("server", "issueToken", { subject, conversations: ["c1"] });
const url = `ws://127.0.0.1:${await ask("port")}`;
await ask("server", "revoke", { subject: "thief" });

const phone = await connect({ url, token: await tokenOf("phone") });
await phone.listen("c1", { tools: PHONE_TOOLS, approve: () => ({ decision: "allow", scope: "conversation" }) });

// Frame by frame, since the test must know its resume secret and its ticket.
const laptop = new WebSocket(url, "toolferry.v1.json");
const next = (type) =>
  new Promise<any>((resolve) =>
    laptop.on("message", (data) =>
      [JSON.parse(String(data))].flat().map((frame) => frame.type === type && resolve(frame)),
    ),
  );
await once(laptop, "open");
laptop.send(JSON.stringify({ type: "Hello", token: await tokenOf("laptop"), features: ["resume"] }));
const { clientId, resume } = await next("Welcome");
const tools = [{ name: "migrate", inputSchema: { type: "object" } }];
laptop.send(JSON.stringify({ type: "Listen", conversationId: "c1", name: "laptop", tools }));
await next("Listening");

void ask("dispatch", "c1", CALLS);
const { ticket } = await next("ToolCallForward");
child.kill("SIGKILL");
await once(child, "exit");
await phone.close();
const known = { killedAt: Date.now(), clientId, secret: resume.secret, ticket };
writeFileSync(join(folder, "laptop.json"), `${JSON.stringify(known, null, 2)}\n`);
