/** Each server process numbers its tickets in a series of its own. Past this limit the oldest series is forgotten. */
const MAX_SERIES = 1024;
/**
 * Gaps come from forwards that were lost or withdrawn. A ticket in a forgotten gap counts as seen, and never starts.
 */
const MAX_GAPS = 1024;

export interface Series {
  /** The highest number seen. */
  highest: number;
  /** Ranges below `highest` that have not been seen, lowest first. */
  gaps: [from: number, to: number][];
}

/**
 * Remembers every ticket that this client has been sent, so that no call starts twice. Numbered tickets are kept as
 * ranges.
 */
export class SeenTickets {
  readonly series = new Map<string, Series>();

  /** Notes a ticket. True only the first time. */
  admit(ticket: string): boolean {
    const dot = ticket.lastIndexOf(".");
    const number = Number(ticket.slice(dot + 1));
    // An unnumbered ticket is recognised as a repeat only while the ledger holds its call.
    if (dot < 0 || !Number.isSafeInteger(number)) return true;
    const series = this.#find(ticket.slice(0, dot));
    const { gaps } = series;
    if (number > series.highest) {
      if (number > series.highest + 1) gaps.push([series.highest + 1, number - 1]);
      series.highest = number;
    } else {
      const index = gaps.findIndex(([from, to]) => from <= number && number <= to);
      const gap = gaps[index];
      if (!gap) return false;
      const halves: Series["gaps"] = [
        [gap[0], number - 1],
        [number + 1, gap[1]],
      ];
      gaps.splice(index, 1, ...halves.filter(([from, to]) => from <= to));
    }
    if (gaps.length > MAX_GAPS) gaps.shift();
    return true;
  }

  #find(name: string): Series {
    let series = this.series.get(name);
    if (!series) {
      series = { highest: 0, gaps: [] };
      this.series.set(name, series);
      const [oldest] = this.series.keys();
      if (oldest !== undefined && this.series.size > MAX_SERIES) this.series.delete(oldest);
    }
    return series;
  }
}
