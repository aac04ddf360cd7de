// What the committed state folders were written with, so that a test can carry on from them.
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { WebSocketServer } from "ws";

/** The one file of a workspace whose root is `/`. It exists only in `buffers`, so its path is the same on every machine. */
export const FILE = "/toolferry-fixture.txt";

export function inMemory(contents: string) {
  const buffer = { contents };
  const fileSystem = {
    readFile: async () => Buffer.from(buffer.contents),
    checkWritable: async () => {},
    async writeFile(_path: string, bytes: Uint8Array) {
      buffer.contents = Buffer.from(bytes).toString();
    },
  };
  return { buffer, workspace: { root: "/", fileSystem } };
}

/** A server that welcomes one JSON client into the fixture's session, answers what must be answered, and keeps every frame. */
export async function scriptedServer() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const frames: any[] = [];
  const send = (frame: object) => {
    for (const socket of server.clients) socket.send(JSON.stringify(frame));
  };
  const answer = (frame: any) => {
    frames.push(frame);
    const resume = { secret: "fixture-secret", windowMs: 60_000, resumed: Boolean(frame.resume), messages: 0 };
    if (frame.type === "Hello")
      send({ type: "Welcome", clientId: "fixture-client", features: ["resume", "approvals"], resume });
    if (frame.type === "Listen") send({ ...frame, type: "Listening", id: "listener" });
    if (frame.type === "Ping") send({ type: "Pong", id: frame.id });
    if (frame.state === "approved") send({ ...frame, type: "ToolCallProceed" });
  };
  server.on("connection", (socket) => socket.on("message", (data) => [JSON.parse(String(data))].flat().map(answer)));

  async function frameFor(type: string, ticket?: string) {
    const find = () => frames.find((frame) => frame.type === type && frame.ticket === ticket);
    for (const socket of server.clients) while (!find()) await once(socket, "message");
    return find();
  }
  return {
    url: `ws://127.0.0.1:${(server.address() as AddressInfo).port}`,
    send,
    frameFor,
    /** Forwards a call, and resolves with the client's first frame of the type `until` about it. */
    forward(ticket: string, name: string, args: object, until = "ReplyToTool") {
      send({
        type: "ToolCallForward",
        conversationId: "c1",
        listenerId: 0,
        callId: `call ${ticket}`,
        ticket,
        turnId: ticket,
        name,
        args,
      });
      return frameFor(until, ticket);
    },
    close: () => server.close(),
  };
}
