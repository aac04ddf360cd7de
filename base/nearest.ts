/** Up to three of `names` that `wanted` may be a misspelling of, best first. */
export function nearest(wanted: string, names: Iterable<string>): string[] {
  const target = fold(wanted.slice(0, 128));
  const near: [name: string, score: number][] = [];
  for (const name of names) {
    const candidate = fold(name);
    const shorter = Math.min(candidate.length, target.length);
    const allowed = Math.min(3, Math.max(1, Math.round(shorter / 3)));
    const score = Math.abs(candidate.length - target.length) > allowed ? Infinity : distance(target, candidate);
    if (score <= allowed) near.push([name, score]);
    else if (shorter >= 3 && (candidate.includes(target) || target.includes(candidate))) near.push([name, 4]);
  }
  return near
    .sort((a, b) => a[1] - b[1])
    .slice(0, 3)
    .map(([name]) => name);
}

const fold = (name: string): string => name.toLowerCase().replace(/[-_. ]/g, "");

/** Edit distance, in which swapping two adjacent characters is one edit. */
function distance(a: string, b: string): number {
  let older: number[] = [];
  let previous = Array.from({ length: b.length + 1 }, (_, j) => j);
  const at = (row: number[], j: number): number => row[j] ?? Infinity;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(older, j - 2) + 1 : Infinity;
      const replaced = at(previous, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1);
      row.push(Math.min(at(previous, j) + 1, at(row, j - 1) + 1, replaced, swapped));
    }
    [older, previous] = [previous, row];
  }
  return at(previous, b.length);
}
