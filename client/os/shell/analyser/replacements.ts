import { lstatSync, opendirSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import type { Roots } from "../../files/roots.js";
import { oneLine } from "../command-text.js";
import type { Findings, Placement, Transfer } from "./findings.js";
import { isStream } from "./path-cautions.js";
import type { Surroundings } from "./state-tracker.js";
import { EXAMPLE, isKnown, NUMBER } from "./value.js";

/** The most files looked at for one command. */
const MAX_LOOKUPS = 10_000;
const UNSEEN = "It may replace a file that cannot be checked beforehand.";

/** Says which existing file a command would or may replace, or gives `undefined` if it surely replaces none. */
export function replacementIn(
  { placements, madeFolders }: Findings,
  { roots, isOutput }: Surroundings,
): string | undefined {
  const disk = new Disk(roots, madeFolders);
  try {
    const steps = [...placements.values()].flatMap((placement) => disk.stepFor(placement) ?? []);
    const others = steps.filter(({ placement, target }) => placement.kind !== "file" || !isOutput?.(target));
    return others.map((step) => disk.lossBy(step)).find(Boolean) ?? disk.lossBetween(steps);
  } catch {
    return UNSEEN;
  }
}

/** The files that a command writes afresh. There are none if it also moves or copies files, which could end up there. */
export function outputsOf({ placements, madeFolders }: Findings, roots: Roots): string[] {
  const all = [...placements.values()];
  if (all.some((placement) => "source" in placement)) return [];
  const disk = new Disk(roots, madeFolders);
  try {
    const targets = all.flatMap((placement) => (placement.kind === "file" && disk.stepFor(placement)?.target) || []);
    return targets.filter(isKnown);
  } catch {
    return [];
  }
}

/** A placement with its real target. */
interface Step {
  placement: Placement;
  target: string;
  source?: string | undefined;
}

/** The files inside the roots. Its methods throw where they cannot know, and outside the roots they never look. */
class Disk {
  #lookups = 0;

  constructor(
    private readonly roots: Roots,
    private readonly madeFolders: ReadonlySet<string>,
  ) {}

  stepFor(placement: Placement & { folder: string }): Step | undefined {
    if (isStream(placement.path)) return undefined;
    const path = this.#locate(placement.path, placement.folder);
    if (placement.kind === "guess" && (path === undefined || !isKnown(path))) return undefined;
    if (path === undefined) return "source" in placement && !placement.replaces ? undefined : unknown();
    if (!("source" in placement)) return { placement, target: path };
    const source = this.#locate(placement.source, placement.folder);
    if (!(placement.inside ?? this.#isFolder(path, placement))) return { placement, target: path, source };
    const name = placement.name.replaceAll(EXAMPLE, "");
    const target = this.#locate(isKnown(name) ? `./${name}` : ".", path) ?? unknown();
    // A source whose name is not known may take the place of any file in the folder.
    if (!isKnown(name)) return placement.replaces ? { placement: { kind: "folder", path }, target } : undefined;
    return { placement, target, source };
  }

  /** What a step would replace of the files that exist now. */
  lossBy({ placement, target, source }: Step): string | undefined {
    if ("source" in placement && !placement.replaces) return undefined;
    if (!isKnown(target)) {
      // A number in the name, as in `out.$$`, can only match the names that differ in digits.
      const shape = (name: string) => name.replaceAll(NUMBER, "0").replace(/\d+/g, "0");
      const match = this.#names(dirname(target)).find((name) => shape(name) === shape(basename(target)));
      return match && `It may replace ${this.#show(join(dirname(target), match))}.`;
    }
    const stats = this.#stat(target);
    if (placement.kind === "folder") return this.#lossIn(target);
    if (stats?.isDirectory()) return placement.kind === "copy" ? this.#lossByMerge(source, target) : undefined;
    // An empty file has nothing to lose, and compilers remake their programs all day.
    if (!stats || (stats.size === 0 && !stats.isSymbolicLink())) return undefined;
    if (placement.kind === "guess" && (stats.mode & 0o100 || /\.(o|exe)$/.test(target)) && stats.isFile())
      return undefined;
    return `It replaces ${this.#show(target)}.`;
  }

  /** What one step would replace of what another has moved, as in `mv a b; mv c b`. */
  lossBetween(steps: readonly Step[]): string | undefined {
    const moves = new Map<string, Step[]>();
    for (const step of steps) {
      if (step.placement.kind === "move") moves.set(step.target, [...(moves.get(step.target) ?? []).slice(0, 1), step]);
    }
    for (const { placement, target, source } of moves.size > 0 ? steps : []) {
      if ("source" in placement && !placement.replaces) continue;
      const isOther = (move: Step) => move.placement !== placement && (source === undefined || move.source !== source);
      for (let path = target; path !== dirname(path); path = dirname(path)) {
        if (moves.get(path)?.some(isOther)) return `It may replace what it has just moved to ${this.#show(path)}.`;
      }
    }
    return undefined;
  }

  #lossByMerge(source: string | undefined, target: string): string | undefined {
    // A source that is not there yet may be made by an earlier part of the command.
    if (source === undefined || !this.#stat(source)?.isDirectory()) return this.#lossIn(target);
    for (const name of this.#names(source)) {
      const step = { placement: MERGED, source: join(source, name), target: join(target, name) };
      const loss = this.lossBy(step);
      if (loss) return loss;
    }
    return undefined;
  }

  #lossIn(folder: string): string | undefined {
    return this.#names(folder, 1).length > 0 ? `It may replace files in ${this.#show(folder)}.` : undefined;
  }

  /**
   * The absolute path with its folders' symlinks resolved, or `undefined` if it is outside the roots or is not known
   * but for numbers in its last name.
   */
  #locate(value: string, folder: string): string | undefined {
    const path = value.replaceAll(EXAMPLE, "");
    const whole = isAbsolute(path) ? path : `${folder}/${path}`;
    if (!isKnown(dirname(whole)) || !isKnown(whole.replaceAll(NUMBER, ""))) return undefined;
    const entry = join(this.#real(dirname(whole)), basename(whole));
    if (!this.roots.contains(entry)) return undefined;
    // A trailing slash leads through a symlink.
    const real = path.endsWith("/") ? this.#real(entry) : entry;
    return this.roots.contains(real) ? real : undefined;
  }

  /** `realpath` for a path that may not exist. */
  #real(path: string): string {
    this.#count();
    try {
      return realpathSync.native(path);
    } catch {
      return dirname(path) === path ? path : resolve(this.#real(dirname(path)), basename(path));
    }
  }

  #isFolder(path: string, { path: given }: Placement): boolean {
    if (!isKnown(path)) return false;
    if (!this.roots.contains(this.#real(path))) return unknown();
    return given.endsWith("/") || this.madeFolders.has(path) || statSync(path, IF_THERE)?.isDirectory() === true;
  }

  #stat(path: string): Stats | undefined {
    this.#count();
    return lstatSync(path, IF_THERE);
  }

  #names(path: string, most = Infinity): string[] {
    const folder = this.#real(path);
    if (!this.roots.contains(folder)) return unknown();
    if (!this.#stat(folder)?.isDirectory()) return [];
    const names: string[] = [];
    const entries = opendirSync(folder);
    try {
      for (let entry = entries.readSync(); entry && names.push(entry.name) < most; entry = entries.readSync())
        this.#count();
    } finally {
      entries.closeSync();
    }
    return names;
  }

  #show(path: string): string {
    const name = this.roots.nameOf(path);
    return name === "." ? "the root folder" : oneLine(name);
  }

  #count(): void {
    if (++this.#lookups > MAX_LOOKUPS) unknown();
  }
}

const IF_THERE = { throwIfNoEntry: false };
const MERGED: Placement & Transfer = { kind: "copy", path: "", source: "", name: "", inside: false, replaces: true };

function unknown(): never {
  throw new RangeError("What the command replaces cannot be known.");
}
