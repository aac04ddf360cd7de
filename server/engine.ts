import { checkFlag, checkFunction, checkList, checkRange } from "../base/options.js";
import type { Approve } from "../protocol/approval.js";
import type { Cluster } from "./cluster/cluster.js";
import { Conversation } from "./conversation.js";
import { EventBus } from "./events.js";
import type { Call } from "./hook/call.js";
import { HOOK_OPTION_KEYS, Hub, type HubOwner, type ToolHookOptions } from "./hook/hub.js";
import { errorFields, readLogger } from "./log.js";
import type { PipelineContext } from "./pipeline/context.js";
import { Loops } from "./pipeline/guards/loops.js";
import { type GuardOptions, type Guards, readGuards, withDefaults } from "./pipeline/guards/options.js";
import { checkHooks, type Hooks } from "./pipeline/hooks.js";
import { Pipeline } from "./pipeline/pipeline.js";
import type { PolicySource } from "./pipeline/policy/policy.js";
import { Settings } from "./pipeline/settings.js";
import type { Compress, Shaping } from "./pipeline/shape/shape.js";
import { SPOOL_DEFAULTS, Spool, type SpoolOptions } from "./pipeline/shape/spool.js";
import type { ServerTool } from "./server-tool.js";
import { memoryStore } from "./store/memory.js";
import type { Store } from "./store/store.js";
import { Lifecycle, type TelemetryOptions } from "./telemetry/lifecycle.js";

/** The options that shape what happens to a call. With none of them, every tool on offer runs. */
export interface PipelineOptions extends ToolHookOptions {
  /** Tools that run on the server. No client can shadow them. */
  tools?: readonly ServerTool[];
  /** Other names for tools, such as `{ Read: "read" }`. They are resolved before any rule is applied. */
  aliases?: Record<string, string>;
  /** What may run, and what needs a person's approval. */
  policy?: PolicySource;
  /** Answers the approvals that the server's policy wants, in place of the listeners. */
  approve?: Approve;
  /** Your own additions to the pipeline, in order. `server.use` adds more. */
  hooks?: Hooks | readonly Hooks[];
  /** `"recommended"` turns on retries, the circuit breaker and loop detection. */
  guards?: "recommended" | GuardOptions;
  /** The most that `outcome.text` holds: 30,000 by default. `outcome.output` is never cut. */
  maxResultChars?: number;
  /** Shortens results in place of the built-in excerpt. */
  compress?: Compress;
  /** Keeps the full text of results that were cut, and offers the model a `read_result` tool. */
  spool?: boolean | SpoolOptions;
  /** What events, history and spans hold. */
  telemetry?: TelemetryOptions;
  /** Where calls are recorded: in memory by default. The server closes it. */
  store?: Store;
}

export const PIPELINE_OPTION_KEYS = [
  ...HOOK_OPTION_KEYS,
  "tools",
  "aliases",
  "policy",
  "approve",
  "hooks",
  "guards",
  "maxResultChars",
  "compress",
  "spool",
  "telemetry",
  "store",
];

/** The hook and the pipeline together: all of a server but its sockets. */
export class Engine implements PipelineContext {
  readonly hub: Hub;
  readonly settings: Settings;
  readonly store: Store;
  readonly cluster: Cluster | undefined;
  readonly events: EventBus;
  readonly lifecycle: Lifecycle;
  readonly guards: Guards;
  readonly loops: Loops | undefined;
  readonly shaping: Shaping;
  readonly approve: Approve | undefined;
  readonly #closed = new AbortController();

  /** `joinCluster` is called if the store is durable, once the hook is there. */
  constructor(options: PipelineOptions, joinCluster?: (engine: Engine) => Cluster) {
    const { approve, compress, maxResultChars = 30_000 } = options;
    checkFunction("approve", approve);
    checkFunction("compress", compress);
    checkList("tools", options.tools);
    checkList("clientTools", options.clientTools);
    checkFlag("onlyClientTools", options.onlyClientTools);
    checkRange("maxResultChars", maxResultChars, 500, Infinity);
    this.approve = approve;
    this.store = options.store ?? memoryStore();
    if (typeof this.store.swap !== "function")
      throw new TypeError("store must be what sqliteStore() or redisStore() returned.");
    this.events = new EventBus(readLogger(options.logger));
    this.lifecycle = new Lifecycle(this.events, options.telemetry);
    this.hub = new Hub(options, {
      hasSockets: joinCluster !== undefined,
      changed: (call, outcome) => this.lifecycle.changed(call, outcome),
      emit: this.events.emit.bind(this.events) as HubOwner["emit"],
      pipeline: () => pipeline,
    });
    this.settings = new Settings(options.aliases);
    this.settings.server.setPolicy(options.policy);
    this.guards = readGuards(options.guards);
    this.loops = this.guards.loops && new Loops(this.settings, this.guards.loops);
    const spooling = withDefaults("spool", options.spool, SPOOL_DEFAULTS);
    const spool = spooling && new Spool(spooling);
    this.shaping = { maxResultChars, compress, spool, log: this.hub.log };
    if (spool) this.registerTool(spool.tool(maxResultChars));
    for (const tool of options.tools ?? []) this.registerTool(tool);
    for (const hooks of [options.hooks ?? []].flat()) this.use(hooks);
    // Last, because it starts timers that a refused option would leave behind.
    this.cluster = this.store.durable ? joinCluster?.(this) : undefined;
    const pipeline = new Pipeline(this);
  }

  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  within(call: Call): Conversation {
    return new Conversation(call.conversation.id, this, { scope: call.scope, parent: call });
  }

  registerTool(tool: ServerTool): void {
    if (typeof tool?.run !== "function") throw new TypeError("A server tool must be made with defineTool.");
    if (tool.guarded) throw new TypeError(`Server tool "${tool.name}": guarded is for clients. Use the policy option.`);
    this.hub.catalog.fix(tool, tool);
  }

  use(hooks: Hooks): void {
    checkHooks(hooks);
    const { catalog } = this.hub;
    const before = catalog.fixed.size;
    try {
      for (const tool of hooks.tools ?? []) this.registerTool(tool);
      for (const tool of hooks.clientTools ?? []) if (!catalog.fixed.has(tool.name)) catalog.fix(tool);
    } catch (error) {
      // A tool without the hooks that go with it may be unguarded.
      for (const name of [...catalog.fixed.keys()].slice(before)) catalog.fixed.delete(name);
      throw error;
    }
    this.settings.hooks = [...this.settings.hooks, hooks];
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.hub.close();
    for (const hooks of this.settings.hooks) {
      try {
        await hooks.close?.();
      } catch (error) {
        this.hub.log.error({ hook: hooks.name, ...errorFields(error) }, "a hook failed to close");
      }
    }
    await this.cluster?.close();
    await this.store.close();
    this.settings.clear();
    this.events.clear();
    this.lifecycle.clear();
    this.loops?.clear();
    this.shaping.spool?.clear();
  }
}
