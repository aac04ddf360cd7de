import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { listProcesses, type ProcessEntry } from "./process-table.js";

// Time to remove a lock file or a half-written output after SIGTERM.
const GRACE_MS = 1000;
// A process that is stuck in the kernel, or is another user's, may outlast SIGKILL. It must not hold up the call.
const KILL_WAIT_MS = 2000;
const MAX_FREEZE_ROUNDS = 10;

/**
 * All the processes that a command started, detached ones included. A member is a process that is in the shell's
 * session, inherited the marker, was a member at the last scan, or is the child or in the session of a member.
 */
export class ProcessTree {
  /** The members at the last scan: start times by pid. */
  known = new Map<number, string>();
  #shell: number | undefined;

  /**
   * @param marker Text that these processes inherit, and no others have.
   * @param shell The id of a child of this process that leads its own session.
   */
  constructor(
    private readonly marker: string,
    shell?: number,
  ) {
    this.#shell = shell;
  }

  /** The shell's pid. Unset once the shell has exited, since the pid may be reused. */
  get shell(): number | undefined {
    return this.#shell;
  }

  /** Scans for processes left in the shell's session, before the shell's pid can be reused. */
  shellExited(): void {
    this.#scan();
    this.#shell = undefined;
  }

  /** Takes on another tree's processes, and forgets those that have ended. */
  adopt(other: ProcessTree): void {
    if (other.known.size === 0) return;
    for (const [pid, started] of other.known) this.known.set(pid, started);
    this.#scan();
  }

  /** Asks every process to end, and kills those that do not. Resolves once they are gone. */
  async end(): Promise<void> {
    if (process.platform !== "win32") {
      const members = this.#scan();
      for (const { pid } of members) send(pid, "SIGTERM");
      // A stopped process cannot act on SIGTERM.
      for (const { pid } of members) send(pid, "SIGCONT");
      if (await this.#emptied(GRACE_MS)) return;
    }
    this.kill();
    await this.#emptied(KILL_WAIT_MS);
  }

  /** Kills every process without waiting. */
  kill(): void {
    if (process.platform === "win32") {
      const taskkill = join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe");
      if (this.#shell) spawnSync(taskkill, ["/pid", String(this.#shell), "/t", "/f"], { windowsHide: true });
      return;
    }
    // The members are stopped first, so that none can start a child between being found and being killed.
    const frozen = new Set<number>();
    for (let round = 0; round < MAX_FREEZE_ROUNDS; round++) {
      const found = this.#scan().filter(({ pid }) => !frozen.has(pid));
      if (found.length === 0) break;
      for (const { pid } of found) {
        send(pid, "SIGSTOP");
        frozen.add(pid);
      }
    }
    if (this.#shell) send(-this.#shell, "SIGKILL");
    for (const pid of frozen) send(pid, "SIGKILL");
  }

  async #emptied(withinMs: number): Promise<boolean> {
    for (let waited = 0, pause = 5; waited < withinMs; waited += pause, pause = Math.min(2 * pause, 100)) {
      await delay(pause);
      if (!this.#shell && this.#scan().length === 0) return true;
    }
    return false;
  }

  /**
   * The living members. The shell comes first: if its child were signalled before it, the shell would run its next
   * command.
   */
  #scan(): ProcessEntry[] {
    const all = listProcesses();
    const members = new Set(all.filter(({ pid }) => pid === this.#shell));
    const followers = new Map<number, ProcessEntry[]>();
    for (const entry of all) {
      const { pid, parent, leader, started } = entry;
      if (leader === this.#shell || this.known.get(pid) === started || entry.inherits(this.marker)) members.add(entry);
      for (const followed of [parent, leader]) {
        if (!followers.get(followed)?.push(entry)) followers.set(followed, [entry]);
      }
    }
    // Iterating over a Set also visits what is added on the way.
    for (const { pid } of members) for (const follower of followers.get(pid) ?? []) members.add(follower);
    this.known = new Map(Array.from(members, ({ pid, started }) => [pid, started]));
    return [...members];
  }
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // The process has just ended, or is another user's.
  }
}
