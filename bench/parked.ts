import { once } from "node:events";
import { WebSocket } from "ws";
import { INPUT_SCHEMA, sleep } from "./contender.js";

const DROPPED_CALLS = 100;

/**
 * The heap that parked calls take, and the time to drop a listener that has 100 calls while so many others are parked
 * in its conversation. The clients are raw sockets that never reply and keep nothing, so the heap is the server's.
 */
export async function measureParked(parked: number): Promise<{ bytesEach: number; dropUs: number[] }> {
  const { createToolServer } = await import("toolferry/server");
  const server = createToolServer();
  const { url } = await server.listen();
  const conversation = server.conversation("c");
  const join = async (tool: string): Promise<WebSocket> => {
    const socket = new WebSocket(url, "toolferry.v1.json");
    await once(socket, "open");
    socket.send(
      JSON.stringify([
        { type: "Hello" },
        { type: "Listen", conversationId: "c", tools: [{ name: tool, inputSchema: INPUT_SCHEMA }] },
      ]),
    );
    await conversation.waitForListener({ tool });
    return socket;
  };
  const park = (name: string, count: number) =>
    Array.from({ length: count }, (_, offset) =>
      conversation.dispatch({
        id: `${name}_${offset}`,
        name,
        args: JSON.stringify({ path: `src/${"folder/".repeat(8)}${offset}.ts`, offset, limit: 2000 }),
      }),
    );
  const heap = async (): Promise<number> => {
    await sleep(1000);
    globalThis.gc?.();
    return process.memoryUsage().heapUsed;
  };

  await join("stays");
  const before = await heap();
  const held = park("stays", parked);
  const bytesEach = ((await heap()) - before) / held.length;
  const dropUs: number[] = [];
  for (let round = 0; round < 101; round++) {
    const socket = await join("leaves");
    const calls = park("leaves", DROPPED_CALLS);
    await sleep(10);
    const start = performance.now();
    socket.send(JSON.stringify({ type: "Unlisten", conversationId: "c" }));
    await Promise.all(calls);
    dropUs.push((performance.now() - start) * 1000);
    socket.terminate();
  }
  await server.close();
  return { bytesEach, dropUs };
}
