import type { ToolResult } from "../../../protocol/frames.js";
import type { Outcome, Ran } from "../../../protocol/outcome.js";
import type { ToolSpec } from "../../../protocol/tool.js";
import type { Value } from "../../../protocol/value.js";
import type { OfferedGrants, Terms } from "../../hook/authorization.js";
import type { Call } from "../../hook/call.js";
import type { Purpose } from "../../hook/delivery.js";
import { changed } from "../../hook/pending.js";
import { turnKey } from "../../pipeline/recorder.js";
import { copyOutcome } from "../../store/packed-outcome.js";
import type { RecordKey, Store } from "../../store/store.js";

// These shapes are stored. A later release must read them, so fields may be added but never changed.

/** What was sent on a call's behalf: the call itself, or a request to prepare or approve it. */
export type StepName = "call" | Purpose;

export interface Step {
  /** Tells one request from another of the same purpose. */
  about: string;
  timeoutMs: number;
  tickets: { listener: string; ticket: string }[];
}

/** In the table `open`: a call that has no outcome yet. Its holder names the server that is at work on it. */
export interface OpenRecord {
  callId: string;
  name: string;
  startedAt: number;
  /** Only a call with a `turnId` can be dispatched again, so only it needs these. */
  turn?:
    | {
        turnId: string;
        childId?: string | undefined;
        position: number;
        args: Value;
        fingerprint: string;
        /** Left out of `unfinishedTurns`, because the recorded id, name and arguments would not make the same call. */
        unlisted?: boolean | undefined;
      }
    | undefined;
  steps: Partial<Record<StepName, Step>>;
  /** Whether the tool ran, once the call has ended and the store has refused its outcome. */
  ended?: Ran | undefined;
  /** The call as it was let through. Set while it may be running. */
  started?:
    | {
        on: "client" | "server";
        /** Without its description and schema. */
        spec: ToolSpec;
        /** Only where a hook or a person changed them. */
        args?: Value | undefined;
        terms?: Terms;
        notes?: string[] | undefined;
        approvedBy?: Call["approvedBy"];
        offer?: OfferedGrants | undefined;
        /** What version 0.1.0 wrote in place of `offer`. */
        grantOnOffer?: string | undefined;
        /** What earlier attempts had established. */
        ran: Ran;
      }
    | undefined;
}

/** In the table `replies`: a result that came while no server was waiting for it. */
export type ReplyRecord = ToolResult;

export const openKey = (call: Call, own: string): RecordKey => ({
  table: "open",
  scope: call.conversation.id,
  key: call.options.turnId === undefined ? own : turnKey(call),
});

export const replyKey = (conversationId: string, ticket: string): RecordKey => ({
  table: "replies",
  scope: conversationId,
  key: ticket,
});

/** A holder is `<node>/<call>/<version>`, or starts with `none/` once its server has given the record up. */
export const nodeOf = (holder: string | undefined): string => holder?.split("/")[0] ?? "";

/** Records are plain data, which their interfaces cannot say. */
export const stored = (record: object): Value => record as Value;

/** In the table `calls`. */
export interface OutcomeRecord {
  fingerprint: string;
  outcome: Outcome;
}

export const outcomeKey = (call: Call): RecordKey => ({
  table: "calls",
  scope: call.conversation.id,
  key: turnKey(call),
});

export const recordOf = ({ fingerprint }: Call, outcome: Outcome): Value => ({
  fingerprint,
  outcome: copyOutcome(outcome),
});

/** What a call gets if its turn has made it before. */
export async function recorded(store: Store, call: Call): Promise<Outcome | undefined> {
  return outcomeIn(await store.get(outcomeKey(call)), call);
}

/** What a call gets from the record under its `outcomeKey`, if there is one. */
export function outcomeIn(record: Value | undefined, call: Call): Outcome | undefined {
  const found = record as OutcomeRecord | undefined;
  return found && (found.fingerprint === call.fingerprint ? found.outcome : changed(call));
}
