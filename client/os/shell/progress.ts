import { BoundedText } from "./bounded-text.js";
import type { Command } from "./command.js";
import type { StreamName } from "./output.js";

// Updates are sent at most this often, which is enough to look live.
const INTERVAL_MS = 100;
// One noisy command must not fill the connection that other calls share.
const MAX_STREAMED_CHARS = 1_000_000;

/**
 * Sends what a command prints from now on as `{ stdout }` and `{ stderr }` updates: at once after a silence, and then
 * in batches. If the command's output fits `limit`, the pieces add up to exactly that output.
 * @returns A function that sends what is left, and stops.
 */
export function streamOutput(command: Command, limit: number, send: (update: object) => void): () => void {
  const unsent = new Map<StreamName, BoundedText>();
  const maxStreamed = Math.max(MAX_STREAMED_CHARS, limit);
  const sent = { stdout: 0, stderr: 0 };
  let timer: NodeJS.Timeout | undefined;

  const flush = () => {
    for (const [stream, text] of unsent) {
      const piece = text.toString();
      sent[stream] += piece.length;
      const note = sent[stream] > maxStreamed ? "\n[... No more is streamed. The result has the end. ...]\n" : "";
      send({ [stream]: piece + note });
    }
    unsent.clear();
  };
  const tick = () => {
    timer = unsent.size > 0 ? setTimeout(tick, INTERVAL_MS) : undefined;
    flush();
  };
  const unwatch = command.watch((stream, text) => {
    if (sent[stream] > maxStreamed) return;
    const gathered = unsent.get(stream) ?? new BoundedText(limit);
    gathered.append(text);
    unsent.set(stream, gathered);
    if (!timer) tick();
  });

  return () => {
    unwatch();
    clearTimeout(timer);
    flush();
  };
}
