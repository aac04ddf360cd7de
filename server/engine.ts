import type { Approve } from "../protocol/approval.js";
import { Conversation } from "./conversation.js";
import { EventBus } from "./events.js";
import type { Call } from "./hook/call.js";
import { HOOK_OPTION_KEYS, Hub, type HubOwner, type ToolHookOptions } from "./hook/hub.js";
import { errorFields, readLogger } from "./log.js";
import type { PipelineContext } from "./pipeline/context.js";
import { checkHooks, type Hooks } from "./pipeline/hooks.js";
import { Pipeline } from "./pipeline/pipeline.js";
import type { PolicySource } from "./pipeline/policy/policy.js";
import { Settings } from "./pipeline/settings.js";
import type { ServerTool } from "./server-tool.js";
import { memoryStore } from "./store/memory.js";
import type { Store } from "./store/store.js";

/** The options that shape what happens to a call. With none of them, every tool on offer runs. */
export interface PipelineOptions extends ToolHookOptions {
  /** Tools that run on the server. No client can shadow them. */
  tools?: readonly ServerTool[];
  /** Other names for tools, such as `{ Read: "read" }`. They are resolved before any rule is applied. */
  aliases?: Record<string, string>;
  policy?: PolicySource;
  /** Answers the approvals that the server's policy wants, in place of the listeners. */
  approve?: Approve;
  hooks?: Hooks | readonly Hooks[];
}

export const PIPELINE_OPTION_KEYS = [...HOOK_OPTION_KEYS, "tools", "aliases", "policy", "approve", "hooks"];

/** The hook and the pipeline together: all of a server but its sockets. */
export class Engine implements PipelineContext {
  readonly hub: Hub;
  readonly settings: Settings;
  readonly store: Store = memoryStore();
  readonly events: EventBus;
  readonly approve: Approve | undefined;
  readonly #closed = new AbortController();

  constructor(options: PipelineOptions) {
    if (options.approve !== undefined && typeof options.approve !== "function")
      throw new TypeError("approve must be a function.");
    this.approve = options.approve;
    this.events = new EventBus(readLogger(options.logger));
    this.hub = new Hub(options, {
      emit: this.events.emit.bind(this.events) as HubOwner["emit"],
      pipeline: () => pipeline,
    });
    this.settings = new Settings(options.aliases);
    this.settings.server.setPolicy(options.policy);
    const pipeline = new Pipeline(this);
    for (const tool of options.tools ?? []) this.registerTool(tool);
    for (const hooks of [options.hooks ?? []].flat()) this.use(hooks);
  }

  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  within(call: Call): Conversation {
    return new Conversation(call.conversation.id, this, { scope: call.scope, parent: call });
  }

  registerTool(tool: ServerTool): void {
    if (typeof tool?.run !== "function") throw new TypeError("A server tool must be made with defineTool.");
    this.hub.catalog.fix(tool, tool);
  }

  use(hooks: Hooks): void {
    checkHooks(hooks);
    for (const tool of hooks.tools ?? []) this.registerTool(tool);
    for (const tool of hooks.clientTools ?? []) if (!this.hub.catalog.fixed.has(tool.name)) this.hub.catalog.fix(tool);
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
    await this.store.close();
    this.settings.clear();
    this.events.clear();
  }
}
