import type { Output, StreamName, Streams } from "./output.js";

/** A program and its arguments. */
export type Argv = [program: string, ...args: string[]];

/** All that it takes to run a command. */
export interface Launch {
  /** bash with the command, or the program that confines it. */
  argv: Argv;
  argv0?: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
  timeoutMs: number | undefined;
  /** Starts `argv`, on pipes or on a terminal. */
  spawn: Spawn;
  /** What the model should know besides this output, such as that the sandbox stopped the command. */
  notes?(shown: Streams, exitCode: number | null): string[];
}

/** @param marker The name of a variable by which the command's processes are known. */
export type Spawn = (launch: Launch, marker: string, onText: (stream: StreamName, text: string) => void) => Child;

/** A command's first process, with its input and output. */
export interface Child {
  pid: number | undefined;
  /** Resolves once the process has started, and rejects if the system could not start it. */
  started: Promise<void>;
  /** Calls `listener` in the tick in which the process is known to have ended, before its pid can be reused. */
  onExit(listener: (code: number | null, signal: NodeJS.Signals | null) => void): void;
  /** Resolves when no more output can come. A process left in the background can put that off for long. */
  outputClosed: Promise<unknown>;
  output: Output;
  /** Absent if the command's stdin is empty. */
  input: Input | undefined;
  /** Makes the output final, and lets the host exit while processes that the command left are running. */
  finish(): void;
  closeOutput(): void;
}

/** A command's stdin. */
export interface Input {
  readonly open: boolean;
  /** The bytes that wait in the host, because the command has not read earlier ones. */
  readonly unsent: number;
  write(text: string): void;
  end(): void;
}
