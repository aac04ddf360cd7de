// A page lends its form to an agent on the server. Run it with: npx tsx examples/web-page/server.ts
// The "model" is a script. The page, its socket and its tools are real.
import { randomBytes, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { type Conversation, createToolServer } from "toolferry/server";

const here = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const html = readFileSync(here("index.html"));
const bundled = await build({ entryPoints: [here("page.ts")], bundle: true, format: "esm", write: false });

const tools = createToolServer({ secret: randomBytes(32) });

const http = createServer(async ({ method, url }, response) => {
  const send = (type: string, body: string | Uint8Array | undefined): void => {
    response.writeHead(200, { "content-type": type, "content-security-policy": "default-src 'self'" }).end(body);
  };
  if (url === "/") return send("text/html; charset=utf-8", html);
  if (url === "/page.js") return send("text/javascript", bundled.outputFiles[0]?.contents);
  if (url !== "/session" || method !== "POST") return response.writeHead(404).end();
  // A real site checks its own sign-in here. Each visitor gets a conversation, and a token for that one alone.
  const conversation = randomUUID();
  const token = await tools.issueToken({ subject: "visitor", conversations: [conversation], can: ["host", "send"] });
  send("application/json", JSON.stringify({ conversation, token }));
});
tools.attach(http);

tools.on("message", async ({ conversationId }) => {
  const conversation = tools.conversation(conversationId);
  await conversation.send(await book(conversation).catch((error: Error) => `I stopped. ${error.message}`));
});

async function book(conversation: Conversation): Promise<string> {
  const call = async (name: string, args: object = {}): Promise<unknown> => {
    const outcome = await conversation.dispatch({ id: randomUUID(), name, args });
    console.log(`${name} ${JSON.stringify(args)} → ${outcome.ok ? "ok" : outcome.error.code}`);
    if (!outcome.ok) throw new Error(outcome.error.message);
    return outcome.output;
  };
  const read = async () => (await call("read_page")) as { text: string; fields: { id: string; label: string }[] };
  const wanted: Record<string, string> = { Passenger: "Ada Lovelace", Seats: "2" };
  for (const { id, label } of (await read()).fields) await call("fill", { id, value: wanted[label] });
  await call("click", { id: "book" });
  return `The page now says: ${(await read()).text.trim().split("\n").at(-1)}`;
}

http.listen(Number(process.env.PORT ?? 0), "127.0.0.1", () => {
  console.log(`Open http://127.0.0.1:${(http.address() as AddressInfo).port}`);
});
