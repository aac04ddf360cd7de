import { couldBeFlag, isKnown, isNumber } from "../value.js";

/** What a flag takes: nothing, text (`=`), text only if attached (`?`), or a path that it reads (`<`). */
type Takes = "" | "=" | "?" | "<";
export type Flags = ReadonlyMap<string, Takes>;

/** Parses a list of flags such as `-abc -kt= --key= --file<`. The suffix of a group applies to each of its letters. */
export function flags(list: string): Flags {
  const entries = list.match(/\S+/g) ?? [];
  return new Map(
    entries.flatMap((entry) => {
      const takes = (["=", "?", "<"] as const).find((ending) => entry.endsWith(ending)) ?? "";
      const name = takes ? entry.slice(0, -1) : entry;
      const names = name.startsWith("--") ? [name] : [...name.slice(1)].map((letter) => `-${letter}`);
      return names.map((flag): [string, Takes] => [flag, takes]);
    }),
  );
}

/** A call's arguments, split into flags and operands by a list of known flags. */
export class Arguments {
  readonly operands: string[] = [];
  /** The paths that flags read. */
  readonly paths: string[] = [];
  /** The flags that are not on the list, abbreviations of listed flags included. */
  readonly unlisted: string[] = [];
  /** Set when an argument is not known, or is in an odd position, and so might be any flag. */
  doubtful = false;
  readonly #given: [flag: string, value: string][] = [];

  /** With `inOrder`, flags end at the first operand, as they do for a program that runs another. */
  constructor(args: readonly string[], list: Flags, inOrder = false) {
    const rest = args.toReversed();
    for (let arg = rest.pop(); arg !== undefined; arg = rest.pop()) {
      if (arg === "--") break;
      if (/^-./s.test(arg)) this.#flag(arg, list, rest);
      else {
        this.doubtful ||= couldBeFlag(arg);
        this.operands.push(arg);
        if (inOrder) break;
      }
    }
    this.operands = this.operands.concat(rest.reverse());
  }

  /** Whether every flag is certain to be on the list. */
  get listed(): boolean {
    return this.unlisted.length === 0 && !this.doubtful;
  }

  values(...names: string[]): string[] {
    return this.#given.filter(([flag]) => names.includes(flag)).map(([, value]) => value);
  }

  has(...names: string[]): boolean {
    return this.values(...names).length > 0;
  }

  #flag(arg: string, list: Flags, rest: string[]): void {
    const long = arg.startsWith("--");
    for (let at = 1; at < arg.length; at++) {
      const flag = long ? (arg.split("=", 1)[0] ?? arg) : `-${arg[at]}`;
      const takes = list.get(flag);
      if (takes === undefined) return void this.unlisted.push(arg);
      const attached = arg.slice(long ? flag.length + 1 : at + 1);
      const separate = (takes === "=" || takes === "<") && (long ? flag === arg : attached === "");
      const value = separate ? (rest.pop() ?? "") : attached;
      // Versions of a program differ in which flags take the next argument.
      const flagLike = isKnown(value) ? /^-./s.test(value) && !isNumber(value) : couldBeFlag(value);
      if (separate && flagLike && flag !== "-e") this.doubtful = true;
      this.#given.push([flag, value]);
      if (takes === "<") this.paths.push(value);
      if (long || takes) return;
    }
  }
}
