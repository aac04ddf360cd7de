// The coding agent's terminal. It lends a shell and a folder's files, and asks before anything is changed.
import { createInterface } from "node:readline";
import { connect } from "toolferry/client";
import { describeEnvironment, osTools, terminalPrompts } from "toolferry/os";
import { CONVERSATION, toTerminal } from "./messages.js";

const [url, root = "."] = process.argv.slice(2);
if (!url || !process.stdin.isTTY || !process.stdout.isTTY) {
  console.error("Run this in a terminal: TOOLFERRY_TOKEN=... tsx client.ts URL [FOLDER]");
  process.exit(2);
}

const { approve, askUser } = terminalPrompts();
const client = await connect({ url, token: process.env.TOOLFERRY_TOKEN, reconnect: false });
const tools = [...osTools({ root }), askUser];
const info = await describeEnvironment({ root });
const listener = await client.listen(CONVERSATION, { tools, info, trust: "ask", approve });

/** A model's words must not act on the terminal, where they could forge an approval. */
const show = (text: string): void =>
  void process.stdout.write(text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd"));

/** Asks for the next prompt. Readline has the keyboard only between turns, since approvals need it during a turn. */
function askForPrompt(): void {
  const lines = createInterface({ input: process.stdin, output: process.stdout, prompt: "you> " });
  const quit = (): void => void client.close();
  lines.on("close", quit).on("line", (text) => {
    if (text.trim() === "") return lines.prompt();
    lines.off("close", quit).close();
    listener.send({ type: "prompt", text }).catch(console.error);
  });
  lines.prompt();
}

listener.on("message", (data) => {
  const message = toTerminal.safeParse(data).data;
  if (message?.type === "text") show(message.text);
  if (message?.type === "tool") show(`\n[${message.name}: ${message.result}]\n`);
  if (message?.type !== "end") return;
  show(`\n${message.problem ?? ""}\n`);
  askForPrompt();
});
listener.signal.addEventListener("abort", () => {
  show("\nDisconnected.\n");
  process.stdin.destroy();
});
process.on("SIGINT", () => listener.send({ type: "stop" }).catch(() => process.exit(130)));

show("Ask for a change. Ctrl-C stops a turn, and Ctrl-D leaves.\n");
askForPrompt();
