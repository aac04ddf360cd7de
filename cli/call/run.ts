import { nanoid } from "nanoid";
import { visibleJson, visibleLine, visibleLines } from "../../base/visible-text.js";
import type { Outcome } from "../../protocol/outcome.js";
import { EXIT, EXIT_BY_RAN } from "../exit.js";
import { stopOnSignals } from "../stop-signal.js";
import type { CallOptions } from "./command.js";
import { OutcomeLost, postCall } from "./post.js";

/** Resolves with the exit code, and rejects with the cause if nothing was dispatched. */
export async function runCall(server: URL, name: string, args: object, options: CallOptions): Promise<number> {
  const { conversation, turnId, timeout: timeoutMs, listener } = options;
  const token = process.env.TOOLFERRY_TOKEN?.trim();
  if (!token || !/^[!-~]+$/.test(token)) {
    const problem = token ? "holds more than a token" : "is not set";
    throw new Error(`TOOLFERRY_TOKEN ${problem}. "toolferry token --conversation ID --role agent" prints one.`);
  }
  const base = `${server.origin}${server.pathname.replace(/\/$/, "")}`;
  const url = new URL(`${base}/v1/conversations/${encodeURIComponent(conversation)}/calls`);
  // The server recognises a repeat by its turn id and call id together, so with a turn id the default call id is fixed.
  const id = options.id ?? (turnId === undefined ? `call_${nanoid()}` : "call_1");
  const { signal } = stopOnSignals();
  const onProgress = (update: unknown): void => {
    if (options.progress) console.error(visibleJson(update));
  };
  try {
    const body = { id, name, args, turnId, timeoutMs, listener };
    const outcome = await postCall(url, { token, body, signal, onProgress });
    if (options.json) console.log(visibleJson(outcome));
    else show(outcome);
    return outcome.ok ? EXIT.ok : EXIT_BY_RAN[outcome.error.ran];
  } catch (error) {
    if (!(error instanceof OutcomeLost)) throw error;
    const cause = signal.aborted ? "Interrupted. The tool may have run." : visibleLine(error.message, 2000);
    console.error(`error: ${cause}${turnId === undefined ? "" : " The same command again gets its outcome."}`);
    return EXIT_BY_RAN.maybe;
  }
}

/**
 * Prints an outcome. A pipe gets the result unchanged. On a terminal, and in errors, control characters are made
 * visible.
 */
function show({ error, text, content }: Outcome): void {
  const visible = visibleLines(text.replace(/\n$/, "")).join("\n");
  if (error) console.error(`error: ${visibleLine(error.code)} (ran: ${visibleLine(error.ran)})\n${visible}`);
  else process.stdout.write(process.stdout.isTTY ? `${visible}\n` : text);
  const images = content.filter((block) => block.type === "image").length;
  if (images > 0) console.error(`Images not shown: ${images}. Use --json to get them.`);
}
