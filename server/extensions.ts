import { callSafely } from "../base/emitter.js";
import { errorFields, type Logger } from "../base/log.js";
import type { Catalog } from "./hook/catalog.js";
import { checkHooks, type Hooks } from "./hooks.js";
import type { Settings } from "./pipeline/settings.js";
import type { ServerTool } from "./server-tool.js";

/** What the application adds to a server: its own tools, and its sets of hooks. */
export class Extensions {
  #hooks: readonly Hooks[] = [];

  constructor(
    private readonly catalog: Catalog,
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {}

  addTool(tool: ServerTool): void {
    if (typeof tool?.run !== "function") throw new TypeError("A server tool must be made with defineTool.");
    if (tool.guarded) throw new TypeError(`Server tool "${tool.name}": guarded is for clients. Use the policy option.`);
    this.catalog.fix(tool, tool);
  }

  addHooks(hooks: Hooks): void {
    checkHooks(hooks);
    const { catalog } = this;
    const before = catalog.fixed.size;
    try {
      for (const tool of hooks.tools ?? []) this.addTool(tool);
      for (const tool of hooks.clientTools ?? []) if (!catalog.fixed.has(tool.name)) catalog.fix(tool);
    } catch (error) {
      // A tool without the hooks that go with it may be unguarded.
      for (const name of [...catalog.fixed.keys()].slice(before)) catalog.fixed.delete(name);
      throw error;
    }
    this.#hooks = [...this.#hooks, hooks];
    this.settings.hooks = this.#hooks;
  }

  forget(conversationId: string): void {
    for (const hooks of this.#hooks) {
      const report = (error: unknown): void =>
        this.log.error({ hook: hooks.name, ...errorFields(error) }, "a hook failed to forget");
      callSafely((id) => hooks.forget?.(id), conversationId, report);
    }
  }

  async close(): Promise<void> {
    for (const hooks of this.#hooks) {
      try {
        await hooks.close?.();
      } catch (error) {
        this.log.error({ hook: hooks.name, ...errorFields(error) }, "a hook failed to close");
      }
    }
  }
}
