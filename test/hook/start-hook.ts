import { ToolHook } from "toolferry/server";
import { expect, onTestFinished, vi } from "vitest";
import { rawTool } from "../support/raw-client.js";

export const EMPTY = { listeners: 0, pendingCalls: 0, earlyReplies: 0 };

/** Lets every promise job run. The hook uses nothing slower, other than its timers. */
export const flush = () => new Promise((resolve) => setImmediate(resolve));

export const useFakeClock = () => vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance", "Date"] });

/** A hook on a fake clock. When the test ends it is closed, and must leave no timer or entry. */
export function startHook(options: any = {}) {
  useFakeClock();
  const hook = new ToolHook(options);
  const late: any[] = [];
  hook.on("lateReply", (event) => late.push(event));
  onTestFinished(async () => {
    await hook.close();
    const timers = vi.getTimerCount();
    vi.useRealTimers();
    expect({ ...hook.stats(), timers }).toEqual({ ...EMPTY, timers: 0 });
  });

  /** A listener that offers `work` unless told otherwise, and keeps what it is sent. */
  const listen = ({ conversationId = "c1", ...listenerOptions }: any = {}) => {
    const frames: any[] = [];
    const send = (frame: unknown) => void frames.push(frame);
    const info = hook.registerListener(conversationId, { tools: [rawTool("work")], send, ...listenerOptions });
    const sent = async (type: string) => {
      await flush();
      return frames.filter((frame) => frame.type === type);
    };
    return {
      info,
      forwards: () => sent("ToolCallForward"),
      cancels: () => sent("ToolCallCancel"),
      /** Give a forward to reply with its ticket, or only `{ callId }` to reply without. */
      reply: ({ callId, ticket }: any, output?: unknown, fields?: object): any =>
        hook.tryResolve(info, { callId, ticket, output, ...fields }),
      leave: () => hook.unregisterListener(info),
    };
  };
  const dispatch = (call?: object, dispatchOptions?: any): Promise<any> =>
    hook.dispatch("c1", { id: "x", name: "work", ...call }, dispatchOptions);
  const forward = (call?: object, dispatchOptions?: any): any =>
    hook.forward("c1", { id: "x", name: "work", ...call }, dispatchOptions);
  return { hook, late, listen, dispatch, forward };
}

/** Ways for a forwarded call to end with no result, by error code. */
export const ENDINGS: Record<string, (parts: { controller: AbortController; listener: { leave(): void } }) => void> = {
  timeout: () => vi.advanceTimersByTime(300_000),
  cancelled: ({ controller }) => controller.abort(),
  disconnected: ({ listener }) => listener.leave(),
};
