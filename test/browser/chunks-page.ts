// The page of chunks.test.ts. Its tools have schemas that only the client can check in full.
import { connect, defineTool } from "toolferry/client";
import * as z from "zod/mini";

const ran = [];
const tool = (name: string, input, more = {}) =>
  defineTool({
    name,
    input,
    effect: "read",
    ...more,
    run(args) {
      ran.push(name);
      return args;
    },
  });

const tools = [
  // The server's engine has no back-references, so it skips this pattern.
  tool("twice", { type: "object", properties: { text: { type: "string", pattern: "^(.)\\1$" } } }),
  tool("even", z.object({ n: z.number().check(z.refine((n) => n % 2 === 0)) })),
  tool("edited", { type: "object", properties: { n: { type: "number" } } }, { effect: "write", coerceArgs: true }),
];

const query = new URLSearchParams(location.search);
const client = await connect({ url: query.get("url") });
const rules = query.has("rules") ? { deny: ["even"] } : undefined;
await client.listen("c1", { tools, rules, trust: "ask", approve: () => ({ decision: "allow", args: { n: "5" } }) });
Object.assign(window, { ran });
