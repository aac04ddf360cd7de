import { randomBytes } from "node:crypto";
import { describeThrown } from "../../../protocol/errors.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { ProcessTree } from "../../process/process-tree.js";
import { Watchdog } from "../../process/watchdog.js";
import { Command } from "./command.js";
import type { Launch } from "./launch.js";
import { notStarted } from "./launch-checks.js";

// Each running command takes two or three file descriptors, of which a process often has 1,024.
const MAX_RUNNING = 256;

const supervisors = new Map<AbortSignal, Supervisor>();

function killAll(): void {
  for (const supervisor of supervisors.values()) supervisor.kill();
}

/** Starts one listener's commands, and sees that no process of theirs outlives the listener or the host. */
export class Supervisor {
  /** The prefix of the marker variable that each command's processes inherit. */
  readonly #prefix = `TOOLFERRY_RUN_${randomBytes(8).toString("hex")}_`;
  /** The processes that finished commands left running, as after `server &`. */
  readonly #everything = new ProcessTree(this.#prefix);
  readonly #watchdog = new Watchdog(this.#prefix);
  readonly #running = new Set<Command>();
  readonly #withOpenPipes = new Set<Command>();
  readonly #afterClose: (() => Promise<void>)[] = [];
  #count = 0;

  /** The supervisor of the listener with this signal, which must not have fired. */
  static of(listenerSignal: AbortSignal): Supervisor {
    const existing = supervisors.get(listenerSignal);
    if (existing) return existing;
    const supervisor = new Supervisor();
    if (supervisors.size === 0) process.on("exit", killAll);
    supervisors.set(listenerSignal, supervisor);
    const close = async () => {
      await supervisor.#close();
      supervisors.delete(listenerSignal);
      if (supervisors.size === 0) process.off("exit", killAll);
    };
    listenerSignal.addEventListener("abort", close, { once: true });
    return supervisor;
  }

  /**
   * Starts a command, and calls `use` with it in the same tick, so that no output, signal or other call comes between.
   * @throws ToolError if the command could not start.
   */
  async start<Result>(launch: Launch, use: (command: Command) => Result): Promise<Awaited<Result>> {
    if (this.#running.size >= MAX_RUNNING) {
      const message = `Not run: ${MAX_RUNNING} commands are running, which is the most. Wait for some to finish.`;
      throw new ToolError(message, { code: "limit_reached", retryable: true });
    }
    this.#guard();
    let command: Command;
    try {
      command = new Command(launch, `${this.#prefix}${++this.#count}`);
      if (!command.tree.shell) await command.started;
    } catch (cause) {
      throw notStarted(`The system could not start bash, so nothing ran: ${describeThrown(cause)}`, { cause });
    }
    this.#running.add(command);
    this.#withOpenPipes.add(command);
    this.#guard();
    void command.pipesClosed.then(() => this.#withOpenPipes.delete(command));
    void command.finished.then(() => {
      this.#running.delete(command);
      this.#everything.adopt(command.tree);
      this.#guard();
    });
    return await use(command);
  }

  /** Has `release` called once the listener has closed and its commands have ended. */
  afterClose(release: () => Promise<void>): void {
    this.#afterClose.push(release);
  }

  kill(): void {
    for (const tree of this.#trees()) tree.kill();
  }

  async #close(): Promise<void> {
    await Promise.all(Array.from(this.#running, (command) => command.stop("cancelled")));
    await this.#everything.end();
    for (const command of this.#withOpenPipes) command.closePipes();
    this.#watchdog.dismiss();
    await Promise.all(this.#afterClose.map((release) => release()));
  }

  #guard(): void {
    this.#watchdog.guard(this.#trees());
  }

  #trees(): ProcessTree[] {
    return [...Array.from(this.#running, (command) => command.tree), this.#everything];
  }
}
