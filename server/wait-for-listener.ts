import { checkDuration, checkId, checkKeys, checkSignal } from "../base/options.js";
import { ToolferryError } from "../protocol/errors.js";
import type { EventBus } from "./events.js";
import type { Conversations } from "./hook/conversations.js";
import type { Listener, ListenerInfo } from "./hook/listener.js";
import { onAbort } from "./hook/signals.js";

/** What `waitForListener` waits for. */
export interface WaitOptions {
  /** 300 s by default. */
  timeoutMs?: number;
  /** Ends the wait, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Only a listener that offers this tool. */
  tool?: string;
  /** Only the listener of this name. */
  name?: string;
}

export function checkWaitOptions(options: WaitOptions): void {
  checkKeys("waitForListener", options, ["timeoutMs", "signal", "tool", "name"]);
  checkDuration("timeoutMs", options.timeoutMs, 0);
  checkSignal(options.signal);
  if (options.tool !== undefined) checkId("waitForListener: tool", options.tool);
  if (options.name !== undefined) checkId("waitForListener: name", options.name);
}

/** Resolves with the first listener that fits, now or when it joins. */
export async function waitForListener(
  { conversations, events, closed }: { conversations: Conversations; events: EventBus; closed: AbortSignal },
  conversationId: string,
  { timeoutMs = 300_000, signal, tool, name }: WaitOptions,
): Promise<ListenerInfo> {
  const fits = (listener: Listener): boolean =>
    (name === undefined ? !listener.watch || listener.tools.size > 0 : listener.name === name) &&
    (tool === undefined || listener.tools.has(tool));
  const undo: (() => void)[] = [];
  try {
    return await new Promise<ListenerInfo>((resolve, reject) => {
      const look = (): void => {
        const found = conversations.find(conversationId).listeners.find(fits);
        if (signal?.aborted) reject(signal.reason);
        else if (closed.aborted) reject(new ToolferryError("closed", "The server has closed."));
        else if (found) resolve(found.info);
      };
      const message = `No listener joined conversation "${conversationId}" within ${timeoutMs} ms.`;
      const timer = setTimeout(() => reject(new ToolferryError("timeout", message)), timeoutMs);
      undo.push(() => clearTimeout(timer), onAbort(closed, look));
      undo.push(events.on(conversationId, "listenerJoined", look), events.on(conversationId, "toolsChanged", look));
      if (signal) undo.push(onAbort(signal, look));
      look();
    });
  } finally {
    for (const step of undo) step();
  }
}
