import type { ToolContext } from "../../../protocol/tool.js";
import type { PathEntry } from "./entries.js";
import { withText } from "./file-changes.js";
import type { History } from "./history.js";
import { type SavedDigests, SeenFiles } from "./seen-files.js";
import type { Step } from "./steps.js";

/** A change that a tool has made. */
export interface MadeChange extends Step {
  /** What the new entry was made from, if the model did not give all of it: the file that was moved or patched. */
  source?: PathEntry | undefined;
}

export type ChangeObserver = (change: Step, call: Pick<ToolContext, "conversationId" | "turnId">) => void;

/** What each conversation has read and created, and what its turns have changed. */
export class ChangeLog {
  /** Told of each change that is added to the history. */
  observer: ChangeObserver | undefined;
  readonly seen: SeenFiles;
  /**
   * The files that each conversation created, as it last wrote them. After any other change a file no longer counts as
   * its own.
   */
  readonly #own: SeenFiles;

  constructor(
    private readonly history: History | undefined,
    saved: SavedDigests | undefined,
  ) {
    this.seen = new SeenFiles("read", saved);
    this.#own = new SeenFiles("own", saved);
  }

  /** Whether this conversation created the entry, and nothing else has changed it. */
  isOwn([real, entry]: PathEntry, context: ToolContext): boolean {
    return this.#own.digestOf(context, real) === entry.digest;
  }

  /** Gives the function through which one call logs the changes that it has made. */
  writerFor(context: ToolContext): (changes: readonly MadeChange[]) => Promise<void> {
    const addToHistory = this.history?.changeLogger(context);
    return async (changes) => {
      // Moving or patching a file makes it neither read nor the conversation's own, unless it was so before.
      const marked = changes
        .filter(({ from, to }) => from.digest !== to.digest)
        .map(({ real, from, to, source }) => ({
          real,
          to,
          seen: to.kind === "file" && (!source || this.seen.digestOf(context, source[0]) === source[1].digest),
          own: to.kind !== "none" && ((!source && from.kind === "none") || this.isOwn(source ?? [real, from], context)),
        }));
      for (const { real, to, seen, own } of marked) {
        if (seen) this.seen.remember(context, real, to.digest);
        else if (to.kind === "file") this.seen.forget(context, real);
        if (own) this.#own.remember(context, real, to.digest);
        else this.#own.forget(context, real);
      }
      if (!addToHistory) return;
      for (const { real, source, ...change } of changes) {
        const [from, to] = [await withText(change.from), await withText(change.to)];
        addToHistory(real, from, to, source?.[0]);
        this.observer?.({ real, from, to }, context);
      }
    };
  }
}
