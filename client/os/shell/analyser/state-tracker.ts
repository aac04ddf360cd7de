import { accessSync, constants, realpathSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import type { Roots } from "../../files/roots.js";
import type { Findings, Placement, Use } from "./findings.js";
import { either, example, isKnown, isVariableName, NAME, NUMBER, UNKNOWN } from "./value.js";

/** Variables that bash sets or obeys, whether or not they are exported. */
const SHELL_VARIABLE =
  /^(_|(BASH|COMP|HIST|LC_|LD_|DYLD_|GIT_|GLOB|EPOCH|FUNC|OPT|MAIL|PROMPT|READLINE|TEXTDOMAIN).*|PS\d|(CD)?PATH|(OLD)?PWD|S?RANDOM|E?UID|PPID|IFS|ENV|HOME|LANG|SHELL|SHELLOPTS|SECONDS|LINENO|GROUPS|DIRSTACK|PIPESTATUS|REPLY|MAPFILE|EXECIGNORE|POSIXLY_CORRECT|TMPDIR|TMOUT|TIMEFORMAT|histchars)$/;
const NUMERIC_VARIABLE = /^([?$#]|RANDOM|SECONDS|LINENO|E?UID|PPID)$/;
/** Variables that bash sets at startup, whatever values it inherits. */
const NOT_INHERITED = /^(_|OLDPWD|IFS|REPLY|BASH.*)$/;
const MAX_FOLDERS = 8;

/** Where a command would run. */
export interface Surroundings {
  cwd: string;
  /** The command's whole environment. */
  env: NodeJS.ProcessEnv;
  roots: Roots;
  /** Whether a file is the output of an earlier command, which a redirect may replace without loss. */
  isOutput?(real: string): boolean;
  /** For a command in a sandbox: removes the paths that it makes harmless. */
  dropPrevented?(findings: Findings): Promise<void>;
}

interface State {
  variables: ReadonlyMap<string, string>;
  /** Every folder that the shell may be in. */
  folders: readonly string[];
}

/** Tracks the shell's variables and working folder through a command, as far as they can be known. */
export class StateTracker {
  state: State;
  /** The value on stdin, or `undefined` for the empty stdin that the command began with. */
  stdin: string | undefined;
  /** The states that the innermost loop has been through. `break` and `continue` may leave it in any of them. */
  #loopStates: State[] = [];

  constructor(
    readonly surroundings: Surroundings,
    private readonly findings: Findings,
  ) {
    this.state = { variables: new Map(), folders: [surroundings.cwd] };
  }

  get(name: string, state = this.state): string {
    if (name === "PWD" && !state.variables.has(name)) return state.folders.reduce(either);
    if (NUMERIC_VARIABLE.test(name)) return NUMBER;
    const { env } = this.surroundings;
    const inherited = Object.hasOwn(env, name) && !NOT_INHERITED.test(name) ? env[name] : undefined;
    return state.variables.get(name) ?? inherited ?? UNKNOWN;
  }

  /** Whether nothing has given this variable a value, so that arithmetic takes it as 0. */
  isUnset(name: string): boolean {
    return !this.state.variables.has(name) && !this.#isObserved(name);
  }

  assign(name: string, value: string): void {
    if (!isVariableName(name)) this.findings.evaluates();
    else if (this.#isObserved(name)) this.findings.write();
    this.set(name, value);
  }

  /** Like `assign`, for a setting that is known to be harmless. */
  set(name: string, value: string): void {
    this.#enter({ ...this.state, variables: new Map(this.state.variables).set(name, value) });
  }

  /** Makes every variable unknown, after a step that may have set any of them. */
  forget(): void {
    for (const name of this.state.variables.keys()) this.assign(name, UNKNOWN);
  }

  /** Notes that the command uses `path`, in each folder that the shell may be in. */
  notePath(path: string, use: Use): void {
    for (const folder of this.state.folders) this.findings.addPath({ path, folder, use });
  }

  /** Notes a step that may replace a file, in each folder that the shell may be in. */
  notePlacement(placement: Placement): void {
    for (const folder of this.state.folders) {
      const placed = { ...placement, folder };
      this.findings.placements.set(JSON.stringify(placed), placed);
    }
  }

  /**
   * Whether this absolute path exists inside the roots. Outside them the answer is always false, so that a verdict
   * reveals nothing.
   */
  isInside(path: string): boolean {
    try {
      return this.surroundings.roots.contains(realpathSync.native(path));
    } catch {
      return false;
    }
  }

  changeFolder(path: string): void {
    this.notePath(path, "read");
    const target = example(path);
    const folders = this.state.folders.flatMap((from) => {
      if (!isKnown(target) || !(isKnown(from) || isAbsolute(target))) return [UNKNOWN];
      const to = resolve(isKnown(from) ? from : "/", target);
      this.findings.addPath({ path: to, folder: from, use: "read" });
      // A `cd` that fails leaves the shell where it was.
      return this.isInside(to) && canEnter(to) && !path.includes(NAME) ? [to] : [to, from];
    });
    const variables = new Map(this.state.variables).set("OLDPWD", this.get("PWD"));
    this.#enter({ variables, folders: boundedFolders(folders) });
  }

  /** Widens the current state to cover each of `others` too. */
  merge(others: readonly State[]): void {
    const states = [...new Set([this.state, ...others])];
    if (states.length === 1) return;
    const names = new Set(states.flatMap(({ variables }) => [...variables.keys()]));
    this.state = {
      variables: new Map([...names].map((name) => [name, states.map((one) => this.get(name, one)).reduce(either)])),
      folders: boundedFolders(states.flatMap(({ folders }) => folders)),
    };
  }

  /** Walks code that may or may not run. */
  maybe(walk: () => void): void {
    const before = this.state;
    walk();
    this.merge([before]);
  }

  /** Walks code that runs in a process of its own, whose changes to the state are then discarded. */
  inSubprocess<T>(walk: () => T): T {
    const { state, stdin } = this;
    const loopStates = this.#loopStates;
    this.#loopStates = [];
    const result = walk();
    Object.assign(this, { state, stdin });
    this.#loopStates = loopStates;
    return result;
  }

  /** Walks code that may run any number of times, until the state reaches a fixed point. */
  repeat(walk: () => void): void {
    const outer = this.#loopStates;
    for (let settled = false; !settled; ) {
      const before = this.state;
      this.#loopStates = [];
      walk();
      this.merge([before, ...this.#loopStates]);
      const { variables, folders } = this.state;
      settled =
        folders.every((folder) => before.folders.includes(folder)) &&
        [...variables].every(([name, value]) => before.variables.get(name) === value);
    }
    this.#loopStates = outer;
    outer.push(this.state);
  }

  #enter(state: State): void {
    this.state = state;
    this.#loopStates.push(state);
  }

  /** Whether bash or the programs that it starts would notice a change to this variable. */
  #isObserved(name: string): boolean {
    return SHELL_VARIABLE.test(name) || Object.hasOwn(this.surroundings.env, name);
  }
}

function boundedFolders(folders: string[]): string[] {
  const distinct = [...new Set(folders)];
  return distinct.length > MAX_FOLDERS || distinct.includes(UNKNOWN) ? [UNKNOWN] : distinct;
}

function canEnter(folder: string): boolean {
  try {
    accessSync(`${folder}/.`, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
