import {
  type AndOr,
  type Assignment,
  type Command,
  forEachChild,
  type ParsedScript,
  parse,
  type Redirection,
  type SyntaxNode,
  type TestBinaryExpression,
  type TestUnaryExpression,
} from "unbash";
import type { Findings } from "./findings.js";
import { isStream } from "./path-cautions.js";
import { isHarmlessSetting, isPathTest } from "./programs/builtins.js";
import { Call, describeAction, type Shell } from "./programs/call.js";
import { analyseCall } from "./programs/index.js";
import { printedBy } from "./programs/printed.js";
import type { StateTracker } from "./state-tracker.js";
import { isKnown, isVariableName, UNKNOWN } from "./value.js";
import { type Nesting, Words } from "./words.js";

/** The deepest nesting of syntax nodes. Parsing a substitution scans its text again, so depth multiplies the time. */
const MAX_DEPTH = 64;
const MAX_STEPS = 100_000;

/**
 * Walks every part of a command in the order in which bash would run it. Throws if the command is too deep or too long.
 */
export class Walk implements Shell, Nesting {
  readonly #words: Words;
  #depth = 0;
  #steps = 0;

  constructor(
    readonly tracker: StateTracker,
    readonly findings: Findings,
  ) {
    this.#words = new Words(tracker, findings, this);
  }

  script(source: string): void {
    if (isKnown(source)) this.#visit(parse(source));
    else this.findings.unreadable();
  }

  run(words: string[]): void {
    this.#deeper(() => this.findings.parts.run(words, () => analyseCall(new Call(words, this))));
  }

  substitute(script: ParsedScript | undefined): string {
    if (!script) throw new RangeError("A substitution was not parsed.");
    return this.tracker.inSubprocess(() => this.#visit(script)) ?? UNKNOWN;
  }

  visitChildren(node: SyntaxNode): void {
    forEachChild(node, (child) => this.#visit(child));
  }

  #deeper<T>(walk: () => T): T {
    if (++this.#depth > MAX_DEPTH || ++this.#steps > MAX_STEPS) throw new RangeError("The command is too complex.");
    const result = walk();
    this.#depth--;
    return result;
  }

  /** Gives what the node prints, where something is known of that. */
  #visit(node: SyntaxNode): string | undefined {
    return this.#deeper(() => {
      switch (node.type) {
        case "Script": {
          // The parser recovers from errors, but bash may read the rest otherwise, and runs the lines before them.
          if (node.errors?.length) throw new SyntaxError(node.errors[0]?.message);
          const printed = node.commands.map((statement) => this.#visit(statement));
          return printed.length === 1 ? printed[0] : undefined;
        }
        case "Statement":
          return node.background
            ? this.tracker.inSubprocess(() => this.#visit(node.command))
            : this.#visit(node.command);
        case "Pipeline":
          if (node.commands.length === 1) return node.commands.map((only) => this.#visit(only))[0];
          return node.commands.reduce((stdin, stage) => this.#stage(stage, stdin), this.tracker.stdin);
        case "Command":
          return this.#command(node);
        default:
          this.#compound(node);
          return undefined;
      }
    });
  }

  #stage(stage: SyntaxNode, stdin: string | undefined): string {
    return this.tracker.inSubprocess(() => {
      this.tracker.stdin = stdin;
      return this.#visit(stage) ?? UNKNOWN;
    });
  }

  #compound(node: SyntaxNode): void {
    const { tracker, findings } = this;
    const words = this.#words;
    switch (node.type) {
      case "AndOr":
        return this.#andOr(node);
      case "Subshell":
        return tracker.inSubprocess(() => this.visitChildren(node));
      case "If":
      case "Elif":
      case "Case":
      case "TestLogical":
        return forEachChild(node, (child) => tracker.maybe(() => this.#visit(child)));
      case "While":
        return tracker.repeat(() => this.visitChildren(node));
      case "For":
      case "Select": {
        const listed = node.wordlist?.flatMap((word) => words.fields(word)) ?? [UNKNOWN];
        const items = new Set(node.type === "For" && listed.length > 0 ? listed : [UNKNOWN]);
        return tracker.repeat(() => {
          for (const item of items) {
            tracker.assign(node.name.value, item);
            this.#visit(node.body);
          }
        });
      }
      case "ArithmeticFor":
        return tracker.maybe(() => {
          words.arithmetic(node.initialize);
          tracker.repeat(() => {
            words.arithmetic(node.test);
            this.#visit(node.body);
            words.arithmetic(node.update);
          });
        });
      case "ArithmeticCommand":
        return tracker.maybe(() => words.arithmetic(node.expression));
      case "Function":
      case "Coproc":
        // A function can stand in for any reader, and runs later, with other variables.
        findings.write();
        tracker.forget();
        return tracker.maybe(() => this.visitChildren(node));
      case "Redirected":
        return this.#redirected(node.redirects, () => this.#visit(node.command));
      case "TestUnary":
      case "TestBinary":
        return this.#test(node);
      case "Word":
        return void words.value(node);
      case "CompoundList":
      case "BraceGroup":
      case "CaseItem":
      case "TestCommand":
      case "TestGroup":
      case "TestNot":
      case "Negation":
        return this.visitChildren(node);
      case "Literal":
      case "SingleQuoted":
      case "AnsiCQuoted":
      case "DoubleQuoted":
      case "LocaleString":
      case "SimpleExpansion":
      case "ParameterExpansion":
      case "CommandExpansion":
      case "ArithmeticExpansion":
      case "ProcessSubstitution":
      case "Glob":
      case "ExtendedGlob":
      case "BraceExpansion":
        return void words.part(node, false);
      default:
        throw new SyntaxError(`There is no rule for a ${node.type} here.`);
    }
  }

  #andOr({ commands, operators }: AndOr): void {
    const exits: StateTracker["state"][] = [];
    for (const [index, command] of commands.entries()) {
      // Only in an unbroken run of `&&` is each command sure to follow the one before.
      if (operators.slice(0, index).includes("||")) this.tracker.merge(exits);
      this.#visit(command);
      exits.push(this.tracker.state);
    }
    this.tracker.merge(exits);
  }

  #command({ name, prefix, args, redirects }: Command): string | undefined {
    const { tracker, findings } = this;
    const words = [...(name ? [name] : []), ...args].flatMap((word) =>
      word.type === "Word" ? this.#words.fields(word) : [`${word.name}=${this.#assigned(word)}`],
    );
    const assignments = prefix.filter((item) => item.type === "Assignment");
    for (const assignment of assignments) {
      const value = this.#assigned(assignment);
      if (!name) tracker.assign(assignment.name, value);
      else if (!isHarmlessSetting(assignment.name, value, words[0])) {
        findings.write();
        tracker.notePath(value, "guess");
        tracker.maybe(() => tracker.assign(assignment.name, UNKNOWN));
      }
    }
    let printed: string | undefined;
    this.#redirected(redirects, () => {
      if (words.length > 0) this.run(words);
      printed = printedBy(words, tracker);
      // With another separator, `read` gives pieces of names.
      if (words[0] === "read" && assignments.some(({ value }) => value.type !== "Word" || value.value !== "")) {
        tracker.forget();
      }
    });
    return printed;
  }

  #assigned({ index, value, append }: Assignment): string {
    if (index) this.#words.number(this.#words.value(index));
    if (value.type === "Word") {
      // The parser takes `a=(…)b` for plain text, but bash expands what is inside.
      if (/^(\\\n)*\(/.test(value.text)) this.findings.unreadable();
      const text = this.#words.value(value);
      return index || append ? UNKNOWN : text;
    }
    for (const element of value.elements) {
      if (element.text.startsWith("[")) this.findings.evaluates();
      this.findings.literal(element.value);
      this.#words.value(element);
    }
    return UNKNOWN;
  }

  #redirected(redirects: readonly Redirection[], walk: () => void): void {
    const { tracker } = this;
    const { stdin, state } = tracker;
    const certain = redirects.map((redirect) => this.#redirect(redirect)).every(Boolean);
    walk();
    // A redirect that fails keeps its command from running.
    if (!certain) tracker.merge([state]);
    tracker.stdin = stdin;
  }

  /** Analyses a redirect, and says whether it is sure to succeed. */
  #redirect(redirect: Redirection): boolean {
    const { tracker, findings } = this;
    const { descriptor, operator } = redirect;
    if (descriptor?.type === "FileDescriptorVariable") tracker.assign(descriptor.name, UNKNOWN);
    if (redirect.type !== "Redirect") {
      if (redirect.type === "HereDoc") this.visitChildren(redirect.body);
      else if (redirect.target) this.#words.value(redirect.target);
      tracker.stdin = UNKNOWN;
      return true;
    }
    const { target } = redirect;
    const [part, ...rest] = target?.parts ?? [];
    if (operator === "<" && !descriptor && part?.type === "ProcessSubstitution" && rest.length === 0) {
      tracker.stdin = this.substitute(part.script);
      return true;
    }
    const paths = target ? this.#words.fields(target) : [UNKNOWN];
    if (operator.startsWith("<")) tracker.stdin = UNKNOWN;
    for (const path of paths) {
      if (isStream(path) || (operator.endsWith("&") && /^(\d+-?|-)$/.test(path))) continue;
      // Bash opens a network connection for /dev/tcp and /dev/udp, and expands the target of `>&` a second time.
      const isNetwork = /^\/dev\/(tcp|udp)\//.test(path);
      if (isNetwork) findings.write();
      if (operator === ">&" && /[$`(\0]/.test(path)) findings.unreadable();
      tracker.notePath(path, operator === "<" ? "read" : "change");
      if (operator !== "<") findings.write(describeAction("writes", [path], tracker));
      if (operator !== "<" && !operator.endsWith(">>") && !isNetwork) tracker.notePlacement({ kind: "file", path });
    }
    return paths.join() === "/dev/null" || (operator === ">&" && /^[12]$/.test(paths.join()));
  }

  #test(node: TestUnaryExpression | TestBinaryExpression): void {
    const { operator } = node;
    for (const operand of node.type === "TestUnary" ? [node.operand] : [node.left, node.right]) {
      const value = this.#words.value(operand);
      if (/^-(eq|ne|[lg][te])$/.test(operator)) this.#words.number(value);
      else if (/^-[vR]$/.test(operator) && !isVariableName(value)) this.findings.evaluates();
      else if (isPathTest(operator)) this.tracker.notePath(value, "read");
    }
  }
}
