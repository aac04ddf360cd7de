import { constants } from "node:os";
import type { TaskSummary } from "../../../protocol/builtin/shell.js";
import { ProcessTree } from "../../process/process-tree.js";
import type { Child, Input, Launch } from "./launch.js";
import type { Output, StreamName, Streams } from "./output.js";

// How long the pipes are read after the shell has exited, if a child of it keeps them open.
const DRAIN_MS = 100;

type Watcher = (stream: StreamName, text: string) => void;

/** One run of bash, with its output. */
export class Command {
  readonly tree: ProcessTree;
  /** Resolves once bash has started, and rejects if the system could not start it. */
  readonly started: Promise<void>;
  /** Resolves when the status and the output are final. Never rejects. */
  readonly finished: Promise<void>;
  /** Resolves when the output pipes have closed. A process left in the background can keep them open for long. */
  readonly pipesClosed: Promise<unknown>;
  readonly output: Output;
  readonly input: Input | undefined;
  status: TaskSummary["status"] = "running";
  /** The signal that ended the shell, if one did. */
  signal: NodeJS.Signals | null = null;

  #exitCode: number | null = null;
  #stopping: { status: "timeout" | "cancelled"; done: Promise<void> } | undefined;
  #giveUp = () => {};
  readonly #child: Child;
  readonly #notes: Launch["notes"];
  readonly #watchers = new Set<Watcher>();
  readonly #waiters = new Set<() => void>();

  /** @param marker The name of a variable by which the command's processes are known. */
  constructor(launch: Launch, marker: string) {
    const child = launch.spawn(launch, marker, (stream, text) => {
      for (const watcher of this.#watchers) watcher(stream, text);
    });
    this.#child = child;
    this.#notes = launch.notes;
    this.tree = new ProcessTree(`${marker}=`, child.pid);
    this.started = child.started;
    this.pipesClosed = child.outputClosed;
    this.output = child.output;
    this.input = child.input;
    this.finished = this.#run(launch.timeoutMs);
  }

  get exitCode(): number | null {
    return this.status === "exited" ? this.#exitCode : null;
  }

  notesOn(shown: Streams): string[] {
    return this.#notes?.(shown, this.exitCode) ?? [];
  }

  /** Calls `watcher` with each piece of output from now on, until the returned function is called. */
  watch(watcher: Watcher): () => void {
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }

  /** Resolves when the command finishes, the time passes or the signal fires. No timer or listener is left behind. */
  wait(timeoutMs: number, signal: AbortSignal): Promise<void> {
    if (this.status !== "running" || signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        signal.removeEventListener("abort", wake);
        this.#waiters.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, timeoutMs);
      signal.addEventListener("abort", wake);
      this.#waiters.add(wake);
    });
  }

  /**
   * Ends all the command's processes. If the shell has already exited, its status stands and only leftover processes
   * are ended.
   */
  async stop(status: "timeout" | "cancelled"): Promise<void> {
    this.#stopping ??= { status, done: this.tree.end().then(() => this.#giveUp()) };
    await this.#stopping.done;
    await this.finished;
    this.closePipes();
  }

  closePipes(): void {
    this.#child.closeOutput();
  }

  async #run(timeoutMs: number | undefined): Promise<void> {
    const timer = timeoutMs === undefined ? undefined : setTimeout(() => this.stop("timeout"), timeoutMs);
    await new Promise<void>((resolve) => {
      this.#giveUp = resolve;
      this.#child.onExit((code, signal) => {
        this.tree.shellExited();
        this.signal = signal;
        this.#exitCode = signal ? 128 + constants.signals[signal] : code;
        resolve();
      });
    });
    clearTimeout(timer);
    const stopping = this.#stopping;
    await stopping?.done;
    await this.#drain();
    this.#child.finish();
    this.status = stopping?.status ?? "exited";
    for (const wake of this.#waiters) wake();
  }

  #drain(): Promise<unknown> {
    let timer: NodeJS.Timeout;
    // `setImmediate` lets the event loop read the pipes once more, however late the timer fired.
    const waited = new Promise((resolve) => {
      timer = setTimeout(() => setImmediate(resolve), DRAIN_MS);
    });
    return Promise.race([this.pipesClosed, waited]).then(() => clearTimeout(timer));
  }
}
