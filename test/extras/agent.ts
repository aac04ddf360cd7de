import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createTestPair } from "toolferry/testing";
import { onTestFinished } from "vitest";

let calls = 0;

/** What an agent does with a conversation or a sub-agent. */
export const agentOf = (conversation: any) => ({
  call: (name: string, args: unknown = {}, options?: object) =>
    conversation.dispatch({ id: `call_${++calls}`, name, args }, options),
  offered: async () => (await conversation.tools()).map((tool: any) => tool.name),
});

/** A server with `hooks`, and a client that lends `tools` to the conversations "test" and "other". */
export async function startAgent(hooks: any, tools: any[], server: object = {}, listen?: object) {
  const pair = await createTestPair({ tools, listen, server: { hooks, ...server } });
  onTestFinished(pair.close);
  await pair.client.listen("other", { tools });
  return { ...pair, ...agentOf(pair.conversation), other: agentOf(pair.server.conversation("other")) };
}

/** A directory with these files, for the length of the test. */
export function directoryWith(files: Record<string, string | Uint8Array> = {}) {
  const root = mkdtempSync(join(tmpdir(), "toolferry-extras-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, data] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), data);
  }
  return root;
}
