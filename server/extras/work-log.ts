import { LRUCache } from "lru-cache";
import type { CallInfo, Hooks, Outcome } from "../index.js";

/** Calls of one kind whose structured result has an `exit_code`, such as a test run. */
export interface Check {
  /** The name by which messages to the model refer to this check. */
  name: string;
  /** The tool's canonical name. */
  tool: string;
  /** Which of that tool's calls are runs of this check. All, by default. */
  when?(args: Record<string, unknown>): boolean;
}

/** A call from its arrival to its outcome. */
interface OpenCall {
  readonly parent: OpenCall | undefined;
  /** The checks that this call is a run of, and whether it writes. Unset until its arguments have been validated. */
  kind?: { checks: Check[]; writes: boolean };
  /**
   * The call is a server tool that has dispatched calls. While it runs, only those nested calls count as writes in
   * progress.
   */
  hasNestedCalls?: boolean;
  /** A write ended while this call was running. */
  overlappedWrite?: boolean;
  exitCode?: unknown;
}

/** Evicting a conversation is safe: the model only has to run its checks again. */
const MAX_CONVERSATIONS = 10_000;
const WRITTEN = "has not been run since the last change";

const withinCheck = ({ parent }: OpenCall): boolean =>
  parent !== undefined && (!!parent.kind?.checks.length || withinCheck(parent));

/** Writes by a check, or by its nested calls, do not count. Otherwise each check would invalidate the others. */
const isWrite = (call: OpenCall): boolean => !!call.kind?.writes && call.kind.checks.length === 0 && !withinCheck(call);

/** Follows each conversation's checks and writes. Sub-agents work on the same files, so they share one log. */
export class WorkLog {
  readonly #open = new Map<string, Map<string, OpenCall>>();
  /**
   * By conversation: what is wrong with the latest run of each check, or `undefined` if that run passed and is still
   * valid.
   */
  readonly #runs = new LRUCache<string, Map<Check, string | undefined>>({ max: MAX_CONVERSATIONS });

  constructor(private readonly checks: readonly Check[]) {}

  readonly callbacks = {
    aroundCall: async ({ conversationId, key, parentKey }, next) => {
      const calls = this.#open.get(conversationId) ?? new Map<string, OpenCall>();
      const call: OpenCall = { parent: parentKey === undefined ? undefined : calls.get(parentKey) };
      if (call.parent) call.parent.hasNestedCalls = true;
      this.#open.set(conversationId, calls.set(key, call));
      let outcome: Outcome | undefined;
      try {
        outcome = await next();
        return outcome;
      } finally {
        calls.delete(key);
        if (calls.size === 0) this.#open.delete(conversationId);
        if (outcome?.error?.ran !== "no" && !outcome?.reused) this.#ran(conversationId, call);
      }
    },
    beforeCall: (info) => {
      this.#classify(info);
      return { prepare: info.tool.sometimesReads || (info.tool.prepares && info.tool.effect === "read") };
    },
    // Classified again, since the call's own effect is now known, as are arguments that a `beforeCall` or a person
    // changed.
    afterCall: (info, outcome) => {
      const call = this.#classify(info);
      if (call && outcome.ok) call.exitCode = (outcome.output as { exit_code?: unknown } | undefined)?.exit_code;
    },
  } satisfies Hooks;

  /** A sentence for each reason why the conversation's work does not count as verified. */
  problems(conversationId: string): string[] {
    const open = [...(this.#open.get(conversationId)?.values() ?? [])];
    const runs = this.#runs.peek(conversationId);
    const problems = this.checks.flatMap((check) => {
      let problem = runs?.has(check) ? runs.get(check) : "has not been run";
      if (open.some((call) => call.kind?.checks.includes(check))) problem = "is still running";
      return problem ? `The check ${JSON.stringify(check.name)} ${problem}.` : [];
    });
    const writing = open.some((call) => isWrite(call) && !call.hasNestedCalls);
    return writing ? [...problems, "A call that may change something is still under way."] : problems;
  }

  forget(conversationId: string): void {
    this.#runs.delete(conversationId);
  }

  clear(): void {
    this.#runs.clear();
  }

  #classify({ conversationId, key, name, args, effect }: CallInfo): OpenCall | undefined {
    const call = this.#open.get(conversationId)?.get(key);
    const checks = this.checks.filter((check) => check.tool === name && (!check.when || check.when(args) === true));
    if (call) call.kind = { checks, writes: effect !== "read" };
    return call;
  }

  #ran(conversationId: string, call: OpenCall): void {
    const runs = this.#runs.peek(conversationId) ?? new Map<Check, string | undefined>();
    if (isWrite(call)) {
      for (const check of runs.keys()) runs.set(check, WRITTEN);
      for (const other of this.#open.get(conversationId)?.values() ?? [])
        other.overlappedWrite ||= other.kind !== undefined;
    }
    if (!call.kind?.checks.length) return;
    for (const check of call.kind.checks) runs.set(check, problemOf(call));
    this.#runs.set(conversationId, runs);
  }
}

function problemOf({ exitCode, overlappedWrite }: OpenCall): string | undefined {
  if (exitCode === 0) return overlappedWrite ? WRITTEN : undefined;
  return typeof exitCode === "number" ? `last exited with code ${exitCode}` : "last ended without an exit code";
}
