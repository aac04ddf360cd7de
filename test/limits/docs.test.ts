import { readFileSync } from "node:fs";
import { defaultLimits } from "toolferry/protocol";
import { createToolServer } from "toolferry/server";
import { expect, test } from "vitest";

const page = readFileSync(new URL("../../docs/reference/limits.md", import.meta.url), "utf8");
const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, s: 1000 };

function amount(cell: string) {
  const [digits, unit] = cell.split(" ");
  return Number(digits.replaceAll(",", "")) * (unit ? UNITS[unit] : 1);
}

/** The rows of the table whose header starts so, each as a limit's name and its other cells. */
function table(header: string) {
  const rows = page.slice(page.indexOf(header)).split("\n\n")[0].split("\n").slice(2);
  return rows.map((row) =>
    row
      .replaceAll("`", "")
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}

test("the page's table is defaultLimits", () => {
  const stated = table("| Limit | Default |").map(([name, value]) => [name, amount(value)]);
  expect(stated).toEqual(Object.entries(defaultLimits));
});

test("the page's ranges are those that the server takes", async () => {
  const ranges = new Map(table("| Limit | Least |").map(([name, ...range]) => [name, range]));
  for (const name of Object.keys(defaultLimits)) {
    const [least, most] = ranges.get(name) ?? ["1"];
    const create = (value: number) => createToolServer({ limits: { [name]: value } });
    await create(amount(least)).close();
    expect(() => create(amount(least) - 1)).toThrow(`limits.${name}`);
    await create(most ? amount(most) : 2 ** 31 - 1).close();
    if (most) expect(() => create(amount(most) + 1)).toThrow(`limits.${name}`);
  }
});
