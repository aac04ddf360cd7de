import { PROPERTY_SIZE } from "./pattern-syntax.js";
import { nativeExpression, strictTokens } from "./pattern-tokens.js";

/** The text that is being matched, with a flag for each position at which each lookaround's body matches. */
interface Subject {
  characters: string[];
  lookarounds: Uint8Array[];
}

interface State {
  id: number;
  next: State[];
  /** The character that leaving this state takes. Without one, the state is left at once, provided that `holds`. */
  takes?: RegExp;
  holds?: Assertion;
}

type Assertion = (subject: Subject, position: number) => boolean;

/** A part of a pattern. It makes its states, which lead on to `next`, and gives the first. */
type Piece = (next: State, backward: boolean) => State;

interface Program {
  start: State;
  backward: boolean;
}

const isWord = (character = ""): boolean => /\w/.test(character);
const atWordEdge: Assertion = ({ characters }, at) => isWord(characters[at - 1]) !== isWord(characters[at]);
const ASSERTIONS = new Map<string, Assertion>([
  ["^", (_, at) => at === 0],
  ["$", ({ characters }, at) => at === characters.length],
  ["\\b", atWordEdge],
  ["\\B", (subject, at) => !atWordEdge(subject, at)],
]);
const COUNTS: Record<string, [min: number, max: number]> = { "*": [0, Infinity], "+": [1, Infinity], "?": [0, 1] };

/**
 * Matches the patterns that RE2 cannot, above all those with lookaround, in time proportional to `size` times the
 * length of the text. Each lookaround takes one pass over the text, which finds every position at which it holds. A
 * lookahead's pass runs backwards.
 */
export class Automaton {
  /** The number of states, and more for the classes that are slow to compile. */
  size = 0;
  private readonly end: State;
  private readonly main: Program;
  /** Inner lookarounds come before those that contain them. */
  private readonly lookarounds: Program[] = [];
  /** The tokens that are still to be read, last first. */
  private readonly tokens: string[];

  /** @throws SyntaxError for bad syntax or a back-reference, and RangeError past `maxSize` */
  constructor(
    source: string,
    private readonly maxSize: number,
  ) {
    this.grow(PROPERTY_SIZE * (source.match(/\\p/gi)?.length ?? 0));
    nativeExpression(source);
    this.tokens = strictTokens(source).reverse();
    this.end = this.state([]);
    this.main = { start: this.alternatives()(this.end, false), backward: false };
  }

  test(text: string): boolean {
    const subject: Subject = { characters: [...text], lookarounds: [] };
    for (const program of this.lookarounds) subject.lookarounds.push(this.scan(program, subject));
    return this.scan(this.main, subject).includes(1);
  }

  /** Flags each position at which a match ends, wherever it began. */
  private scan({ start, backward }: Program, subject: Subject): Uint8Array {
    const { characters } = subject;
    const ends = new Uint8Array(characters.length + 1);
    const enteredAt = new Int32Array(this.size + 1).fill(-1);
    let states: State[] = [];
    for (let step = 0; step <= characters.length; step++) {
      const position = backward ? characters.length - step : step;
      const character = characters[backward ? position - 1 : position];
      const moved: State[] = [];
      states.push(start);
      for (let state = states.pop(); state; state = states.pop()) {
        if (enteredAt[state.id] === step) continue;
        enteredAt[state.id] = step;
        if (state === this.end) ends[position] = 1;
        else if (!state.takes && (state.holds?.(subject, position) ?? true)) states.push(...state.next);
        else if (character !== undefined && state.takes?.test(character)) moved.push(...state.next);
      }
      states = moved;
    }
    return ends;
  }

  /** Reads up to the end of the pattern, or past the parenthesis that closes the current group. */
  private alternatives(): Piece {
    let sequence: Piece[] = [];
    const branches = [sequence];
    for (let token = this.tokens.pop(); token !== undefined && token !== ")"; token = this.tokens.pop()) {
      if (token === "|") {
        sequence = [];
        branches.push(sequence);
      } else sequence.push(this.repeated(this.atom(token)));
    }
    return (next, backward) => {
      const link = (after: State, piece: Piece) => piece(after, backward);
      this.grow(branches.length - 1);
      return this.state(branches.map((pieces) => (backward ? pieces : pieces.toReversed()).reduce(link, next)));
    };
  }

  private atom(token: string): Piece {
    if (/^\((\?:|\?<\w+>)?$/.test(token)) return this.alternatives();
    if (/^\(|^\\[1-9k]/.test(token) && !/^\(\?<?[=!]$/.test(token))
      throw new SyntaxError("back-references and modifiers cannot be matched in linear time");
    const holds = token.startsWith("(") ? this.lookaround(token) : ASSERTIONS.get(token);
    const condition = holds ? { holds } : { takes: new RegExp(token, "u") };
    return (next) => this.state([next], condition);
  }

  private lookaround(opening: string): Assertion {
    const backward = !opening.includes("<");
    const start = this.alternatives()(this.end, backward);
    const index = this.lookarounds.push({ start, backward }) - 1;
    const wanted = opening.endsWith("=") ? 1 : 0;
    return ({ lookarounds }, at) => lookarounds[index]?.[at] === wanted;
  }

  private repeated(piece: Piece): Piece {
    const token = this.tokens.at(-1) ?? "";
    const [, least, most = least] = /^\{(\d+)(?:,(\d*))?\}/.exec(token) ?? [];
    const counts = least ? [Number(least), most ? Number(most) : Infinity] : COUNTS[token.charAt(0)];
    if (!counts) return piece;
    this.tokens.pop();
    const [min = 0, max = 0] = counts;
    return (next, backward) => {
      let first = next;
      if (max === Infinity) {
        first = this.state([next]);
        first.next.push(piece(first, backward));
      } else for (let count = min; count < max; count++) first = this.state([piece(first, backward), next]);
      for (let count = 0; count < min; count++) first = piece(first, backward);
      return this.state([first]);
    };
  }

  private state(next: State[], condition?: Pick<State, "takes" | "holds">): State {
    return { id: this.grow(1), next, takes: condition?.takes, holds: condition?.holds };
  }

  private grow(by: number): number {
    this.size += by;
    if (this.size > this.maxSize) throw new RangeError("it is too large with its repetitions written out");
    return this.size;
  }
}
