import { Client, type Progress, ProtocolError, SdkError, SdkErrorCode } from "@modelcontextprotocol/client";
import * as z from "zod";
import { describeThrown } from "../../protocol/errors.js";
import { MAX_TIMER_MS } from "../../protocol/limits.js";
import type { ToolContext } from "../../protocol/tool.js";
import { ToolError } from "../../protocol/tool-error.js";
import type { McpServerConfig } from "./config.js";
import { resultOf } from "./results.js";
import { ServerProcess } from "./server-process.js";

const MAX_PAGES = 100;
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
    const pages: unknown[][] = [];
    let cursor: string | null | undefined;
    do {
      if (pages.length === MAX_PAGES) throw new Error(`its list of tools has over ${MAX_PAGES} pages`);
      const params = cursor ? { cursor } : {};
      const next = await this.#client.request({ method: "tools/list", params }, page, { timeout });
      pages.push(next.tools);
      cursor = next.nextCursor;
    } while (cursor);
    return pages.flat();
  }

  async call(tool: string, args: Record<string, unknown>, context: ToolContext): Promise<unknown> {
    const { signal } = context;
    const onprogress = ({ progress, total, message }: Progress): void => context.progress({ progress, total, message });
    const request = { method: "tools/call", params: { name: tool, arguments: args } } as const;
    // The SDK's own timeout is turned off, since the call's deadline arrives through `signal`.
    const options = { signal, onprogress, timeout: MAX_TIMER_MS };
    const result = await this.#client.request(request, options).catch((cause) => {
      throw this.#failure(cause, signal);
    });
    return resultOf(result);
  }

  #failure(cause: unknown, signal: AbortSignal): ToolError {
    const server = `The MCP server ${JSON.stringify(this.name)}`;
    if (signal.aborted) return new ToolError(`${server} was told to stop the call.`, { code: "cancelled" });
    // Servers also say "invalid params" after doing the work, so no protocol error proves that the tool did not run.
    if (cause instanceof ProtocolError) return new ToolError(`${server} failed: ${cause.message}`, { cause });
    if (cause instanceof SdkError && cause.code === SdkErrorCode.ConnectionClosed) {
      const message = `${server} stopped during the call: ${this.process.cause ?? "it closed its connection"}.`;
      return new ToolError(message, { code: "unavailable", ran: "maybe", retryable: true });
    }
    const message = `${server} gave an answer that cannot be used: ${describeThrown(cause)}`;
    return new ToolError(message, { code: "unavailable", ran: "maybe", retryable: false, cause });
  }
}
