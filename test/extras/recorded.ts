import { join } from "node:path";
import { defineTool } from "toolferry/client";
import { record, replay } from "toolferry/extras";
import { createToolServer } from "toolferry/server";
import { onTestFinished } from "vitest";
import { agentOf, directoryWith, startAgent } from "./agent.js";

/** A tool whose result tells its runs apart. */
export function counter(name = "count", from = 0) {
  let runs = from;
  return defineTool({ name, run: () => ++runs });
}

/** An agent with a real client, recorded to `path`. */
export async function startRecording(tools: any[], { hooks = [], server, ...options }: any = {}) {
  const path = join(directoryWith(), "new", "run.jsonl");
  return { path, ...(await startAgent([record(path, options), ...hooks], tools, server)) };
}

/** An agent with no client, in a conversation of another id. */
export function startReplay(path: string, { hooks = [], server: serverOptions, ...options }: any = {}) {
  const replayed = replay(path, options);
  const server = createToolServer({ ...serverOptions, hooks: [replayed, ...hooks] });
  onTestFinished(() => server.close());
  const conversation = server.conversation("offline");
  return { server, conversation, remaining: () => replayed.remaining("offline"), ...agentOf(conversation) };
}
