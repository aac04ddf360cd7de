import type { Effect, FileChange } from "./tool.js";

/** What a person is asked to approve. All its text comes from a model or a tool: show it as text. */
export interface ApprovalRequest {
  conversationId: string;
  callId: string;
  /** The tool. */
  name: string;
  args: unknown;
  /** This call's own effect, which may differ from its tool's. */
  effect: Effect;
  /** One line that says what will happen. */
  summary: string;
  /** The details: for a file change, a unified diff. */
  preview?: string;
  /**
   * Every file that the call would change, for a diff view. It is absent if a file is not text, or if the paths and texts
   * are over 1,000,000 characters together: show `preview` then.
   */
  changes?: FileChange[];
  /** Why a person is asked, if there is a reason besides the trust mode. */
  reason?: string;
  /** What the grant would cover, if the person allows this call for the whole conversation. */
  covers: string;
  /** The call is an edit inside the roots, so the answer may have `allEdits`. */
  offersAllEdits?: boolean;
}

/** A person's approval that covers later calls too. */
export interface StandingGrant {
  /** What `revokeGrant` takes. It is not for showing. */
  id: string;
  /** What it covers, in the words that the person was shown. Show it as text. */
  covers: string;
}

/** The most characters in the `changes` of one approval. */
export const MAX_CHANGES_CHARS = 1_000_000;

/** A person's answer. `true` and `false` stand for allowing once and denying. */
export type ApprovalAnswer =
  | boolean
  | {
      decision: "allow";
      /** `once` by default. */
      scope?: "once" | "conversation";
      /**
       * With the scope `conversation`, where the request has `offersAllEdits`: the grant covers every edit inside the
       * roots, by any of the file tools.
       */
      allEdits?: boolean;
      /** Arguments to run with instead. They are checked again. */
      args?: Record<string, unknown>;
    }
  | {
      decision: "deny";
      /** What the person wants the model to know. */
      feedback?: string;
    };

/** Asks a person. `signal` fires when the request is answered elsewhere, expires or is cancelled. */
export type Approve = (
  request: ApprovalRequest,
  context: { signal: AbortSignal },
) => ApprovalAnswer | Promise<ApprovalAnswer>;

/** The error `category` by which a client that accepts remote approvals tells the server to ask for the approval. */
export const NEEDS_APPROVAL = "needs_approval";

/** The error `category` by which a client hands back, unrun, a call that is beyond its provisional terms. */
export const NEEDS_DECISION = "needs_decision";

/** A person, known by the listener through which they acted. Both fields are unset for the server's own callback. */
export interface Person {
  subject?: string | undefined;
  name?: string | undefined;
}
