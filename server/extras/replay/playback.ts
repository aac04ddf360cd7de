import { isDeepStrictEqual } from "node:util";
import type { Hooks } from "../../index.js";
import type { CallLine } from "./recording.js";

export type Request = Parameters<NonNullable<Hooks["aroundCall"]>>[0];

/** `args` is a structured clone too, in which a Buffer has become the Uint8Array that it equals. */
const fits = (line: CallLine, { name }: Request, args: unknown): boolean =>
  line.name === name && isDeepStrictEqual(structuredClone(line.args), args);

/** How far one conversation has got through a recording. */
export class Playback {
  /** What is still to be replayed, in call order. */
  readonly left: CallLine[];
  /** A sub-agent's id is random by default, so each takes the part of a recorded one when it first makes its call. */
  readonly #parts = new Map<string, string | undefined>();
  /** The server answers a turn's repeated dispatch from its own record, so the recording has that call once. */
  readonly #turns = new Map<string, CallLine>();

  constructor(
    calls: readonly CallLine[],
    private readonly ordered: boolean,
  ) {
    this.left = [...calls];
  }

  /** Uses up the recorded call that answers this one. */
  take(request: Request): CallLine | undefined {
    const { childId, turnId, callId, nested } = request;
    const args = structuredClone(request.args);
    const turn = turnId === undefined || nested ? undefined : JSON.stringify([childId, turnId, callId]);
    const repeated = turn === undefined ? undefined : this.#turns.get(turn);
    if (repeated && fits(repeated, request, args)) return repeated;

    const line = this.candidates(request).find((each) => fits(each, request, args));
    if (!line) return undefined;
    this.left.splice(this.left.indexOf(line), 1);
    if (childId !== undefined) this.#parts.set(childId, line.childId);
    if (turn !== undefined && line.outcome.error?.ran !== "no") this.#turns.set(turn, line);
    return line;
  }

  /** The recorded calls that this one may be. */
  candidates({ childId, nested }: Request): CallLine[] {
    const parts = this.#partsOpenTo(childId);
    const lines = this.left.filter((line) => parts.has(line.childId) && (line.nested ?? false) === nested);
    // A server tool that is replayed makes no calls, so those of the others cannot be held to an order.
    return this.ordered && !nested ? lines.filter((line) => parts.delete(line.childId)) : lines;
  }

  #partsOpenTo(childId: string | undefined): Set<string | undefined> {
    if (childId === undefined) return new Set([undefined]);
    if (this.#parts.has(childId)) return new Set([this.#parts.get(childId)]);
    const free = new Set(this.left.map((line) => line.childId));
    for (const taken of [undefined, ...this.#parts.values()]) free.delete(taken);
    return free.has(childId) ? new Set([childId]) : free;
  }
}
