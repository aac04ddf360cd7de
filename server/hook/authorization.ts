import type { GrantOffer } from "../../base/grants.js";
import type { ServerFrame } from "../../protocol/frames.js";
import type { Effect } from "../../protocol/tool.js";
import type { Listener } from "./listener.js";

export type Terms = ServerFrame<"ToolCallForward">["terms"];

interface Judged {
  /** The call's own effect, as its executor described it. */
  effect: Effect;
  /** The listener that described the call. Undefined for a server tool. */
  describedBy: Listener | undefined;
}

/** Whether a call may run, and on what condition. A call that may not run has an outcome instead. */
export type Authorization =
  /** Nobody needed to know the call's own effect. */
  | { kind: "unconditional" }
  /** It has not been prepared. It may run if it has no caution and no worse effect, and is otherwise handed back. */
  | ({ kind: "provisional" } & Judged)
  /** It may run if its effect is no worse than described. */
  | ({ kind: "allowed" } & Judged)
  /** It may run once the executor has asked its own person. `offer` is what "allow for this conversation" stores. */
  | ({ kind: "mustAsk"; reason: string; offer: OfferedGrants | undefined } & Judged)
  /** A person or a standing grant approved it. `digest` ties the approval to the preview that was shown. */
  | ({ kind: "approved"; digest: string | undefined } & Judged);

export const UNCONDITIONAL: Authorization = { kind: "unconditional" };

/** The condition as a forward carries it, for the executor to enforce. */
export function termsOf(authorization: Authorization): Terms {
  switch (authorization.kind) {
    case "unconditional":
      return undefined;
    case "provisional":
      return { effect: authorization.effect, provisional: true };
    case "allowed":
      return { effect: authorization.effect };
    case "mustAsk":
      return { effect: authorization.effect, mustAsk: authorization.reason };
    case "approved":
      return { effect: authorization.effect, digest: authorization.digest, approved: true };
  }
}

export const takesProvisional = ({ peer }: Listener): boolean =>
  peer.handlesApprovals && peer.features?.includes("provisional") === true;

/** Whether `listener` may run the call: it must enforce terms, and an approval covers only the machine that was described. */
export function holdsOn(authorization: Authorization, listener: Listener): boolean {
  if (authorization.kind === "provisional") return takesProvisional(listener);
  const by = authorization.kind === "unconditional" ? undefined : authorization.describedBy;
  if (!by || by === listener) return true;
  if (by.peer.handlesApprovals && !listener.peer.handlesApprovals) return false;
  if (authorization.kind !== "approved") return true;
  return by.name !== undefined && by.name === listener.name && by.peer.subject === listener.peer.subject;
}

/** The grants on offer, under their keys in the store. A call that version 0.1.0 recorded has only one grant's key. */
export type OfferedGrants = (GrantOffer & { generation: number }) | string;
