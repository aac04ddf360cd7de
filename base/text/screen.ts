/** The rows that the cursor can still reach. Those that scroll off the top are final. */
const MAX_ROWS = 100;
/** A longer row is made final, so that no movement has much text to measure. */
const MAX_ROW_CHARS = 2000;
/** How far the cursor can move past the end of a row. */
const MAX_PADDING = 500;

const SURROGATE = /[\ud800-\udfff]/;
const widthOf = (text: string): number => (SURROGATE.test(text) ? [...text].length : text.length);
const columns = (text: string, from: number, to?: number): string =>
  SURROGATE.test(text) ? [...text].slice(from, to).join("") : text.slice(from, to);
const clamp = (value: number, max: number): number => Math.max(0, Math.min(value, max));

/** The last rows of a terminal that never wraps, with its cursor. Each code point takes one column, a tab too. */
export class Screen {
  row = 0;
  column = 0;
  #rows = [""];
  #saved = { row: 0, column: 0 };
  /** The row that was last added to and its width, so that a row of many colours is not measured for each. */
  #measured = { line: "", width: 0 };

  /** @param onFinal Takes the text that has scrolled off, with its line ends. */
  constructor(private readonly onFinal: (text: string) => void) {}

  /** Prints text whose only control characters are tabs and line feeds. */
  print(text: string): void {
    let start = 0;
    for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", start)) {
      this.#overwrite(text.slice(start, end));
      start = end + 1;
      this.column = 0;
      if (++this.row === this.#rows.length) return this.#printBelow(text.slice(start));
    }
    this.#overwrite(text.slice(start));
  }

  moveTo(row: number, column: number): void {
    this.row = clamp(row, MAX_ROWS - 1);
    while (this.#rows.length <= this.row) this.#rows.push("");
    this.column = clamp(column, Math.max(MAX_PADDING, this.#line.length));
  }

  saveCursor(): void {
    this.#saved = { row: this.row, column: this.column };
  }

  restoreCursor(): void {
    this.moveTo(this.#saved.row, this.#saved.column);
  }

  /** Erases the row from the cursor on (0), up to the cursor (1), or wholly (2). */
  eraseInRow(part: number): void {
    if (part === 1) this.#blank(0, this.column + 1);
    else this.#line = part === 0 ? columns(this.#line, 0, this.column) : "";
  }

  /** Like `eraseInRow`, for the whole screen. */
  eraseRows(part: number): void {
    this.eraseInRow(part);
    if (part !== 1) this.#rows.length = this.row + 1;
    if (part !== 0) this.#rows.fill("", 0, this.row);
  }

  eraseCharacters(count: number): void {
    this.#blank(this.column, this.column + count);
  }

  deleteCharacters(count: number): void {
    this.#line = columns(this.#line, 0, this.column) + columns(this.#line, this.column + count);
  }

  deleteRows(count: number): void {
    this.#rows.splice(this.row, count);
    this.moveTo(this.row, 0);
  }

  insertRows(count: number): void {
    this.#rows.splice(this.row, 0, ...Array<string>(Math.min(count, MAX_ROWS)).fill(""));
    this.#scroll(Math.min(this.row, this.#rows.length - MAX_ROWS));
    // As on a terminal, rows that are pushed off the bottom are lost.
    this.#rows.length = Math.min(this.#rows.length, MAX_ROWS);
    this.column = 0;
  }

  /** Makes all rows final, and starts an empty screen below them. */
  startAfresh(): void {
    const text = this.toString();
    if (text !== "") this.onFinal(text.endsWith("\n") ? text : `${text}\n`);
    this.clear();
  }

  clear(): void {
    this.#rows = [""];
    this.moveTo(0, 0);
  }

  toString(): string {
    const last = this.#rows.findLastIndex((row) => row !== "");
    return this.#rows.slice(0, Math.max(last, this.row) + 1).join("\n");
  }

  get #line(): string {
    return this.#rows[this.row] ?? "";
  }

  set #line(text: string) {
    this.#rows[this.row] = text;
  }

  /** Adds rows at the bottom. Of a flood, only the rows that stay on the screen are ever split apart. */
  #printBelow(text: string): void {
    let cut = text.length;
    for (let rows = 0; rows < MAX_ROWS && cut >= 0; rows++) cut = cut > 0 ? text.lastIndexOf("\n", cut - 1) : -1;
    if (cut >= 0) {
      this.#scroll(this.#rows.length);
      this.onFinal(text.slice(0, cut + 1));
    }
    const added = text.slice(cut + 1).split("\n");
    this.#rows.push(...added);
    this.#scroll(this.#rows.length - MAX_ROWS);
    const longRow = added.findLastIndex((row) => row.length > MAX_ROW_CHARS);
    if (longRow >= 0) this.#scroll(this.#rows.length - Math.max(1, added.length - longRow - 1));
    this.row = this.#rows.length - 1;
    this.#line = "";
    this.#overwrite(added.at(-1) ?? "");
  }

  #overwrite(text: string): void {
    if (text === "") return;
    const line = this.#line;
    const gap = this.column - (line === this.#measured.line ? this.#measured.width : widthOf(line));
    const end = this.column + widthOf(text);
    // Programs rub out a longer frame with spaces, which are no part of what is seen.
    if (gap < 0) this.#line = (columns(line, 0, this.column) + text + columns(line, end)).trimEnd();
    else this.#line = line + " ".repeat(gap) + text;
    if (gap >= 0) this.#measured = { line: this.#line, width: end };
    this.column = end;
    if (this.#line.length <= MAX_ROW_CHARS) return;
    this.#scroll(this.row);
    this.onFinal(this.#line);
    this.#line = "";
    this.column = 0;
  }

  #blank(from: number, to: number): void {
    const line = this.#line;
    this.#line = (columns(line, 0, from) + " ".repeat(widthOf(columns(line, from, to))) + columns(line, to)).trimEnd();
  }

  #scroll(count: number): void {
    if (count <= 0) return;
    this.onFinal(`${this.#rows.splice(0, count).join("\n")}\n`);
    this.row -= count;
    this.#saved.row -= count;
  }
}
