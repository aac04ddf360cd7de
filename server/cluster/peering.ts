import type { Hook } from "../hook/hook.js";
import type { Store } from "../store/store.js";
import type { Nodes } from "./nodes.js";
import type { Post } from "./post.js";
import type { StoreRetries } from "./store-retries.js";

/** What every part of the cluster is given: the store, the other servers, and the way to reach them. */
export interface Peering {
  hook: Pick<Hook, "limits" | "log" | "conversations" | "registry" | "router" | "replies" | "watchers">;
  store: Store;
  retries: StoreRetries;
  nodes: Nodes;
  post: Post;
  /** Once this fires nothing is published or cancelled, so that the next server finds things as they were. */
  closing: AbortSignal;
}
