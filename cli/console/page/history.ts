import { type Listener, ToolferryError } from "../../../client/index.js";
import { type CallList, MAX_CALLS } from "./call-list.js";
import { button, element, fill } from "./element.js";
import { counted, problemText } from "./shown-text.js";

/** After an outage at most this many calls are filled in. The hole stays marked if there were more. */
const MAX_FILLED = 200;

/** Brings in the calls that the page did not see: those from before it joined, and those from an outage. */
export class History {
  /** The end of the list, which offers earlier calls or says why there are none. */
  readonly root = element("div", "earlier");
  /** Where the next older page starts. `undefined` is the newest page. */
  #before: number | undefined;
  #loading = false;
  #incomplete = false;
  #filling = false;

  constructor(
    private readonly listener: Listener,
    private readonly list: CallList,
    private readonly changed: () => void,
  ) {
    list.dropped = () => {
      this.#before = undefined;
      this.#offerMore();
    };
  }

  /** Adds the next page of calls that are not in the list yet. */
  async loadEarlier(): Promise<void> {
    if (this.#loading) return;
    this.#loading = true;
    const { rows } = this.list;
    try {
      let added = 0;
      do {
        const { calls, before, incomplete } = await this.listener.history({ before: this.#before });
        const fresh = calls.reverse().filter(({ key }) => !rows.has(key));
        for (const call of fresh) this.list.showEarlier(call);
        added = fresh.length;
        this.#before = before;
        this.#incomplete ||= incomplete;
      } while (added === 0 && this.#before !== undefined);
      if (this.#before !== undefined) this.#offerMore();
      else this.#say(this.#incomplete ? "Some earlier calls are no longer kept." : "");
    } catch (error) {
      if (error instanceof ToolferryError && error.code === "unsupported")
        this.#say("The server keeps no earlier calls.");
      else this.#offerMore(`Earlier calls could not be read. ${problemText(error)}`);
    } finally {
      this.#loading = false;
      this.changed();
    }
  }

  /** Marks the place where frames were lost, and removes the mark once the history has filled the hole. */
  async fillHole(): Promise<void> {
    const { rows, root } = this.list;
    for (const row of rows.values()) row.markMissed();
    if (this.#filling) return;
    this.#filling = true;
    const seen = new Set([...rows].flatMap(([key, { state }]) => (state === "finished" ? [key] : [])));
    const mark = element("li", "hole", "The console was disconnected here. Calls may be missing.");
    root.prepend(mark);
    const isWhole = await this.#fillAbove(mark, seen).catch(() => false);
    if (isWhole || mark.nextElementSibling?.matches(".hole")) mark.remove();
    this.#filling = false;
    this.changed();
  }

  /** Reads back to a call whose end the page saw. Resolves with whether nothing is missing since that call. */
  async #fillAbove(mark: HTMLElement, seen: Set<string>): Promise<boolean> {
    let before: number | undefined;
    let isWhole = true;
    for (let read = 0; read < MAX_FILLED; read += 100) {
      const page = await this.listener.history({ before, limit: 100 });
      isWhole &&= !page.incomplete;
      for (const call of page.calls.reverse()) {
        if (seen.has(call.key)) return isWhole;
        if ((this.list.rows.get(call.key)?.state ?? "missed") === "missed")
          this.list.show(call, (row) => mark.before(row));
      }
      before = page.before;
      // A history that lacks what the page saw was lost with its server.
      if (before === undefined) return isWhole && seen.size === 0;
    }
    return false;
  }

  #offerMore(problem?: string): void {
    if (this.list.rows.size >= MAX_CALLS) return this.#say(`The page holds the latest ${counted(MAX_CALLS, "call")}.`);
    const more = this.root.querySelector("button") ?? button("Show earlier calls", () => void this.loadEarlier());
    this.root.querySelector("p")?.remove();
    if (problem) this.root.prepend(element("p", "problem", problem));
    if (!more.parentNode) this.root.append(more);
  }

  #say(text: string): void {
    fill(this.root, [text && element("p", "quiet", text)]);
  }
}
