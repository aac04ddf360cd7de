// A coding agent. It holds the model's key and the history, and has no access of its own to the user's files.
//   MODEL=... ANTHROPIC_API_KEY=... npx tsx examples/coding-agent/server.ts
//   MODEL=... OPENAI_API_KEY=... OPENAI_BASE_URL=... npx tsx examples/coding-agent/server.ts
import { randomBytes } from "node:crypto";
import { createToolServer } from "toolferry/server";
import { CONVERSATION, type ToTerminal, toAgent } from "./messages.js";
import { chatFromEnvironment, type Turn } from "./model.js";

const MAX_STEPS = 50;

const server = createToolServer({ secret: randomBytes(32) });
const conversation = server.conversation(CONVERSATION);
const chat = chatFromEnvironment(conversation);
const tell = (message: ToTerminal): void => void conversation.send(message).catch(console.error);
let running: AbortController | undefined;

/** Resolves with what went wrong, if anything did. */
async function answer(prompt: string, signal: AbortSignal): Promise<string | undefined> {
  const turn: Turn = {
    signal,
    onText: (text) => tell({ type: "text", text }),
    onOutcome: ({ name, error }) => tell({ type: "tool", name, result: error?.code ?? "ok" }),
  };
  chat.add(prompt);
  try {
    for (let step = 0; step < MAX_STEPS; step++) if (!(await chat.step(turn))) return undefined;
    return `Stopped after ${MAX_STEPS} steps.`;
  } catch (error) {
    return signal.aborted ? "Stopped." : `The model's endpoint failed: ${error}`;
  }
}

conversation.on("listenerLeft", () => running?.abort());
conversation.on("message", async ({ data }) => {
  const message = toAgent.safeParse(data).data;
  if (message?.type === "stop") running?.abort();
  if (message?.type !== "prompt") return;
  if (running) return tell({ type: "text", text: "\n(Still at work on the last prompt.)\n" });
  running = new AbortController();
  const problem = await answer(message.text, running.signal);
  running = undefined;
  tell({ type: "end", problem });
});

const { url } = await server.listen({ port: Number(process.env.PORT ?? 0) });
const token = await server.issueToken({ subject: "developer", conversations: [CONVERSATION] });
console.log("In another terminal, with your project's folder in place of the dot:\n");
console.log(`  TOOLFERRY_TOKEN=${token} npx tsx examples/coding-agent/client.ts ${url} .\n`);
