import type { ServerFrame } from "../../protocol/frames.js";
import type { Listener } from "../hook/listener.js";

type Update = ServerFrame<"CallUpdate">;

const MESSAGE = "The server that made this call has stopped.";

/**
 * The calls of other servers that our watchers see as open. A call without a turn ends when its server dies,
 * so this server must tell the watchers.
 */
export class ShownCalls {
  readonly #open = new Map<Listener, Map<string, { node: string; update: Update }>>();

  note(watcher: Listener, node: string, update: Update): void {
    const { call } = update;
    if (call.turnId !== undefined || call.progress !== undefined) return;
    const open = this.#open.get(watcher) ?? new Map();
    if (call.state === "finished") open.delete(call.key);
    else open.set(call.key, { node, update: { ...update, call: { ...call, args: undefined } } });
    this.#open.set(watcher, open);
  }

  drop(watcher: Listener): void {
    this.#open.delete(watcher);
  }

  finishThoseOf(isDead: (node: string) => boolean): void {
    for (const [watcher, open] of this.#open) {
      for (const [key, { node, update }] of open) {
        if (!isDead(node)) continue;
        open.delete(key);
        const error = { code: "unavailable", message: MESSAGE, retryable: false, ran: "maybe" };
        const content = [{ type: "text", text: MESSAGE }];
        const outcome = { ok: false, error, content, durationMs: update.call.elapsedMs ?? 0 };
        watcher.peer.send({ ...update, call: { ...update.call, state: "finished", outcome } });
      }
    }
  }

  clear(): void {
    this.#open.clear();
  }
}
