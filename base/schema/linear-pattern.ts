import { RE2JS } from "re2js";
import { describeThrown } from "../../protocol/errors.js";
import { Automaton } from "./automaton.js";
import { isLinear, translate } from "./pattern-syntax.js";
import { nativeExpression } from "./pattern-tokens.js";
import type { Pattern } from "./rule.js";
import { show } from "./wording.js";

const MAX_PATTERN_LENGTH = 4096;

/**
 * The size of all of one schema's patterns, with their repetitions written out. This bounds the time to compile them.
 */
const MAX_TOTAL_SIZE = 20_000;
const SIZE_OF_EACH = 20;
/** Less than the total, so that one oversized pattern leaves room for the others. */
const MAX_AUTOMATON_SIZE = 5000;

/** A compiled pattern, whose worst case is its size times the length of the text. */
interface Program {
  readonly size: number;
  test(text: string): boolean;
}

/** One `pattern`, matched in linear time or not at all. */
class LinearPattern implements Pattern {
  constructor(
    readonly source: string,
    private readonly program: Program | undefined,
    private readonly onSkipped: (reason: string) => void,
  ) {}

  workFor(text: string): number {
    return (this.program?.size ?? Infinity) * (text.length + 1);
  }

  test(text: string): boolean | undefined {
    return this.program?.test(text);
  }

  /** Reports that a text was not matched. A pattern without a program was reported when it was compiled. */
  skip(): void {
    if (this.program) this.onSkipped(skipped(this.source, "there is too much text to match"));
  }
}

/** Compiles the patterns of one schema. */
export class LinearPatterns {
  private readonly known = new Map<string, LinearPattern>();
  private room = MAX_TOTAL_SIZE;

  constructor(private readonly onSkipped: (reason: string) => void) {}

  get(source: string): LinearPattern {
    let pattern = this.known.get(source);
    if (!pattern) {
      const program = this.compile(source);
      if (typeof program === "string") this.onSkipped(skipped(source, program));
      pattern = new LinearPattern(source, typeof program === "string" ? undefined : program, this.onSkipped);
      this.known.set(source, pattern);
    }
    return pattern;
  }

  /** The program, or the reason why the pattern cannot be compiled. */
  private compile(source: string): Program | string {
    if (source.length > MAX_PATTERN_LENGTH) return `it has more than ${MAX_PATTERN_LENGTH} characters`;
    if (this.room < source.length) return "the schema's patterns are too large";
    this.room -= SIZE_OF_EACH + source.length;
    try {
      return this.onRe2(source) ?? this.onAutomaton(source);
    } catch (error) {
      return describeThrown(error).slice(-200);
    }
  }

  /** Gives `undefined` for a pattern that RE2 has no form for, or that does not fit. */
  private onRe2(source: string): Program | undefined {
    try {
      const { text, size } = translate(source);
      if (!(size <= this.room)) return undefined;
      this.room -= size;
      // The prefix always matches. It hides a leading `^`, for which re2js runs an optimiser that takes cubic time.
      const program = RE2JS.compile(`(?:\\b|\\B)(?:${text})`);
      // The native engine is many times faster than RE2, and is used for patterns on which it cannot backtrack badly.
      const native = isLinear(source) ? nativeExpression(source) : undefined;
      // Unlike RE2's `test`, a matcher builds no automaton, whose states would keep up to 8 MiB for each pattern.
      return { size: program.programSize(), test: (given) => native?.test(given) ?? program.matcher(given).find() };
    } catch {
      return undefined;
    }
  }

  private onAutomaton(source: string): Program {
    try {
      const automaton = new Automaton(source, Math.min(this.room, MAX_AUTOMATON_SIZE));
      this.room -= automaton.size;
      return automaton;
    } catch (error) {
      // The states that were made before the limit was reached took time too.
      if (error instanceof RangeError) this.room -= MAX_AUTOMATON_SIZE;
      throw error;
    }
  }
}

function skipped(source: string, reason: string): string {
  return `The pattern ${show(source)} is skipped: ${reason}. The rest of the schema is checked.`;
}
