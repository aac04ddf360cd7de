// The page under test. Its query string gives the server's `url` and the `codec`.
import { connect, defineTool } from "toolferry/client";
import * as z from "zod/mini";

const seen = { states: [], violations: [], writes: 0, finishWrite: undefined, refusal: undefined };
Object.assign(window, { seen });
document.addEventListener("securitypolicyviolation", ({ blockedURI }) => seen.violations.push(blockedURI));

const tools = [
  defineTool({
    name: "title",
    effect: "read",
    input: z.object({ prefix: z.string() }),
    run: ({ prefix }) => prefix + document.title,
  }),
  defineTool({ name: "echo", effect: "read", input: { type: "object", required: ["data"] }, run: ({ data }) => data }),
  defineTool({
    name: "write",
    run: () => {
      seen.writes++;
      return new Promise((resolve) => (seen.finishWrite = resolve));
    },
  }),
  defineTool({
    name: "noise",
    input: z.object({ length: z.number() }),
    run: ({ length }) => new Uint8Array(length).map(() => Math.random() * 256),
  }),
  defineTool({ name: "try_eval", run: () => new Function("return 1")() }),
];

try {
  const client = await connect(Object.fromEntries(new URLSearchParams(location.search)));
  client.on("state", ({ state, resumed }) => seen.states.push({ state, resumed }));
  await client.listen("c1", { tools, name: "tab" });
  Object.assign(window, { client });
} catch (error) {
  seen.refusal = error.message;
}
