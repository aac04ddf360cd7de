// Works out all that a patch does to its files, without changing any.

import { dirname } from "node:path";
import type { FilePatch } from "../../../base/patch/file-patch.js";
import type { ToolContext } from "../../../protocol/tool.js";
import type { MadeChange } from "./change-log.js";
import { checkFolderWritable } from "./disk.js";
import { type Entry, entryAt, fileEntry, NOTHING, type PathEntry, sizeOf } from "./entries.js";
import type { FileAccess } from "./file-access.js";
import { MAX_FILE_BYTES } from "./file-system.js";
import { applyHunks, createdText } from "./hunks.js";
import { explained, refusal, tooLarge } from "./refusals.js";
import type { Location } from "./roots.js";
import { checkStorable, decodeText, encodeText } from "./text-encoding.js";

/** One file's part of a patch, with where its paths lead. */
export interface LocatedPatch extends Omit<FilePatch, "from" | "to"> {
  from?: Location | undefined;
  to?: Location | undefined;
}

/** One path: `from` is what is there now, and `to` is what the parts of the patch so far make of it. */
export interface Draft extends MadeChange {
  location: Location;
  /** Set if the patch changes whether the file is executable. */
  executable?: boolean | undefined;
}

/** Every file of a patch is held in memory at once. */
const MAX_TOTAL_BYTES = 4 * MAX_FILE_BYTES;

/** The paths that a patch names. Each part sees what the parts before it have done. */
export class PatchPlan {
  /** Whether the patch deletes something that the conversation did not create. */
  destroys = false;
  readonly #drafts = new Map<string, Draft>();
  #bytes = 0;

  constructor(
    private readonly files: FileAccess,
    private readonly context: ToolContext,
  ) {}

  get drafts(): Draft[] {
    return [...this.#drafts.values()];
  }

  async add(part: LocatedPatch): Promise<void> {
    const source = part.from && (await this.#draft(part.from));
    const target = part.to && (await this.#draft(part.to));
    // Models also write a new file as a change to one that has no lines.
    const fillsNew = source === target && part.hunks.length === 1 && part.hunks[0]?.start === 0 && isBlind(part);
    if (target && (!source || (source.to.kind === "none" && fillsNew))) {
      checkFree(target);
      target.to = fileEntry(target.real, Buffer.from(createdText(target.location.name, part.hunks)));
    } else if (source) {
      await (target ? this.#carry(source, target, part) : this.#remove(source, part));
    }
    if (target && part.executable !== undefined) {
      const isNow = ((target.to.ownership?.mode ?? 0) & 0o100) !== 0;
      if (part.executable !== isNow && target.to.kind === "file") target.executable = part.executable;
    }
  }

  /** Refuses if a change is bound to fail, so that nobody is asked to approve it. */
  async check(): Promise<void> {
    for (const { location, from, to } of this.drafts.filter(isChanged)) {
      if (from.kind === "none") await this.files.checkCreatable(location);
      else if (from.kind === "file" && to.kind === "file") await this.files.checkWritable(location);
      else if (from.ownership)
        await explained(location.name, "deleted", () => checkFolderWritable(dirname(location.real)));
    }
  }

  /** Changes a file in place, or moves or copies it. */
  async #carry(source: Draft, target: Draft, part: LocatedPatch): Promise<void> {
    // As in git, a copy is of the file as it was before the patch.
    const entry = await this.#existing(source, part.copy ? source.from : source.to);
    if (target !== source) checkFree(target);
    const bytes = part.hunks.length > 0 ? await this.#patched(source, entry, part) : undefined;
    const origin: PathEntry | undefined = entry === source.from ? [source.real, entry] : source.source;
    if (target !== source && !part.copy) Object.assign(source, { to: NOTHING, source: undefined });
    target.to = entryAt(target.real, bytes ? { ...entry, kind: "file", bytes } : entry);
    target.source = origin;
  }

  async #remove(draft: Draft, part: LocatedPatch): Promise<void> {
    const entry = await this.#existing(draft, draft.to);
    if (part.hunks.length > 0) await this.#patched(draft, entry, part);
    else this.files.checkNotStale(draft.location, draft.from, this.context);
    const original = entry === draft.from ? ([draft.real, entry] as const) : draft.source;
    this.destroys ||= original !== undefined && !this.files.log.isOwn(original, this.context);
    Object.assign(draft, { to: NOTHING, source: undefined });
  }

  async #patched({ location, from }: Draft, entry: Entry, part: LocatedPatch): Promise<Uint8Array> {
    const { name } = location;
    if (entry.kind !== "file")
      throw refusal("not_a_file", name, "is a symlink, so it can be moved or deleted only without hunks.");
    const decoded = await decodeText(name, entry.bytes);
    // Matching lines show that the model knows the file. A line number alone does not.
    const needsRead = entry === from && decoded.text !== "" && isBlind(part);
    if (needsRead) this.files.checkRead(location, from, this.context);
    else this.files.checkNotStale(location, from, this.context);

    const text = applyHunks(name, decoded.text, part.hunks);
    if (!part.to && text !== "")
      throw refusal("no_match", name, "holds more than the lines that the patch deletes with it. Read it again.");
    const added = part.hunks.flatMap(({ lines }) => lines.filter(({ sign }) => sign === "+"));
    checkStorable(name, decoded, added.map((line) => line.text).join(""));
    const bytes = encodeText(decoded, text);
    if (bytes.length > MAX_FILE_BYTES) throw tooLarge(name, "would be", bytes.length);
    return bytes;
  }

  async #existing({ location }: Draft, entry: Entry): Promise<Entry> {
    if (entry.kind === "file" || entry.kind === "link") return entry;
    // Loading names the cause: a folder, a device, too large or no permission.
    if (entry.kind !== "none") await this.files.load(location);
    throw await this.files.notFound(location);
  }

  async #draft(location: Location): Promise<Draft> {
    const { real, name } = location;
    let draft = this.#drafts.get(real);
    if (draft) return draft;
    const entry = await explained(name, "read", () => this.files.entries.look(real));
    this.#bytes += sizeOf(entry);
    if (this.#bytes > MAX_TOTAL_BYTES) {
      throw refusal(
        "too_large",
        name,
        `takes the patch's files over ${MAX_TOTAL_BYTES / 2 ** 20} MB. Split the patch.`,
      );
    }
    draft = { real, location, from: entry, to: entry };
    this.#drafts.set(real, draft);
    return draft;
  }
}

export const isChanged = ({ from, to, executable }: Draft): boolean =>
  from.digest !== to.digest || executable !== undefined;

/** Whether a hunk goes by its line number alone. */
const isBlind = ({ hunks }: LocatedPatch): boolean =>
  hunks.some(({ start, lines }) => start !== undefined && lines.every(({ sign }) => sign === "+"));

function checkFree({ location, to }: Draft): void {
  if (to.kind === "none") return;
  throw refusal("exists", location.name, "exists already, so no file was changed. Update it, or delete it first.");
}

/** The steps that make the drafts real. Removals come last, so that a crash on the way loses no file. */
export function changesOf(drafts: readonly Draft[]): MadeChange[] {
  const writes: MadeChange[] = [];
  const removals: MadeChange[] = [];
  for (const { real, from, to, source, executable } of drafts) {
    if (to.kind === "none") removals.push({ real, from, to });
    else if (from.kind === "file" && to.kind === "file") {
      // An undo would restore a mode that is noted here, also after a person's own chmod.
      if (from.digest !== to.digest) writes.push({ real, from: { ...from, ownership: undefined }, to, source });
    } else {
      if (from.kind !== "none") writes.push({ real, from, to: NOTHING });
      writes.push({ real, from: NOTHING, to, source });
    }
    if (executable !== undefined && to.kind === "file") {
      const before = { ...to, ownership: from.ownership, executable: !executable };
      writes.push({ real, from: before, to: { ...to, executable }, source });
    }
  }
  return [...writes, ...removals];
}
