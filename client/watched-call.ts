import type { Person, StandingGrant } from "../protocol/approval.js";
import type { Block } from "../protocol/content.js";
import type { ServerFrame } from "../protocol/frames.js";
import type { CallError, ClientNeed } from "../protocol/outcome.js";
import type { Effect } from "../protocol/tool.js";

/** A call as a watcher sees it. */
export interface WatchedCall {
  /** Identifies the call. It is unique, unlike the model's `callId`. */
  key: string;
  callId: string;
  name: string;
  args: unknown;
  /** `waiting` means waiting for a person or, with `need`, for a client to connect. */
  state: "pending" | "waiting" | "running" | "finished";
  /** What a `waiting` call lacks a client for. */
  need?: ClientNeed;
  /** Where the approval of a `waiting` call is being asked for: on its executor's own prompt, on any listener, or by the server. */
  askedOn?: "executor" | "listeners" | "server";
  /** Who refused the call or stopped it, if a person did. */
  endedBy?: Person;
  /** In a history: when the call finished, in milliseconds since the epoch by the server's clock. */
  finishedAt?: number;
  turnId?: string;
  /** The sub-agent that made the call, if any. */
  childId?: string;
  /** The listener that runs the call. */
  executor?: { id: string; name?: string };
  /** The time since the call was dispatched, as of this update. `runningMs` is the part spent running. */
  elapsedMs: number;
  runningMs: number;
  /** Who approved the call, once a person has. Empty for the server's own callback. */
  approvedBy?: { subject?: string; name?: string };
  /** Set when this event is a progress update. */
  progress?: unknown;
  /** Numbers a call's progress updates from 1. A jump means that the server dropped some, as it does for a slow watcher. */
  progressSeq?: number;
  /** Set once the call is `finished`. A command that failed is `ok`, with an `exitCode` other than 0. */
  outcome?: { ok: boolean; error?: CallError; content: Block[]; durationMs: number; exitCode?: number };
}

/** A page of a conversation's finished calls. */
export interface CallHistory {
  /** Oldest first. Arguments of over 32 KiB are left out, and results are cut to 64 KiB. */
  calls: WatchedCall[];
  /** Pass this to `history` for the next older page. Unset on the oldest. */
  before?: number;
  /** Whether some calls among these, or before the oldest page, are no longer kept. */
  incomplete: boolean;
}

/** A standing grant, as a watcher sees it. */
export interface ConversationGrant extends StandingGrant {
  /** The listener whose own grant it is. Unset for the server's. */
  heldBy?: { id: string; name?: string };
}

/** A listener, as a watcher sees it. */
export interface Peer {
  id: string;
  subject: string;
  name?: string;
  /** False while its client is inside the resume window. */
  connected: boolean;
  /** What it gave as `info`. */
  info?: unknown;
  tools: { name: string; effect: Effect }[];
}

/** Completes an update, which leaves out the arguments if the watcher has already been sent them. */
export function mergeCall(known: WatchedCall | undefined, update: ServerFrame<"CallUpdate">["call"]): WatchedCall {
  return { ...update, args: update.args ?? known?.args } as WatchedCall;
}
