import { ToolferryError } from "../protocol/errors.js";
import type { Cluster } from "./cluster/cluster.js";
import type { ConversationGrants } from "./conversation-grants.js";
import type { Conversations } from "./hook/conversations.js";
import type { Listener } from "./hook/listener.js";
import type { Pending } from "./hook/pending.js";
import { type StopOrder, stopCalls, stopTasks } from "./hook/stop.js";
import type { SupervisingFrame, Supervisor } from "./transport/supervisor.js";
import type { WatchHistory } from "./watch-history.js";

interface SupervisionParts {
  conversations: Conversations;
  pending: Pending;
  grants: ConversationGrants;
  cluster: Cluster | undefined;
  /** Only with the option `watchHistory`. */
  history: WatchHistory | undefined;
}

/** What a person may ask of a conversation through a listener. */
export class Supervision implements Supervisor {
  constructor(private readonly parts: SupervisionParts) {}

  async answer(listener: Listener, frame: SupervisingFrame): Promise<unknown> {
    const { conversationId, peer, name } = listener;
    const needed = frame.type === "Stop" || frame.type === "RevokeGrant" ? "answer" : "watch";
    if (!peer.can.includes(needed))
      throw new ToolferryError("forbidden", `The token lacks the "${needed}" permission.`);
    if (frame.type === "Stop")
      return this.stop({ conversationId, key: frame.key, by: { subject: peer.subject, name } });
    if (frame.type === "GetGrants") return this.parts.grants.list(conversationId);
    if (frame.type === "RevokeGrant") return this.parts.grants.revoke(conversationId, frame.id);
    if (this.parts.history) return this.parts.history.page(conversationId, frame.before, frame.limit);
    throw new ToolferryError("unsupported", "The server keeps no history for watchers. Set its option watchHistory.");
  }

  /** Resolves with the number of calls that were stopped, on all servers. Stopping all also ends background tasks. */
  async stop(order: StopOrder): Promise<number> {
    const { conversations, pending, cluster } = this.parts;
    const { conversationId, key, callId } = order;
    try {
      const [here, elsewhere = 0] = await Promise.all([stopCalls(pending, order), cluster?.stop(order)]);
      return here + elsewhere;
    } finally {
      // This server's clients can be told even while the store is down.
      if (key === undefined && callId === undefined) stopTasks(conversations.find(conversationId).listeners);
    }
  }
}
