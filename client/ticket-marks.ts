/** One series for each server process that has sent us calls. The least recently new is forgotten first. */
const MAX_SERIES = 1024;
/** Gaps come from forwards that were lost or taken back. A number in a forgotten gap is never started. */
const MAX_GAPS = 1024;

interface Series {
  /** The highest number seen. */
  mark: number;
  /** Ranges below the mark that have not been seen, lowest first. */
  gaps: [from: number, to: number][];
}

/** Knows every ticket that this client has ever been sent, in little memory, because tickets are numbered. */
export class TicketMarks {
  readonly #series = new Map<string, Series>();

  /** Notes a ticket. True only the first time. */
  admit(ticket: string): boolean {
    const dot = ticket.lastIndexOf(".");
    const number = Number(ticket.slice(dot + 1));
    // A server that does not number its tickets is protected only while the ledger holds them.
    if (dot < 0 || !Number.isSafeInteger(number)) return true;
    const series = this.#find(ticket.slice(0, dot));
    const { gaps } = series;
    if (number > series.mark) {
      if (number > series.mark + 1) gaps.push([series.mark + 1, number - 1]);
      series.mark = number;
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
    let series = this.#series.get(name);
    if (!series) {
      series = { mark: 0, gaps: [] };
      this.#series.set(name, series);
      const [oldest] = this.#series.keys();
      if (oldest !== undefined && this.#series.size > MAX_SERIES) this.#series.delete(oldest);
    }
    return series;
  }
}
