import { type ChildProcess, spawn } from "node:child_process";
import { closeSync } from "node:fs";
import { constants } from "node:os";
import { StringDecoder } from "node:string_decoder";
import { TerminalText } from "../../../base/text/terminal-text.js";
import type { BashOutput, TaskSummary } from "../../../protocol/builtin/shell.js";
import { ProcessTree } from "../../process/process-tree.js";
import { BoundedText } from "./bounded-text.js";
import { openPipes, type Reader } from "./pipes.js";

// How long the pipes are read after the shell has exited, if a child of it keeps them open.
const DRAIN_MS = 100;
const GAP_ADVICE = " The host did not keep them. To see them, redirect the output to a file.";

export type StreamName = "stdout" | "stderr";
type Watcher = (stream: StreamName, text: string) => void;

/** All that it takes to run a command. */
export interface Launch {
  bash: string;
  command: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
  timeoutMs: number | undefined;
  maxOutputChars: number;
  maxTextChars: number;
}

/** One run of bash, with its output. */
export class Command {
  readonly tree: ProcessTree;
  /** Resolves once bash has started, and rejects if the system could not start it. */
  readonly started: Promise<void>;
  /** Resolves when the status and the output are final. Never rejects. */
  readonly finished: Promise<void>;
  /** Resolves when the output pipes have closed. A process left in the background can keep them open for long. */
  readonly pipesClosed: Promise<unknown>;
  status: TaskSummary["status"] = "running";
  /** The signal that ended the shell, if one did. */
  signal: NodeJS.Signals | null = null;

  #exitCode: number | null = null;
  #stopping: { status: "timeout" | "cancelled"; done: Promise<void> } | undefined;
  #giveUp = () => {};
  readonly #child: ChildProcess;
  readonly #readers: Reader[];
  readonly #streams: Record<StreamName, { raw: BoundedText; shown: TerminalText }>;
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  readonly #watchers = new Set<Watcher>();
  readonly #waiters = new Set<() => void>();

  /** @param marker The name of a variable by which the command's processes are known. */
  constructor(launch: Launch, marker: string) {
    const stream = () => ({
      raw: new BoundedText(launch.maxOutputChars),
      shown: new TerminalText(launch.maxTextChars, GAP_ADVICE),
    });
    this.#streams = { stdout: stream(), stderr: stream() };
    const { child, readers } = spawnBash(launch, marker);
    this.#child = child;
    this.#readers = readers;
    this.tree = new ProcessTree(`${marker}=`, child.pid);
    this.started = new Promise((resolve, reject) => child.on("spawn", resolve).on("error", reject));
    this.pipesClosed = Promise.all(readers.map((reader, fd) => this.#read(reader, fd === 0 ? "stdout" : "stderr")));
    this.finished = this.#run(launch.timeoutMs);
  }

  /** The streams as they were printed, for programs. */
  get output(): BashOutput {
    const { stdout, stderr } = this.#streams;
    return { stdout: stdout.raw.toString(), stderr: stderr.raw.toString(), exit_code: this.exitCode };
  }

  /** The streams as a terminal would show them, for the model. */
  get shown(): Record<StreamName, string> {
    const { stdout, stderr } = this.#streams;
    return { stdout: stdout.shown.toString(), stderr: stderr.shown.toString() };
  }

  get exitCode(): number | null {
    return this.status === "exited" ? this.#exitCode : null;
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
    for (const reader of this.#readers) reader.destroy();
  }

  async #run(timeoutMs: number | undefined): Promise<void> {
    const timer = timeoutMs === undefined ? undefined : setTimeout(() => this.stop("timeout"), timeoutMs);
    await new Promise<void>((resolve) => {
      this.#giveUp = resolve;
      this.#child.on("error", () => resolve());
      this.#child.on("exit", (code, signal) => {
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
    for (const stream of ["stdout", "stderr"] as const) this.#append(stream, this.#decoders[stream].end());
    this.status = stopping?.status ?? "exited";
    this.#child.unref();
    for (const reader of this.#readers) reader.unref?.();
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

  #read(reader: Reader, stream: StreamName): Promise<unknown> {
    // Output after the command's end is read and dropped: closing the pipe would kill a server left running on purpose.
    reader.on("data", (bytes: Buffer) => {
      if (this.status === "running") this.#append(stream, this.#decoders[stream].write(bytes));
    });
    return new Promise((resolve) => reader.on("error", resolve).on("close", resolve));
  }

  #append(stream: StreamName, text: string): void {
    if (text === "") return;
    this.#streams[stream].raw.append(text);
    this.#streams[stream].shown.append(text);
    for (const watcher of this.#watchers) watcher(stream, text);
  }
}

function spawnBash({ bash, command, cwd, env }: Launch, marker: string): { child: ChildProcess; readers: Reader[] } {
  const pipes = openPipes(marker);
  try {
    // Under sshd bash would read ~/.bashrc, which may bring back the secrets that were withheld.
    const child = spawn(bash, ["--norc", "-c", "--", command], {
      argv0: "bash",
      cwd,
      env: { ...env, [marker]: "1" },
      // A new session has no terminal to prompt on, and separates the command's processes from the host's.
      detached: process.platform !== "win32",
      windowsHide: true,
      stdio: ["ignore", pipes?.[0].writeFd ?? "pipe", pipes?.[1].writeFd ?? "pipe"],
    });
    // Node leaves the streams out when it has run out of file descriptors.
    const readers = pipes?.map(({ reader }) => reader) ?? ([child.stdout, child.stderr].filter(Boolean) as Reader[]);
    return { child, readers };
  } finally {
    for (const { writeFd } of pipes ?? []) closeSync(writeFd);
  }
}
