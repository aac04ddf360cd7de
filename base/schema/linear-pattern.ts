import { RE2JS } from "re2js";
import { describeThrown } from "../../protocol/errors.js";
import { isLinear, translate } from "./pattern-syntax.js";
import type { Pattern } from "./rule.js";
import { show } from "./wording.js";

const MAX_PATTERN_LENGTH = 4096;

/**
 * The size of all of one schema's patterns, with their repetitions written out. This bounds the time to compile them.
 */
const MAX_TOTAL_SIZE = 20_000;
const SIZE_OF_EACH = 20;

/** One `pattern`, matched in linear time or not at all. */
class LinearPattern implements Pattern {
  private readonly size: number;
  /** The native engine is many times faster than RE2, and is used for patterns on which it cannot backtrack badly. */
  private readonly native: RegExp | undefined;

  constructor(
    readonly source: string,
    private readonly program: RE2JS | undefined,
    private readonly onSkipped: (reason: string) => void,
  ) {
    this.size = program ? program.programSize() : Infinity;
    this.native = program && isLinear(source) ? nativeOf(source) : undefined;
  }

  workFor(text: string): number {
    return this.size * (text.length + 1);
  }

  test(text: string): boolean | undefined {
    if (this.native) return this.native.test(text);
    // Unlike RE2's `test`, a matcher builds no automaton, whose states would keep up to 8 MiB for each pattern.
    return this.program?.matcher(text).find();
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

  /** The RE2 program, or the reason why the pattern cannot be compiled. */
  private compile(source: string): RE2JS | string {
    const tooLarge = "the schema's patterns are too large";
    if (source.length > MAX_PATTERN_LENGTH) return `it has more than ${MAX_PATTERN_LENGTH} characters`;
    if (this.room < source.length) return tooLarge;
    this.room -= SIZE_OF_EACH + source.length;
    try {
      const { text, size } = translate(source);
      if (!(size <= this.room)) return tooLarge;
      this.room -= size;
      // The prefix always matches. It hides a leading `^`, for which re2js runs an optimiser that takes cubic time.
      return RE2JS.compile(`(?:\\b|\\B)(?:${text})`);
    } catch (error) {
      return describeThrown(error).slice(0, 200);
    }
  }
}

function nativeOf(source: string): RegExp | undefined {
  try {
    return new RegExp(source, "u");
  } catch {
    // The `u` flag forbids harmless spellings such as `\_`, which the translation allows.
    return undefined;
  }
}

function skipped(source: string, reason: string): string {
  return `The pattern ${show(source)} is skipped: ${reason}. The rest of the schema is checked.`;
}
