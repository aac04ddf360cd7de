import { setTimeout as delay } from "node:timers/promises";
import { ProtocolError, SdkError, SdkErrorCode } from "@modelcontextprotocol/client";
import { defineForeignTool } from "../../base/define-tool.js";
import { isText } from "../../base/options.js";
import { toValue } from "../../base/values.js";
import { describeThrown } from "../../protocol/errors.js";
import { defaultLimits } from "../../protocol/limits.js";
import type { Tool, ToolContext } from "../../protocol/tool.js";
import { ToolError } from "../../protocol/tool-error.js";
import { isRecord } from "../../protocol/value.js";
import type { McpServerConfig } from "./config.js";
import { Connection } from "./connection.js";
import { portableName } from "./names.js";
import { type OutputCheck, outputCheck } from "./output-check.js";

/**
 * What has happened to one MCP server. `tools`: the server has started, or its list has changed. `down`: the server
 * stopped or could not start, and `stderr` is the end of its error output.
 */
export type McpServerEvent =
  | { server: string; type: "tools"; tools: string[] }
  | { server: string; type: "down"; reason: string; stderr: string; restartInMs: number }
  | { server: string; type: "warning"; message: string };

const MIN_RESTART_MS = 250;
/** The longest wait before a restart. A process that stays up this long resets the wait to the minimum. */
const MAX_RESTART_MS = 30_000;
/**
 * The pause between listings, so that a server that announces a change after every listing cannot keep the host busy.
 */
const RELIST_PAUSE_MS = 100;

/** One configured server, kept running until it is closed. */
export class LentServer {
  /** The server's tools. They stay on offer during a restart, so that a model's list does not flicker. */
  tools: Tool[] = [];
  /** Resolves when the server has first listed its tools or failed. */
  readonly tried: Promise<void>;
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;
  #tried = (): void => {};
  #connection: Connection | undefined;
  /** The JSON of the list that `tools` was made from. Unset while the server is down. */
  #listed: string | undefined;
  #restartAt = 0;
  #probe = false;

  constructor(
    readonly name: string,
    private readonly config: McpServerConfig,
    private readonly timeoutMs: number,
    private readonly report: (event: McpServerEvent) => void,
  ) {
    this.tried = new Promise((resolve) => (this.#tried = resolve));
    this.#running = this.#keepRunning().finally(this.#tried);
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await Promise.all([this.#connection?.process.close(), this.#running]);
  }

  async #keepRunning(): Promise<void> {
    const { signal } = this.#stop;
    for (let restartInMs = MIN_RESTART_MS; !signal.aborted; restartInMs = Math.min(2 * restartInMs, MAX_RESTART_MS)) {
      const { reason, stderr, upMs } = await this.#run();
      if (signal.aborted) return;
      if (upMs > MAX_RESTART_MS) restartInMs = MIN_RESTART_MS;
      this.#restartAt = performance.now() + restartInMs;
      this.report({ server: this.name, type: "down", reason, stderr, restartInMs });
      this.#tried();
      await delay(restartInMs, undefined, { signal }).catch(() => {});
    }
  }

  /** Starts the server, and keeps `tools` up to date until the process ends. */
  async #run(): Promise<{ reason: string; stderr: string; upMs: number }> {
    let stale = false;
    let wake = (): void => {};
    const connection = new Connection(this.name, this.config, this.#probe, () => {
      stale = true;
      wake();
    });
    const { process } = connection;
    this.#connection = connection;
    let upSince: number | undefined;
    let opened = false;
    let failure: unknown;
    try {
      await connection.open(this.timeoutMs);
      opened = true;
      this.#take(await connection.list(this.timeoutMs));
      this.#tried();
      upSince = performance.now();
      let ended = false;
      void connection.ended.then(() => {
        ended = true;
        wake();
      });
      while (!ended) {
        if (!stale) await new Promise<void>((resolve) => (wake = resolve));
        else {
          stale = false;
          await this.#relist(connection);
        }
      }
    } catch (error) {
      failure = error;
    }
    this.#listed = undefined;
    await process.close();
    if (!opened && failure instanceof ProtocolError && !this.#probe && !this.#stop.signal.aborted) {
      // The server refused `initialize`, so it may speak only MCP revision 2026-07-28.
      this.#probe = true;
      return this.#run();
    }
    const upMs = upSince === undefined ? 0 : performance.now() - upSince;
    return { reason: this.#reason(failure, process.cause), stderr: process.stderr.trim(), upMs };
  }

  #reason(failure: unknown, cause: string | undefined): string {
    const code = failure instanceof SdkError ? failure.code : undefined;
    if (code === SdkErrorCode.RequestTimeout) return `it did not answer within ${this.timeoutMs} ms`;
    const lost = failure === undefined || code === SdkErrorCode.ConnectionClosed;
    return lost ? (cause ?? "it closed its connection") : describeThrown(failure);
  }

  async #relist(connection: Connection): Promise<void> {
    try {
      this.#take(await connection.list(this.timeoutMs));
    } catch (error) {
      if (connection.process.accepting) this.#warn(`Its changed tools could not be listed: ${describeThrown(error)}`);
    }
    await delay(RELIST_PAUSE_MS);
  }

  #take(declared: unknown[]): void {
    const listed = JSON.stringify(declared);
    if (listed === this.#listed) return;
    this.#listed = listed;
    const tools = new Map<string, Tool>();
    for (const declaration of declared) {
      const { name } = isRecord(declaration) ? declaration : { name: undefined };
      try {
        if (typeof name !== "string" || name === "") throw new Error("it has no name");
        const tool = this.#toolOf(name, toValue(declaration, defaultLimits) as Record<string, unknown>);
        if (tools.has(tool.name)) throw new Error("it is listed twice, and the first stands");
        tools.set(tool.name, tool);
      } catch (error) {
        this.#warn(`The tool ${JSON.stringify(name ?? "")} is left out: ${describeThrown(error)}`);
      }
    }
    this.tools = [...tools.values()];
    this.report({ server: this.name, type: "tools", tools: [...tools.keys()] });
  }

  #toolOf(name: string, declaration: Record<string, unknown>): Tool {
    const { description, title, inputSchema, outputSchema, annotations, execution } = declaration;
    if (!isRecord(inputSchema) || "~standard" in inputSchema) throw new Error("its inputSchema is not a JSON Schema");
    if (isRecord(execution) && execution.taskSupport === "required") {
      throw new Error('it can be called only as an MCP task (taskSupport is "required")');
    }
    const check = isRecord(outputSchema) ? outputCheck(outputSchema) : undefined;
    const descriptions = [description, title, isRecord(annotations) && annotations.title];
    // Where a hint is missing or malformed, MCP's default is the most careful reading.
    const hints = isRecord(annotations) && this.config.trustAnnotations !== false ? annotations : {};
    const reads = hints.readOnlyHint === true;
    return defineForeignTool({
      name: portableName(this.name, name),
      description: descriptions.find(isText) ?? "",
      input: inputSchema,
      effect: reads ? "read" : hints.destructiveHint === false ? "write" : "destructive",
      idempotent: reads || hints.idempotentHint === true,
      outbound: hints.openWorldHint !== false,
      guarded: true,
      source: this.name,
      run: (args: Record<string, unknown>, context) => this.#call(name, args, context, check),
    });
  }

  #call(tool: string, args: Record<string, unknown>, context: ToolContext, check?: OutputCheck): Promise<unknown> {
    const connection = this.#connection;
    if (this.#listed !== undefined && connection?.process.accepting) return connection.call(tool, args, context, check);
    const server = `The MCP server ${JSON.stringify(this.name)}`;
    const refusal = { code: "unavailable", ran: "no" } as const;
    if (this.#stop.signal.aborted) throw new ToolError(`${server} was shut down.`, { ...refusal, retryable: false });
    const retryAfterMs = Math.ceil(Math.max(MIN_RESTART_MS, this.#restartAt - performance.now()));
    throw new ToolError(`${server} is restarting or stuck, so nothing ran. Try again.`, { ...refusal, retryAfterMs });
  }

  #warn(message: string): void {
    this.report({ server: this.name, type: "warning", message });
  }
}
