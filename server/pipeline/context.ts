import type { Approve } from "../../protocol/approval.js";
import type { ToolContext } from "../../protocol/tool.js";
import type { Cluster } from "../cluster/cluster.js";
import type { Conversation } from "../conversation.js";
import type { EventBus } from "../events.js";
import type { Call } from "../hook/call.js";
import type { Hub } from "../hook/hub.js";
import type { Store } from "../store/store.js";
import type { Lifecycle } from "../telemetry/lifecycle.js";
import type { Loops } from "./guards/loops.js";
import type { Guards } from "./guards/options.js";
import type { Settings } from "./settings.js";
import type { Shaping } from "./shape/shape.js";

/** What a tool that runs on the server knows of its call. */
export interface ServerToolContext extends ToolContext {
  /**
   * Its conversation, or sub-agent. Calls dispatched through this handle take the whole pipeline, have ids of their
   * own, and are cancelled when this call ends.
   */
  conversation: Conversation;
}

/** What the stages share. */
export interface PipelineContext {
  hub: Hub;
  settings: Settings;
  store: Store;
  /** Only with a durable store. */
  cluster: Cluster | undefined;
  events: EventBus;
  lifecycle: Lifecycle;
  guards: Guards;
  /** Only with the loop guard on. */
  loops: Loops | undefined;
  shaping: Shaping;
  /** Fires when the server closes. */
  closed: AbortSignal;
  /** Asks for approvals in place of the listeners. */
  approve: Approve | undefined;
  /** The handle that a server tool gets for dispatching from within `call`. */
  within(call: Call): Conversation;
}
