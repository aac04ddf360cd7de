import { describeThrown } from "../../protocol/errors.js";
import type { JsonSchema } from "../../protocol/tool.js";
import type { Value } from "../../protocol/value.js";
import { compile } from "./compile.js";
import { Decoder } from "./decode.js";
import { Evaluation } from "./evaluate.js";
import { explain } from "./explain.js";
import { LinearPatterns } from "./linear-pattern.js";
import { Rule } from "./rule.js";
import { TooMuchWork, WorkMeter } from "./work-meter.js";

/** The arguments to go on with, or the problems, one a line. */
export type CheckResult = { ok: true; args: Value } | { ok: false; message: string };

/**
 * Checks arguments against one tool's schema, which is untrusted. If the check cannot be completed the arguments pass,
 * since they are checked again where the tool runs.
 */
export class SchemaChecker {
  private rule: Rule | undefined;
  private warned: Set<string> | undefined;

  /**
   * `onUnusable` is called once for each kind of thing that is skipped: the whole schema, a keyword, a pattern, or a
   * check that ran too long. `coerce` is the tool's `coerceArgs`.
   */
  constructor(
    private readonly schema: JsonSchema,
    private readonly onUnusable: (reason: string) => void,
    private readonly coerce = false,
  ) {}

  /** Never changes `args`. It returns the same value, or a copy in which some parts are decoded or coerced. */
  check(args: Value): CheckResult {
    this.rule ??= this.compile();
    const { rule } = this;
    if (this.passes(rule, args)) return { ok: true, args };
    const decoded = decode(rule, args, this.coerce);
    if (decoded !== args && this.passes(rule, decoded)) return { ok: true, args: decoded };
    return { ok: false, message: explain(rule, decoded, new Evaluation()) };
  }

  private compile(): Rule {
    const patterns = new LinearPatterns((reason) => this.warn("pattern", reason));
    try {
      return compile(this.schema, {
        patternFor: (source) => patterns.get(source),
        meter: new WorkMeter(),
        onSkipped: (reason) =>
          this.warn("keyword", `A keyword is skipped: ${reason}. The rest of the schema is checked.`),
      }).rule;
    } catch (error) {
      this.warn("schema", `The schema cannot be used: ${describeThrown(error)}. Arguments are not checked against it.`);
      return new Rule();
    }
  }

  private passes(rule: Rule, args: Value): boolean {
    try {
      return new Evaluation().passes(rule, args);
    } catch (error) {
      if (!(error instanceof TooMuchWork)) throw error;
      this.warn("work", `A check against the schema was skipped: ${error.message}.`);
      return true;
    }
  }

  private warn(cause: string, reason: string): void {
    this.warned ??= new Set();
    if (this.warned.has(cause)) return;
    this.warned.add(cause);
    this.onUnusable(reason);
  }
}

function decode(rule: Rule, args: Value, coerce: boolean): Value {
  try {
    return new Decoder(new Evaluation(), coerce).decode(rule, args);
  } catch (error) {
    if (!(error instanceof TooMuchWork)) throw error;
    return args;
  }
}
