import type { ArithmeticExpression, ParameterExpansionPart, ParsedScript, SyntaxNode, Word, WordPart } from "unbash";
import { bare, fields, QUOTES, quoted, SEVERAL, single, unquoted } from "./fields.js";
import type { Findings } from "./findings.js";
import type { StateTracker } from "./state-tracker.js";
import { EXAMPLE, example, isKnown, isNumber, isVariableName, NUMBER, UNKNOWN } from "./value.js";

const ASSIGNING = /^(\+\+|--|([-+*/%&|^]|<<|>>)?=)$/;

/** Inside `${…}`, what a quote or `<(` means depends on all that is around it, and the parser can differ from bash. */
function mayHideCommand(expansion: string): boolean {
  const text = expansion.replaceAll("\\\n", "");
  return /[<>]\(/.test(text) || (/\$\(|`|.\$\{[\s|]/s.test(text) && /['\\]/.test(expansion));
}

/** What `Words` may use of the walk over the syntax tree. */
export interface Nesting {
  /** Walks a substitution's commands, and gives what they print. */
  substitute(script: ParsedScript | undefined): string;
  visitChildren(node: SyntaxNode): void;
}

/** Works out what words expand to, and notes all that expanding them does. */
export class Words {
  constructor(
    private readonly tracker: StateTracker,
    private readonly findings: Findings,
    private readonly nesting: Nesting,
  ) {}

  /** The arguments that a word becomes. */
  fields(word: Word): string[] {
    return fields(this.#template(word, true), this.tracker);
  }

  /** The value of a word in a position where bash does not split it. */
  value(word: Word): string {
    return single(this.#template(word, false), this.tracker);
  }

  /** One part of a word as a template. `splits` is whether bash would split its value. */
  part(part: WordPart, splits: boolean): string {
    const expanded = (value: string): string => {
      if (!splits) return quoted(value);
      return this.tracker.state.variables.has("IFS") ? SEVERAL : unquoted(value);
    };
    switch (part.type) {
      case "Literal":
        this.findings.literal(part.value);
        return bare(part.text);
      case "SingleQuoted":
      case "AnsiCQuoted":
        this.findings.literal(part.value);
        return QUOTES + quoted(part.value);
      case "DoubleQuoted":
      case "LocaleString":
        return QUOTES + part.parts.map((inner) => this.#inQuotes(inner)).join("");
      case "SimpleExpansion":
        return expanded(this.tracker.get(part.text.replaceAll("\\\n", "").slice(1)));
      case "ParameterExpansion":
        if (mayHideCommand(part.text)) this.findings.unreadable();
        return expanded(this.#parameter(part));
      case "CommandExpansion":
        // In bash 5.3, `${ …; }` runs in the shell itself.
        if (/^\$[\\\n]*\{/.test(part.text)) this.findings.unreadable();
        return expanded(this.nesting.substitute(part.script));
      case "ProcessSubstitution":
        this.tracker.inSubprocess(() => {
          if (part.operator === ">") this.tracker.stdin = UNKNOWN;
          this.nesting.substitute(part.script);
        });
        return `${EXAMPLE}/dev/fd/63`;
      case "ArithmeticExpansion":
        this.tracker.maybe(() => this.arithmetic(part.expression));
        return NUMBER;
      case "Glob":
      case "BraceExpansion":
      case "ExtendedGlob":
        this.nesting.visitChildren(part);
        return part.type === "ExtendedGlob" || /["'`$(]/.test(part.text) ? SEVERAL : bare(part.text);
    }
  }

  arithmetic(node: ArithmeticExpression | undefined): void {
    switch (node?.type) {
      case undefined:
        return;
      case "ArithmeticWord": {
        const parts = node.parts?.map((part) => this.part(part, false));
        this.findings.literal(parts ? "" : node.value);
        const name = /^\$(\w+|[?$#])$/.exec(node.value)?.[1];
        const text = name ? this.tracker.get(name) : node.value;
        return this.number(parts ? single(parts.join(""), this.tracker) : text);
      }
      case "ArithmeticCommandExpansion":
        return this.number(this.nesting.substitute(node.script));
      case "ArithmeticGroup":
        return this.arithmetic(node.expression);
      case "ArithmeticTernary":
        this.arithmetic(node.test);
        for (const branch of [node.consequent, node.alternate]) this.tracker.maybe(() => this.arithmetic(branch));
        return;
      case "ArithmeticUnary":
      case "ArithmeticBinary": {
        const target = node.type === "ArithmeticUnary" ? node.operand : node.left;
        const overwritten = node.operator === "=" && target.type === "ArithmeticWord" && isVariableName(target.value);
        if (!overwritten) this.arithmetic(target);
        if (node.type === "ArithmeticBinary") this.tracker.maybe(() => this.arithmetic(node.right));
        if (ASSIGNING.test(node.operator)) this.tracker.assign("value" in target ? target.value : UNKNOWN, NUMBER);
      }
    }
  }

  /** Checks a value that bash evaluates as arithmetic, where anything but a number could run a command. */
  number(value: string): void {
    const text = value.trim();
    const named = isVariableName(text) && (this.tracker.isUnset(text) || isNumber(this.tracker.get(text)));
    if (!named && !isNumber(text) && !/^0x[\da-f]+$/i.test(text)) this.findings.evaluates();
  }

  #template(word: Word, splits: boolean): string {
    const { parts } = word;
    if (!parts) {
      this.findings.literal(word.value);
      return bare(word.text);
    }
    const template = parts.map((part) => this.part(part, splits)).join("");
    // Braces expand first, so `$a{b,c}` names other variables than `a`.
    return /\$\w*\{.*,/s.test(word.text) && parts.some(({ type }) => type === "BraceExpansion") ? SEVERAL : template;
  }

  #inQuotes(part: WordPart): string {
    if (part.type === "Literal") {
      this.findings.literal(part.value);
      return quoted(part.value);
    }
    const template = this.part(part, false);
    const isList = (part.type === "SimpleExpansion" || part.type === "ParameterExpansion") && part.text.includes("@");
    return isList && template === UNKNOWN ? SEVERAL : template;
  }

  #parameter({ parameter, prefix, index, operation }: ParameterExpansionPart): string {
    const { tracker, findings } = this;
    const value = index ? UNKNOWN : tracker.get(parameter);
    if (prefix === "!") findings.evaluates();
    if (index && index.text !== "@" && index.text !== "*") this.number(this.value(index));
    if (!operation) return prefix === "#" ? NUMBER : prefix ? UNKNOWN : value;

    let result = UNKNOWN;
    tracker.maybe(() => {
      if (operation.type === "Slice") {
        for (const bound of [operation.offset, operation.length]) if (bound) this.number(this.value(bound) || "0");
      } else if (operation.type === "Default") {
        const fallback = this.value(operation.operand);
        if (operation.operator.endsWith("=")) tracker.assign(parameter, UNKNOWN);
        if (value !== "" && isKnown(value) && !operation.operator.endsWith("+")) result = value;
        else tracker.notePath(fallback, "read");
      } else if (operation.type === "Remove" && /^%+\.\w+$/.test(operation.operator + operation.operand.text)) {
        const extension = operation.operand.text;
        if (isKnown(example(value)) && value.endsWith(extension)) result = value.slice(0, -extension.length);
      } else {
        if (operation.type === "Transform") findings.evaluates();
        if (operation.type === "Unknown") findings.unreadable();
        this.nesting.visitChildren(operation);
      }
    });
    return prefix ? UNKNOWN : result;
  }
}
