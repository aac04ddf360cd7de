// The two sides of the `devices` measure's idle clients, each for a process of its own.
import { INPUT_SCHEMA, openAll } from "./contender.js";

export interface IdleClients {
  port: number;
  count: number;
  kind: "device" | "listener";
  /** Whether each has an `info` of the size that `describeEnvironment` gives. */
  described: boolean;
}

/** Each client is a subject of its own, as each person's laptop is. */
export async function serveIdleClients(port: number): Promise<void> {
  const { createToolServer } = await import("toolferry/server");
  await createToolServer({ authenticate: ({ token = "" }) => ({ subject: token, conversations: "*" }) }).listen({
    port,
  });
}

export async function openIdleClients({ port, count, kind, described }: IdleClients): Promise<void> {
  const { connect, defineTool } = await import("toolferry/client");
  const tools = Array.from({ length: 10 }, (_, i) => defineTool({ name: `tool_${i}`, input: INPUT_SCHEMA, run() {} }));
  const system = { system: "linux", release: "6.1.0-28-amd64", arch: "x64", shell: "/usr/bin/bash", branch: "main" };
  await openAll(count, async (i) => {
    const client = await connect({ url: `ws://127.0.0.1:${port}`, token: `user-${i}` });
    const info = described ? { ...system, root: `/home/user-${i}/site`, machine: `laptop-${i}` } : undefined;
    if (kind === "listener") await client.listen(`c${i}`, { name: "laptop", info, tools });
    else await client.standBy({ name: "laptop", info, join: () => ({ tools }) });
  });
}
