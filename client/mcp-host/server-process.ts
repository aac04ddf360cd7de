import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { ProcessTree } from "../process/process-tree.js";
import { Watchdog } from "../process/watchdog.js";
import type { McpServerConfig } from "./config.js";
import { serverEnvironment } from "./environment.js";

const MiB = 1024 * 1024;
/** Fits the largest result that can be forwarded, in base64. It also limits the input queued for a server. */
const MAX_MESSAGE_BYTES = 64 * MiB;
const STDERR_CHARS = 500;
/**
 * How long a server has to exit once its stdin is closed, and how long its last output may take after it has exited.
 */
const GRACE_MS = 500;

const living = new Set<ProcessTree>();

function killAll(): void {
  for (const tree of living) tree.kill();
}

/**
 * One process of an MCP server, as a transport for the SDK. The SDK's stdio transport signals only its direct child,
 * which is often `npx` or a shell, and misses a crash while a grandchild holds the pipes.
 */
export class ServerProcess implements Transport {
  onclose: Transport["onclose"];
  onerror: Transport["onerror"];
  onmessage: Transport["onmessage"];
  /**
   * The end of the server's error output. The SDK recognises a stdio transport by its `stderr` and `pid` properties.
   */
  stderr = "";
  pid: number | undefined;
  /** Why the process ended. Unset if the host had to signal it. */
  cause: string | undefined;
  #running: { child: ChildProcessWithoutNullStreams; tree: ProcessTree; watchdog: Watchdog } | undefined;
  #reading: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  #signalled = false;

  constructor(private readonly config: McpServerConfig) {}

  /** Whether a request written now would reach the server. */
  get accepting(): boolean {
    return (
      !this.#closing && this.#running !== undefined && this.#running.child.stdin.writableLength < MAX_MESSAGE_BYTES
    );
  }

  async start(): Promise<void> {
    const { command, args = [], env, unsetEnv, cwd } = this.config;
    if (this.#closing) throw new Error("it was stopped");
    if (cwd !== undefined && !existsSync(cwd)) throw new Error(`its folder ${cwd} does not exist`);
    const marker = `TOOLFERRY_MCP_${randomBytes(8).toString("hex")}`;
    const child = spawn(command, args, {
      cwd,
      env: { ...serverEnvironment(env, unsetEnv), [marker]: "1" },
      // In a session of its own, the server cannot read the terminal and does not get the host's Ctrl-C.
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    if (child.pid === undefined) {
      const [error] = (await once(child, "error")) as [NodeJS.ErrnoException];
      throw error.code === "ENOENT" ? new Error(`the command ${JSON.stringify(command)} was not found`) : error;
    }
    this.pid = child.pid;
    const tree = new ProcessTree(marker, child.pid);
    const watchdog = new Watchdog(marker);
    this.#running = { child, tree, watchdog };
    if (living.size === 0) process.on("exit", killAll);
    living.add(tree);
    watchdog.guard([tree]);
    child.on("exit", (code, signal) => {
      tree.shellExited();
      watchdog.guard([tree]);
      if (!this.#signalled) this.cause ??= signal ? `it was killed by ${signal}` : `it exited with code ${code}`;
      void this.close();
    });
    for (const source of [child, child.stdin, child.stderr]) source.on("error", () => void this.close());
    child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr = (this.stderr + text).slice(-STDERR_CHARS)));
    this.#reading = this.#read(child.stdout);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    // A request made during shutdown is not written. It fails with the pending requests, once the exit cause is known.
    if (!this.#closing) this.#running?.child.stdin.write(serializeMessage(message));
  }

  /** Resolves once the server and every process that it started are gone. */
  close(): Promise<void> {
    this.#closing ??= this.#end().finally(() => this.onclose?.());
    return this.#closing;
  }

  async #end(): Promise<void> {
    if (!this.#running) return;
    const { child, tree, watchdog } = this.#running;
    const signal = AbortSignal.timeout(GRACE_MS);
    const exited = tree.shell === undefined || once(child, "exit", { signal }).catch(() => {});
    child.stdin.end();
    await Promise.race([Promise.all([exited, this.#reading]), once(signal, "abort")]);
    this.#signalled = true;
    await tree.end();
    watchdog.dismiss();
    living.delete(tree);
    if (living.size === 0) process.off("exit", killAll);
    for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
  }

  async #read(output: AsyncIterable<Buffer>): Promise<void> {
    const buffer = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_BYTES });
    try {
      for await (const chunk of output) {
        try {
          buffer.append(chunk);
        } catch {
          this.cause ??= `it sent a message of over ${MAX_MESSAGE_BYTES / MiB} MiB`;
          break;
        }
        let afterNotification = false;
        for (let message = nextMessage(buffer); message; message = nextMessage(buffer)) {
          // The SDK handles a result at once but a notification later. Without this pause it would drop a call's last
          // progress.
          if (afterNotification && "id" in message) await nextTurn();
          afterNotification = !("id" in message);
          this.onmessage?.(message);
        }
      }
    } catch {
      // The pipe broke or was destroyed, which is handled like its normal end.
    }
    void this.close();
  }
}

function nextMessage(buffer: ReadBuffer): JSONRPCMessage | null {
  for (;;) {
    try {
      return buffer.readMessage();
    } catch {
      // Some servers log to stdout by mistake. The buffer has dropped the bad line, so the loop reads the next.
    }
  }
}
