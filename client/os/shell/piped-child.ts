import { type ChildProcess, spawn } from "node:child_process";
import { closeSync } from "node:fs";
import type { Writable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import type { Input, Launch, Spawn } from "./launch.js";
import { type OutputLimits, PipedOutput, type StreamName } from "./output.js";
import { openPipes, type Reader } from "./pipes.js";

const STREAMS = ["stdout", "stderr"] as const;

/** Starts commands without a terminal. Only a task has a stdin, and output that can be read from a position. */
export function onPipes(limits: OutputLimits, isTask: boolean): Spawn {
  return (launch, marker, onText) => {
    const { child, readers, writer } = start(launch, marker, isTask);
    const output = new PipedOutput(limits, isTask);
    const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
    let finished = false;
    const append = (stream: StreamName, text: string) => {
      if (text === "") return;
      output.append(stream, text);
      onText(stream, text);
    };
    const closings = STREAMS.map((stream, index) => {
      const reader = readers[index];
      // Output after the command's end is read and dropped: closing the pipe would kill a server left running on purpose.
      reader?.on("data", (bytes: Buffer) => finished || append(stream, decoders[stream].write(bytes)));
      return reader && new Promise((resolve) => reader.on("error", resolve).on("close", resolve));
    });
    return {
      pid: child.pid,
      started: new Promise((resolve, reject) => child.on("spawn", resolve).on("error", reject)),
      onExit: (listener) => child.on("exit", listener).on("error", () => listener(null, null)),
      outputClosed: Promise.all(closings),
      output,
      input: writer ? inputOn(writer) : undefined,
      finish() {
        for (const stream of STREAMS) append(stream, decoders[stream].end());
        finished = true;
        writer?.destroy();
        child.unref();
        for (const reader of readers) reader.unref?.();
      },
      closeOutput() {
        for (const reader of readers) reader.destroy();
      },
    };
  };
}

function inputOn(writer: Writable): Input {
  // A write fails once the command has closed its stdin, and `open` then says so.
  writer.on("error", () => {});
  return {
    get open() {
      return writer.writable;
    },
    get unsent() {
      return writer.writableLength;
    },
    write: (text) => writer.write(text),
    end: () => writer.end(() => writer.destroy()),
  };
}

function start(
  { argv: [program, ...args], argv0, cwd, env }: Launch,
  marker: string,
  withInput: boolean,
): { child: ChildProcess; readers: Reader[]; writer: Writable | null } {
  const pipes = openPipes(marker, withInput);
  const outputs = pipes ? [pipes.stdout, pipes.stderr] : [];
  try {
    const child = spawn(program, args, {
      argv0,
      cwd,
      env: { ...env, [marker]: "1" },
      // A new session has no terminal to prompt on, and separates the command's processes from the host's.
      detached: process.platform !== "win32",
      windowsHide: true,
      stdio: [
        pipes?.stdin?.readFd ?? (withInput ? "pipe" : "ignore"),
        pipes?.stdout.writeFd ?? "pipe",
        pipes?.stderr.writeFd ?? "pipe",
      ],
    });
    // Node leaves the streams out when it has run out of file descriptors.
    const own = [child.stdout, child.stderr].filter(Boolean) as Reader[];
    return {
      child,
      readers: pipes ? outputs.map(({ reader }) => reader) : own,
      writer: pipes?.stdin?.writer ?? child.stdin,
    };
  } catch (thrown) {
    pipes?.stdin?.writer.destroy();
    throw thrown;
  } finally {
    for (const { writeFd } of outputs) closeSync(writeFd);
    if (pipes?.stdin) closeSync(pipes.stdin.readFd);
  }
}
