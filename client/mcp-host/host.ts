import { specOf } from "../../base/define-tool.js";
import { callSafely } from "../../base/emitter.js";
import { checkDuration, checkFunction, checkKeys, checkOptions } from "../../base/options.js";
import { sizeOf } from "../../base/values.js";
import { within } from "../../base/within.js";
import { describeThrown, ToolferryError } from "../../protocol/errors.js";
import type { Tool } from "../../protocol/tool.js";
import { isRecord } from "../../protocol/value.js";
import type { Client } from "../client.js";
import type { Device, StandByOptions } from "../device.js";
import type { Listener, ListenOptions } from "../listener.js";
import { type McpServerConfig, SERVER_KEYS, serverProblem } from "./config.js";
import { LentServer, type McpServerEvent } from "./lent-server.js";

/** What {@link mcpHost} takes. Everything is optional. */
export interface McpHostOptions {
  /** How long a server has to answer when it is started or asked for its tools: 60 s by default. */
  startTimeoutMs?: number;
  /** How long `listen` and `standBy` wait for servers that are still starting: 5 s by default. Their tools are added later. */
  waitMs?: number;
  /**
   * Changes each MCP tool before it is lent, for instance to log its calls. Returning `undefined` leaves the tool out.
   */
  adapt?(tool: Tool): Tool | undefined;
  /** Called when a server lists its tools, goes down or has a tool left out. */
  onEvent?(event: McpServerEvent): void;
}

/** Running MCP servers, whose tools can be lent to conversations. */
export interface McpHost {
  /**
   * Like `client.listen`, with the servers' tools beside `options.tools`. From then on the MCP host sets the listener's
   * tools.
   */
  listen(client: Pick<Client, "listen">, conversationId: string, options?: ListenOptions): Promise<Listener>;
  /** Like `client.standBy`, with the servers' tools beside those that `join` gives. */
  standBy(client: Pick<Client, "standBy">, options: StandByOptions): Promise<Device>;
  /** Withdraws the tools, and resolves once the servers and every process that they started are gone. */
  close(): Promise<void>;
}

/** The error codes with which a server refuses a listener's whole list of tools. */
const LIST_REFUSALS = ["limit_reached", "too_large", "invalid_message"];

/**
 * Starts stdio MCP servers, and restarts each that stops. Conversations share the host's server processes.
 *
 * A lent tool is `idempotent` if it reads or has `idempotentHint`, and `outbound` unless it has `openWorldHint: false`.
 * Its `source` is the server's name, so a server's tools share a circuit breaker. A listener's own tool wins over an MCP
 * tool of the same name. A malformed tool, or one that can be called only as an MCP task, is left out with a warning, and
 * a list may have 100 pages. A result's `structuredContent` is the outcome's `output`.
 *
 * On closing, a server's input is closed. After half a second it and its processes get SIGTERM, and a second later
 * SIGKILL. If this process is killed, a watchdog process kills them, except on Windows.
 * @example
 * const mcp = mcpHost((await readMcpConfig("mcp.json")).servers);
 * await mcp.listen(client, "c1", { tools: osTools({ root }), trust: "ask", approve });
 */
export function mcpHost(configs: Record<string, McpServerConfig>, options: McpHostOptions = {}): McpHost {
  checkArguments(configs, options);
  const { startTimeoutMs = 60_000, waitMs = 5000, adapt = (tool) => tool, onEvent = () => {} } = options;
  const updaters = new Set<() => void>();
  const report = (event: McpServerEvent): void => {
    if (event.type === "tools") for (const queueUpdate of updaters) queueUpdate();
    callSafely(onEvent, event, (error) => console.error("toolferry: onEvent failed:", error));
  };
  const warn = (server: string, message: string): void => report({ server, type: "warning", message });
  const servers = Object.entries(configs).map(([name, config]) => new LentServer(name, config, startTimeoutMs, report));
  let closed = false;

  function toolsBeside(own: readonly Tool[]): { name: string; tools: Tool[] }[] {
    const taken = new Set(own.map((tool) => tool.name));
    return (closed ? [] : servers).map(({ name, tools }) => ({
      name,
      tools: tools.flatMap((listed) => {
        const tool = adapt(listed);
        if (!tool) return [];
        if (taken.has(tool.name)) {
          warn(name, `The tool "${tool.name}" is left out: another has that name.`);
          return [];
        }
        taken.add(tool.name);
        return tool;
      }),
    }));
  }

  /**
   * Sends the tools. If the list is refused, drops the largest MCP server's tools and retries, so that the other
   * servers keep theirs.
   */
  async function offer<Result>(own: readonly Tool[], send: (tools: Tool[]) => Promise<Result>): Promise<Result> {
    const lent = toolsBeside(own).filter(({ tools }) => tools.length > 0);
    for (;;) {
      try {
        return await send([...own, ...lent.flatMap(({ tools }) => tools)]);
      } catch (error) {
        if (!(error instanceof ToolferryError && LIST_REFUSALS.includes(error.code))) throw error;
        if (error.message.includes("maxListenersPerConnection")) throw error;
        const weigh = (tools: Tool[]): number =>
          error.message.includes("maxToolsPerListener") ? tools.length : sizeOf(tools.map(specOf));
        const largest = lent.sort((a, b) => weigh(a.tools) - weigh(b.tools)).pop();
        if (!largest) throw error;
        warn(largest.name, `Its tools are left out. ${error.message}`);
      }
    }
  }

  async function serversStarted(): Promise<void> {
    await within(waitMs, Promise.all(servers.map((server) => server.tried)));
    if (closed) throw new ToolferryError("closed", "The MCP host has closed.");
  }

  /** Listens with the servers' tools added, and keeps the listener's tools up to date. */
  function lend(
    listenOptions: ListenOptions,
    listen: (options: ListenOptions) => Promise<Listener>,
  ): Promise<Listener> {
    const own = [...(listenOptions.tools ?? [])];
    const listening = offer(own, (tools) => listen({ ...listenOptions, tools }));
    // Updates run one at a time. At most one is queued, since it reads the tool lists only when it starts.
    let updates: Promise<unknown> = listening.catch(() => {});
    let waiting = false;
    const update = async (): Promise<void> => {
      waiting = false;
      const listener = await listening;
      await offer(own, (tools) => listener.setTools(tools));
    };
    const queueUpdate = (): void => {
      if (waiting) return;
      waiting = true;
      updates = updates.then(update).catch((error) => {
        if (!updaters.has(queueUpdate)) return;
        for (const { name } of servers) warn(name, `Its tools could not be updated: ${describeThrown(error)}`);
      });
    };
    updaters.add(queueUpdate);
    const leave = (): void => void updaters.delete(queueUpdate);
    listening.then((listener) => listener.once("close", leave), leave);
    return listening;
  }

  return {
    async listen(client, conversationId, listenOptions = {}) {
      await serversStarted();
      return lend(listenOptions, (wanted) => client.listen(conversationId, wanted));
    },
    async standBy(client, standByOptions) {
      await serversStarted();
      const device = await client.standBy(standByOptions);
      device.aroundListen = lend;
      return device;
    },
    async close() {
      closed = true;
      for (const queueUpdate of updaters) queueUpdate();
      updaters.clear();
      await Promise.all(servers.map((server) => server.close()));
    },
  };
}

function checkArguments(configs: Record<string, McpServerConfig>, options: McpHostOptions): void {
  checkOptions("mcpHost", options, {
    startTimeoutMs: checkDuration,
    waitMs: (option, value) => checkDuration(option, value, 0),
    adapt: checkFunction,
    onEvent: checkFunction,
  });
  if (!isRecord(configs)) throw new TypeError("mcpHost takes an object of servers by name.");
  for (const [name, config] of Object.entries(configs)) {
    const owner = `MCP server ${JSON.stringify(name)}`;
    checkKeys(owner, config, SERVER_KEYS);
    const problem = serverProblem(name, config);
    if (problem) throw new TypeError(`${owner}: ${problem}.`);
  }
}
