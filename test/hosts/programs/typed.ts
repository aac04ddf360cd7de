// A program in a CommonJS project. The compiler turns its imports into `require`.
import { connect, defineTool } from "toolferry/client";
import { createToolServer } from "toolferry/server";
import { z } from "zod";

const greet = defineTool({
  name: "greet",
  input: z.object({ name: z.string() }),
  run: ({ name }) => `Hello, ${name.toUpperCase()}`,
});

export function wrong() {
  // @ts-expect-error This would pass if the types had not been found.
  createToolServer({ resumeWindowMs: "long" });
}

async function main() {
  const server = createToolServer();
  const client = await connect({ url: (await server.listen()).url });
  await client.listen("c1", { tools: [greet] });
  const outcome = await server.conversation("c1").dispatch({ id: "call_1", name: "greet", args: { name: "Ada" } });
  console.log(outcome.ok ? outcome.text : outcome.error.message);
  await client.close();
  await server.close();
}

void main();
