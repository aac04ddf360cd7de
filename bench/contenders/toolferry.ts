import type { Store, ToolServer } from "toolferry/server";
import { type Args, type Contender, INPUT_SCHEMA, openAll, type Setup } from "../contender.js";

// Each side loads only what an application would, since the size of the heap decides what a collection costs.

async function storeAt(place: string): Promise<Store> {
  if (place.startsWith("redis")) return (await import("toolferry/redis")).redisStore({ url: place });
  return (await import("toolferry/sqlite")).sqliteStore({ path: place });
}

/** Default settings, but for what a measure asks for. */
export async function serverFor({ store, recovery, production }: Setup): Promise<ToolServer> {
  const { createToolServer } = await import("toolferry/server");
  const server = createToolServer({
    store: store ? await storeAt(store) : undefined,
    resumeWindowMs: recovery || production ? 30_000 : 0,
    policy: production ? { deny: [{ tool: "read", paths: { path: "**/.env" } }] } : undefined,
  });
  if (production) server.on("callFinished", ({ ok }) => ok);
  return server;
}

export const toolferry: Contender = {
  listens: "caller",
  async caller(setup) {
    const server = await serverFor(setup);
    // On Redis the caller has no sockets: they are on a second node.
    if (!setup.store?.startsWith("redis")) await server.listen({ port: setup.port });
    const conversations = Array.from({ length: setup.connections }, (_, i) => server.conversation(`c${i}`));
    let calls = 0;
    return {
      async ready() {
        for (const conversation of conversations) await conversation.waitForListener();
      },
      async call(connection, args) {
        const options = setup.production ? { turnId: `turn_${calls >> 2}` } : undefined;
        const outcome = await conversations[connection]?.dispatch(
          { id: `call_${calls++}`, name: "read", args },
          options,
        );
        if (!outcome?.ok) throw new Error(outcome?.text);
        return outcome.output;
      },
    };
  },
  async executor({ port, connections, tools: count = 1 }, run) {
    const { connect, defineTool } = await import("toolferry/client");
    const description =
      "Read part of a file in the person's project, as numbered lines, with the total and how to go on.";
    const tools = Array.from({ length: count }, (_, i) =>
      defineTool<Args>({ name: i === 0 ? "read" : `tool_${i}`, description, input: INPUT_SCHEMA, run }),
    );
    await openAll(connections, async (i) =>
      (await connect({ url: `ws://127.0.0.1:${port}` })).listen(`c${i}`, { tools }),
    );
  },
};
