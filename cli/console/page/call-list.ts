import type { WatchedCall } from "../../../client/index.js";
import { isRecord } from "../../../protocol/value.js";
import { CallRow, type RowOwner } from "./call-row.js";
import { element } from "./element.js";

const USUAL_CALLS = 200;
/** The list grows to this as the person asks for earlier calls. */
export const MAX_CALLS = 1000;
const MAX_IMAGE_BYTES = 50_000_000;

/** The timeline's rows, newest first, within the limits on their number and their images. */
export class CallList {
  readonly root = element("ol", "calls");
  readonly rows = new Map<string, CallRow>();
  /** Called after a row has been dropped to keep within a limit. */
  dropped: (() => void) | undefined;
  /** A call in the list has started a background task. Watchers are not told when a task ends. */
  mayHaveTasks = false;
  #capacity = USUAL_CALLS;

  constructor(private readonly owner: RowOwner) {}

  /** Updates a call's row. `place` puts a new row into the list, at the top by default. */
  show(call: WatchedCall, place = (row: HTMLElement): void => this.root.prepend(row)): void {
    let row = this.rows.get(call.key);
    if (!row) {
      row = new CallRow(call, this.owner);
      this.rows.set(call.key, row);
      place(row.root);
    }
    row.update(call);
    if (call.outcome?.ok && isRecord(call.args) && call.args.background === true) this.mayHaveTasks = true;
    if (this.rows.size > this.#capacity && !this.#dropOldest(({ state }) => state !== "open"))
      this.#dropOldest(() => true);
    while (row.output.imageBytes > 0 && this.#imageBytes() > MAX_IMAGE_BYTES)
      this.#dropOldest(({ output }) => output.imageBytes > 0);
  }

  /** Adds a finished call below all the others. */
  showEarlier(call: WatchedCall): void {
    if (this.rows.size >= MAX_CALLS) return;
    this.#capacity = Math.max(this.#capacity, this.rows.size + 1);
    this.show(call, (row) => this.root.append(row));
  }

  #imageBytes(): number {
    return [...this.rows.values()].reduce((sum, { output }) => sum + output.imageBytes, 0);
  }

  #dropOldest(matches: (row: CallRow) => boolean): boolean {
    const candidates = new Map(
      [...this.rows].filter(([, row]) => matches(row)).map(([key, row]) => [row.root as Element, { key, row }]),
    );
    for (let node = this.root.lastElementChild; node; node = node.previousElementSibling) {
      const oldest = candidates.get(node);
      if (!oldest) continue;
      this.rows.delete(oldest.key);
      oldest.row.output.release();
      node.remove();
      while (this.root.lastElementChild?.matches(".hole")) this.root.lastElementChild.remove();
      this.dropped?.();
      return true;
    }
    return false;
  }
}
