import { pathToFileURL } from "node:url";
import type { Store, ToolServer } from "toolferry/server";
import { type Args, type Contender, INPUT_SCHEMA, openAll, type Setup } from "../contender.js";

// Each side loads only what an application would, since the size of the heap decides what a collection costs.

async function storeAt(place: string, port: number): Promise<Store> {
  // With one prefix, a second entrant would join the first one's cluster and be given its recorded outcomes.
  const prefix = `bench-${port}`;
  if (place.startsWith("redis")) return (await import("toolferry/redis")).redisStore({ url: place, prefix });
  return (await import("toolferry/sqlite")).sqliteStore({ path: place });
}

/** The entries of one version of toolferry. */
interface Build {
  server(): Promise<typeof import("toolferry/server")>;
  client(): Promise<typeof import("toolferry/client")>;
}

const CURRENT: Build = { server: () => import("toolferry/server"), client: () => import("toolferry/client") };

/** Default settings, but for what a measure asks for. */
export async function serverFor({ port, store, recovery, production }: Setup, build = CURRENT): Promise<ToolServer> {
  const { createToolServer } = await build.server();
  const server = createToolServer({
    store: store ? await storeAt(store, port) : undefined,
    resumeWindowMs: recovery || production ? 30_000 : 0,
    policy: production ? { deny: [{ tool: "read", paths: { path: "**/.env" } }] } : undefined,
  });
  if (production) server.on("callFinished", ({ ok }) => ok);
  return server;
}

const contenderOf = (build: Build): Contender => ({
  listens: "caller",
  async caller(setup) {
    const server = await serverFor(setup, build);
    if (!setup.twoNodes) await server.listen({ port: setup.port });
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
  async executor({ port, connections, tools: count = 1, state: folder }, run) {
    const { connect, defineTool } = await build.client();
    const description =
      "Read part of a file in the person's project, as numbered lines, with the total and how to go on.";
    const tools = Array.from({ length: count }, (_, i) =>
      defineTool<Args>({ name: i === 0 ? "read" : `tool_${i}`, description, input: INPUT_SCHEMA, run }),
    );
    // The release refuses the option `state`, even if it is undefined.
    const state = folder ? { state: (await import("toolferry/os")).diskState(folder) } : {};
    await openAll(connections, async (i) =>
      (await connect({ url: `ws://127.0.0.1:${port}`, ...state })).listen(`c${i}`, { tools }),
    );
  },
});

export const toolferry = contenderOf(CURRENT);

/** The release, from the bundle that the release tests use. */
export async function release(): Promise<Contender> {
  const { tsImport } = await import("tsx/esm/api");
  const { released } = await tsImport(pathToFileURL("test/release/released.ts").href, import.meta.url);
  return contenderOf({ server: async () => released.server, client: async () => released.client });
}
