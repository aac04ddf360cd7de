import type { ToolContext } from "../../../protocol/tool.js";
import { type Entry, sizeOf } from "./entries.js";

/** What a turn did to one path, over all its calls. */
export interface Change {
  before: Entry;
  /** What the turn left there. */
  after: Entry;
  /** The real paths from which the turn moved something here. An undo that cannot refill one must not empty this. */
  origins: string[];
  /** Whether something else changed the path between two of the turn's calls. An undo would lose that change. */
  interleaved: boolean;
  bytes: number;
}

export interface Turn {
  conversationId: string;
  turnId: string | undefined;
  /** The changes by real path. Empty once `lost` is set. */
  changes: Map<string, Change>;
  bytes: number;
  /** Why the turn cannot be undone any more. */
  lost?: string;
}

/** Adds one of a call's changes to the history. */
export type ChangeLogger = (real: string, before: Entry, after: Entry, origin?: string) => void;

/** Where a history is kept for the next process. Turns and changes are stored as they are, so they hold only plain data. */
export interface SavedHistory {
  /** The turns, ordered by their latest change, oldest first. */
  load(): Turn[];
  /** The turn has changed this path, or has just been lost. */
  changed(turn: Turn, real: string): void;
  /** The turn's changes are about to be freed. */
  losing(turn: Turn): void;
  forgot(turn: Turn): void;
}

const MAX_TURNS = 1000;

/** Roughly the memory that a change takes besides its path and contents. */
const CHANGE_BYTES = 500;

/** What recent turns changed, within a memory limit. A turn is kept whole or not at all. */
export class History {
  /** The turns, ordered by their latest change, oldest first. */
  readonly #turns = new Set<Turn>();
  #bytes = 0;

  constructor(
    readonly maxBytes: number,
    private readonly saved?: SavedHistory,
  ) {
    for (const turn of saved?.load() ?? []) {
      this.#turns.add(turn);
      this.#bytes += turn.bytes;
    }
    this.#makeRoom();
  }

  /** Gives the function through which one call logs its changes. A call without a `turnId` is a turn of its own. */
  changeLogger({ conversationId, turnId }: ToolContext): ChangeLogger {
    const same = (turn: Turn): boolean => turn.turnId === turnId && turn.conversationId === conversationId;
    let turn: Turn | undefined;
    return (real, before, after, origin) => {
      if (turnId !== undefined) turn ??= [...this.#turns].find(same);
      turn ??= { conversationId, turnId, changes: new Map(), bytes: 0 };
      this.#turns.delete(turn);
      this.#turns.add(turn);
      if (!turn.lost) this.#add(turn, real, before, after, origin);
      this.#makeRoom();
      this.saved?.changed(turn, real);
    };
  }

  /** The latest turn that has the given ids. */
  last(conversationId?: string, turnId?: string): Turn | undefined {
    return [...this.#turns].findLast(
      (turn) =>
        (conversationId ?? turn.conversationId) === turn.conversationId && (turnId ?? turn.turnId) === turn.turnId,
    );
  }

  forget(turn: Turn): void {
    this.#lose(turn, "it is forgotten");
    this.#turns.delete(turn);
    this.saved?.forgot(turn);
  }

  #add(turn: Turn, real: string, before: Entry, after: Entry, origin: string | undefined): void {
    const earlier = turn.changes.get(real);
    // Only a deletion captures the mode and owner. An earlier edit kept both, so they hold for the turn's start too.
    const first = earlier ? { ...earlier.before, ownership: earlier.before.ownership ?? before.ownership } : before;
    const bytes = CHANGE_BYTES + real.length + sizeOf(first) + sizeOf(after);
    const growth = bytes - (earlier?.bytes ?? 0);
    if (first.kind === "opaque") {
      this.#lose(turn, "it deleted or moved something too large to keep, unreadable, or not an ordinary file");
    } else if (turn.bytes + growth > this.maxBytes) {
      this.#lose(turn, `its changes were too large to keep (maxUndoBytes is ${this.maxBytes})`);
    } else {
      const interleaved = earlier !== undefined && (earlier.interleaved || earlier.after.digest !== before.digest);
      const moved =
        origin === undefined || origin === real ? [] : [origin, ...(turn.changes.get(origin)?.origins ?? [])];
      const origins = [...new Set([...(earlier?.origins ?? []), ...moved])];
      turn.changes.set(real, {
        before: earlier ? first : copied(first),
        after: copied(after),
        origins,
        interleaved,
        bytes,
      });
      turn.bytes += growth;
      this.#bytes += growth;
    }
  }

  #makeRoom(): void {
    for (const oldest of this.#turns) {
      if (this.#turns.size > MAX_TURNS) this.forget(oldest);
      else if (this.#bytes <= this.maxBytes) return;
      else this.#lose(oldest, `later turns took its room (maxUndoBytes is ${this.maxBytes})`);
    }
  }

  /**
   * Frees a turn's changes. The turn stays listed, so that its later calls are not mistaken for a whole turn that can
   * be undone.
   */
  #lose(turn: Turn, why: string): void {
    this.saved?.losing(turn);
    this.#bytes -= turn.bytes;
    turn.bytes = 0;
    turn.changes.clear();
    turn.lost ??= why;
  }
}

/** Copies a file's bytes, which may be a view of a larger pool, or a buffer that an editor goes on changing. */
function copied(entry: Entry): Entry {
  return entry.kind === "file" ? { ...entry, bytes: new Uint8Array(entry.bytes) } : entry;
}
