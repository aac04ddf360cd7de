// Lends a folder and a tool of its own, until the server sends it a message.
import { connect, defineTool } from "toolferry/client";
import { createWorkspace } from "toolferry/os";
import { z } from "zod";

const [url, root, codec] = process.argv.slice(2);
const workspace = createWorkspace({ root });
const tools = [
  ...workspace.tools,
  defineTool({ name: "echo", input: z.object({ data: z.unknown() }), run: ({ data }) => data }),
  defineTool({ name: "undo", run: () => workspace.undo() }),
];
const client = await connect({ url, codec });
const listener = await client.listen("c1", { tools, trust: "full" });
listener.on("message", () => client.close());
