import { isDeepStrictEqual } from "node:util";
import type { Hooks } from "../../index.js";
import type { CallLine } from "./recording.js";

export type Request = Parameters<NonNullable<Hooks["aroundCall"]>>[0];

/** Compares structured clones (`args` is already one), so that a Buffer equals a Uint8Array with the same bytes. */
const fits = (line: CallLine, { name }: Request, args: unknown): boolean =>
  line.name === name && isDeepStrictEqual(structuredClone(line.args), args);

/** How far one conversation has got through a recording. */
export class Playback {
  /** What is still to be replayed, in call order. */
  readonly left: CallLine[];
  /**
   * Maps a live sub-agent's id to a recorded sub-agent's. Ids are random by default, so they are paired at the first
   * call.
   */
  readonly #recordedIds = new Map<string, string | undefined>();
  /**
   * Calls already replayed, by turn. The server answers a repeated dispatch from its store, so the recording has the
   * call only once.
   */
  readonly #turns = new Map<string, CallLine>();

  constructor(
    calls: readonly CallLine[],
    private readonly ordered: boolean,
  ) {
    this.left = [...calls];
  }

  /** Removes and returns the recorded call that matches this request. */
  take(request: Request): CallLine | undefined {
    const { childId, turnId, callId, nested } = request;
    const args = structuredClone(request.args);
    const turn = turnId === undefined || nested ? undefined : JSON.stringify([childId, turnId, callId]);
    const repeated = turn === undefined ? undefined : this.#turns.get(turn);
    if (repeated && fits(repeated, request, args)) return repeated;

    const line = this.candidates(request).find((each) => fits(each, request, args));
    if (!line) return undefined;
    this.left.splice(this.left.indexOf(line), 1);
    if (childId !== undefined) this.#recordedIds.set(childId, line.childId);
    if (turn !== undefined && line.outcome.error?.ran !== "no") this.#turns.set(turn, line);
    return line;
  }

  /** The recorded calls that this request is allowed to match. */
  candidates({ childId, nested }: Request): CallLine[] {
    const ids = this.#recordedIdsFor(childId);
    const lines = this.left.filter((line) => ids.has(line.childId) && (line.nested ?? false) === nested);
    // Nested calls match in any order: a replayed server tool makes none of its recorded calls, so some are never used.
    return this.ordered && !nested ? lines.filter((line) => ids.delete(line.childId)) : lines;
  }

  #recordedIdsFor(childId: string | undefined): Set<string | undefined> {
    if (childId === undefined) return new Set([undefined]);
    if (this.#recordedIds.has(childId)) return new Set([this.#recordedIds.get(childId)]);
    const free = new Set(this.left.map((line) => line.childId));
    for (const taken of [undefined, ...this.#recordedIds.values()]) free.delete(taken);
    return free.has(childId) ? new Set([childId]) : free;
  }
}
