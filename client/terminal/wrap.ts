/**
 * Errs on the wide side, since a row that the terminal wraps would lose its margin and upset the paging. Wrapping
 * libraries count any run of joined emoji as two columns, which would let one row push an approval off the screen.
 */
const widthOf = (character: string): number => (character < "\u1100" || "⟨⟩⇥⏎…".includes(character) ? 1 : 2);

/** Breaks a line into rows of at most `columns`, after a space where one is near. Every character is kept. */
export function wrap(line: string, columns: number): string[] {
  const rows: string[] = [];
  let row = "";
  let width = 0;
  for (const character of line) {
    if (width + widthOf(character) > columns) {
      const afterSpace = row.lastIndexOf(" ") + 1;
      const end = afterSpace > row.length / 2 ? afterSpace : row.length;
      rows.push(row.slice(0, end));
      row = row.slice(end);
      width = [...row].reduce((sum, each) => sum + widthOf(each), 0);
    }
    row += character;
    width += widthOf(character);
  }
  return [...rows, row];
}
