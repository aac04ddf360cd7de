// Writes a state folder in today's format, with a record of every kind: `npx tsx test/state/make-fixture.ts FOLDER`.
import { connect, defineTool } from "toolferry/client";
import { createWorkspace, diskState } from "toolferry/os";
import { FILE, inMemory, scriptedServer } from "./fixture.js";

const state = diskState(process.argv[2] ?? "");
const server = await scriptedServer();
const client = await connect({ url: server.url, codec: "json", state });
const never = () => new Promise<never>(() => {});
let started = (): void => {};
const tools = [
  ...createWorkspace({ ...inMemory("before").workspace, state }).tools,
  defineTool({
    name: "hang",
    description: "Never ends.",
    effect: "read",
    run: () => Promise.resolve(started()).then(never),
  }),
  defineTool({
    name: "bytes",
    description: "Gives bytes.",
    effect: "read",
    run: () => ({ data: Uint8Array.of(0, 255) }),
  }),
  defineTool({ name: "deploy", description: "Is asked about.", run: () => "deployed" }),
];
await client.listen("c1", {
  name: "laptop",
  tools,
  trust: "ask",
  approve: ({ name }) => (name === "edit" ? { decision: "allow", scope: "conversation" } : never()),
});

server.send({ type: "Message", conversationId: "c1", listenerId: 0, seq: 1, data: "hello" });
await server.forward("s.1", "read", { path: FILE });
await server.forward("s.2", "edit", { path: FILE, old_string: "before", new_string: "after" });
server.send({ type: "Ack", tickets: ["s.1", "s.2"] });
await server.forward("s.3", "bytes", {});
await new Promise<void>((resolve) => {
  started = resolve;
  void server.forward("s.4", "hang", {});
});
await server.forward("s.5", "deploy", {}, "ToolStatus");
state.close();
process.exit();
