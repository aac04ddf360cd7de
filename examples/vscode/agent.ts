// A scripted agent to try the extension with. It puts the selected text in capitals.
//   npx tsx examples/vscode/agent.ts
import { randomBytes, randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { createToolServer } from "toolferry/server";

// The resume window is what lets a turn outlast Reload Window.
const server = createToolServer({ secret: randomBytes(32), resumeWindowMs: 120_000 });
const { url } = await server.listen();
const subject = "me";
console.log('Select some text in VS Code, run "toolferry: Connect to a Server", and give it these:');
console.log(`${url}\n${await server.issueToken({ subject })}`);
while (!(await server.devices(subject)).some(({ connected }) => connected)) await setTimeout(200);

const conversation = server.conversation(randomUUID());
await conversation.invite({ subject });

async function call<Output>(name: string, args: object = {}): Promise<Output> {
  const outcome = await conversation.dispatch({ id: randomUUID(), name, args }, { turnId: "turn_1" });
  console.log(`${name}: ${outcome.text}`);
  if (!outcome.ok) throw new Error(`${name} failed, so the turn ends here.`);
  return outcome.output as Output;
}

try {
  const { path, text } = await call<{ path?: string; text?: string }>("selection");
  if (!path || !text) throw new Error("Select some text in a file of the folder, and start again.");
  await call("read", { path });
  await call("edit", { path, old_string: text, new_string: text.toUpperCase() });
  await call("diagnostics");
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  await server.close();
}
