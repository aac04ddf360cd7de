import { Client, type Progress, ProtocolError, SdkError, SdkErrorCode } from "@modelcontextprotocol/client";
import * as z from "zod";
import { describeThrown } from "../../protocol/errors.js";
import { MAX_TIMER_MS } from "../../protocol/limits.js";
import type { ToolContext } from "../../protocol/tool.js";
import { ToolError } from "../../protocol/tool-error.js";
import { isRecord } from "../../protocol/value.js";
import type { McpServerConfig } from "./config.js";
import type { OutputCheck } from "./output-check.js";
import { callResult, resultOf } from "./results.js";
import { ServerProcess } from "./server-process.js";

const MAX_PAGES = 100;
const INVALID_PARAMS = -32602;
/** One page of `tools/list`. The SDK's own schema would refuse a whole list for one bad tool. */
const page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

/** The MCP session with one process of a server. */
export class Connection {
  readonly process: ServerProcess;
  /** Resolves when the process is gone. */
  readonly ended: Promise<void>;
  readonly #client: Client;

  /** @param probe Ask for revision 2026-07-28 first. Some older servers exit on a request before `initialize`. */
  constructor(
    private readonly name: string,
    config: McpServerConfig,
    probe: boolean,
    onChanged: () => void,
  ) {
    this.process = new ServerProcess(config);
    this.#client = new Client(
      { name: "toolferry", version: "1" },
      {
        versionNegotiation: { mode: probe ? "auto" : "legacy" },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged } },
      },
    );
    // Some servers send this notification without declaring the `listChanged` capability.
    this.#client.setNotificationHandler("notifications/tools/list_changed", onChanged);
    this.ended = new Promise((resolve) => (this.#client.onclose = resolve));
  }

  open(timeout: number): Promise<void> {
    return this.#client.connect(this.process, { timeout });
  }

  async list(timeout: number): Promise<unknown[]> {
    if (!this.#client.getServerCapabilities()?.tools) return [];
    const tools: unknown[][] = [];
    const seen = new Set<string>();
    let cursor: string | null | undefined;
    do {
      if (tools.length === MAX_PAGES) throw new Error(`its list of tools has over ${MAX_PAGES} pages`);
      const next = await this.#page(cursor, timeout);
      // An empty cursor is a cursor. But servers that mean "no more" by it refuse it, or answer with a page again.
      const listed = JSON.stringify(next?.tools.map((tool) => (isRecord(tool) ? tool.name : null)).sort());
      if (!next || (cursor === "" && seen.has(listed))) break;
      seen.add(listed);
      tools.push(next.tools);
      cursor = next.nextCursor;
    } while (typeof cursor === "string");
    return tools.flat();
  }

  /** One page of tools, or `undefined` if the server refuses an empty cursor. */
  async #page(cursor: string | null | undefined, timeout: number): Promise<z.output<typeof page> | undefined> {
    const params = typeof cursor === "string" ? { cursor } : {};
    return this.#client.request({ method: "tools/list", params }, page, { timeout }).catch((error) => {
      if (cursor === "" && error instanceof ProtocolError && error.code === INVALID_PARAMS) return undefined;
      throw error;
    });
  }

  async call(tool: string, args: Record<string, unknown>, context: ToolContext, check?: OutputCheck): Promise<unknown> {
    const { signal } = context;
    const onprogress = ({ progress, total, message }: Progress): void => context.progress({ progress, total, message });
    const request = { method: "tools/call", params: { name: tool, arguments: args } } as const;
    // The SDK's own timeout is turned off, since the call's deadline arrives through `signal`.
    const options = { signal, onprogress, timeout: MAX_TIMER_MS };
    const result = await this.#client.request(request, callResult, options).catch((cause) => {
      throw this.#failure(cause, signal);
    });
    return resultOf(result, check);
  }

  #failure(cause: unknown, signal: AbortSignal): ToolError {
    const server = `The MCP server ${JSON.stringify(this.name)}`;
    if (signal.aborted) return new ToolError(`${server} was told to stop the call.`, { code: "cancelled" });
    // Servers also say "invalid params" after doing the work, so no protocol error proves that the tool did not run.
    if (cause instanceof ProtocolError) {
      return new ToolError(`${server} failed: ${cause.message}`, { cause, output: cause.data ?? undefined });
    }
    if (cause instanceof SdkError && cause.code === SdkErrorCode.ConnectionClosed) {
      const message = `${server} stopped during the call: ${this.process.cause ?? "it closed its connection"}.`;
      return new ToolError(message, { code: "unavailable", ran: "maybe", retryable: true });
    }
    const message = `${server} gave an answer that cannot be used: ${describeThrown(cause)}`;
    return new ToolError(message, { code: "unavailable", ran: "maybe", retryable: false, cause });
  }
}
