import { ChurningMap } from "../../base/churning-map.js";
import type { Attempt } from "./attempt.js";
import type { Call } from "./call.js";
import type { Listener } from "./listener.js";

/** What the hook holds for one conversation. It exists only while someone listens or a call is pending. */
export class ConversationState {
  /** Oldest first. Replaced rather than changed, so that a loop over it survives a listener leaving. */
  listeners: readonly Listener[] = [];
  /** The pending map of this conversation. */
  readonly calls = new ChurningMap<Call>();
  /** Open questions, which a listener that joins is asked too. */
  questions: Set<Attempt> | undefined;
  watchers = 0;
  /** How many listeners accept approvals from other devices. */
  remoteApprovals = 0;

  constructor(readonly id: string) {}

  get idle(): boolean {
    return this.listeners.length === 0 && this.calls.size === 0;
  }
}
