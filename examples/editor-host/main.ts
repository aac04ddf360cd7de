// An agent mends a file that is open in an editor and not yet saved, and the person undoes that.
// Scripts stand in for the model and the person, and both sides share this process.
//   npx tsx examples/editor-host/main.ts
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "toolferry/client";
import { createWorkspace } from "toolferry/os";
import { createToolServer } from "toolferry/server";
import { type Buffers, bufferedFileSystem, diagnosticsTool } from "./editor.js";

const root = realpathSync(mkdtempSync(join(tmpdir(), "toolferry-editor-")));
const file = join(root, "settings.json");
writeFileSync(file, '{ "port": 80 }');
const buffers: Buffers = new Map([[file, '{ "port": 8080, }']]);
const workspace = createWorkspace({ root, fileSystem: bufferedFileSystem(buffers) });

const server = createToolServer();
const client = await connect({ url: (await server.listen({ port: 0 })).url });

let calls = 0;
async function agent(name: string, args: object = {}): Promise<void> {
  const outcome = await server.conversation("c1").dispatch({ id: `call_${++calls}`, name, args }, { turnId: "turn_1" });
  console.log(`${name}: ${outcome.text.split("\n")[0]}`);
  if (!outcome.ok) throw new Error(`${name} failed.`);
}

function show(when: string): void {
  console.log(`${when}: the buffer has ${buffers.get(file)} and the disk has ${readFileSync(file, "utf8")}`);
}

try {
  await client.listen("c1", {
    tools: [...workspace.tools, diagnosticsTool(root, buffers)],
    trust: "ask",
    approve({ summary }) {
      console.log(`The person allows: ${summary}`);
      return true;
    },
  });
  await agent("diagnostics");
  await agent("read", { path: "settings.json" });
  await agent("edit", { path: "settings.json", old_string: "8080,", new_string: "8080" });
  await agent("diagnostics");
  show("After the turn");

  const undone = await workspace.undo();
  show(undone.ok ? "After undo" : undone.message);
} finally {
  await client.close();
  await server.close();
  rmSync(root, { recursive: true, force: true });
}
