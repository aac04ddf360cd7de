import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Listener } from "../../client/listener.js";
import { describeThrown } from "../../protocol/errors.js";
import type { Activity } from "./activity.js";

/** Until `signal` fires, the line `stop`, typed between prompts, stops every call and task of the listeners' conversations. */
export function stopWhenTyped(listeners: () => Listener[], activity: Activity, signal: AbortSignal): void {
  const { stdin, stdout } = process;
  if (!stdin.isTTY || !stdout.isTTY || signal.aborted) return;
  const read = (line: Buffer | string): void => {
    // In raw mode the keys are a prompt's.
    if (!stdin.isRaw && /^\s*stop\s*$/im.test(String(line))) void stopCalls(listeners(), activity);
  };
  const release = (): void => void stdin.off("data", read).pause();
  const follow = async (): Promise<void> => {
    const mayRead = await isInForeground();
    if (signal.aborted) return;
    if (mayRead) stdin.off("data", read).on("data", read).resume();
    else release();
  };
  void follow();
  process.on("SIGCONT", follow);
  signal.addEventListener("abort", () => {
    process.off("SIGCONT", follow);
    release();
  });
  activity.show("note", "To stop the agent's calls and stay connected, type stop and press Enter.");
}

async function stopCalls(listeners: Listener[], activity: Activity): Promise<void> {
  let stopped = 0;
  let failed = false;
  const stop = async (listener: Listener): Promise<void> => {
    const count = await listener.stop().catch((error) => {
      activity.show("bad", `Could not stop the calls of ${listener.conversationId}: ${describeThrown(error)}`);
      failed = true;
      return 0;
    });
    stopped += count;
  };
  // A server takes only so many requests at a time from one client.
  for (let at = 0; at < listeners.length; at += 100) await Promise.all(listeners.slice(at, at + 100).map(stop));
  const tasks = failed ? "" : " Any background tasks are ended too.";
  activity.show("note", `Stopped ${stopped} ${stopped === 1 ? "call" : "calls"}.${tasks}`);
}

/** The system suspends a background job that reads its terminal. Without `ps`, as on Windows, the host takes itself to be in front. */
async function isInForeground(): Promise<boolean> {
  const listing = promisify(execFile)("/bin/ps", ["-o", "tpgid=", "-o", "pgid=", "-p", String(process.pid)]);
  const { stdout } = await listing.catch(() => ({ stdout: "" }));
  const [inFront, own] = stdout.trim().split(/\s+/);
  return own === undefined || inFront === own;
}
