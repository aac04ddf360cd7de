/** A figure's rounds. */
export type Samples = number[];

export const quantile = (samples: Samples, share: number): number =>
  samples.toSorted((a, b) => a - b)[Math.round((samples.length - 1) * share)] ?? Number.NaN;

export const median = (samples: Samples): number => quantile(samples, 0.5);

export const whole = (value: number): string => Math.round(value).toLocaleString("en-US");

const middleHalf = (samples: Samples, show: (value: number) => string): string =>
  samples.length > 1 ? ` (${show(quantile(samples, 0.25))}–${show(quantile(samples, 0.75))})` : "";

/** The median, and the range of the middle half of the rounds. */
export const spread = (samples: Samples): string => whole(median(samples)) + middleHalf(samples, whole);

/** Rounds are paired, since those that ran side by side shared the machine's mood. */
export const ratios = (ours: Samples, theirs: Samples): Samples =>
  ours.map((value, i) => value / (theirs[i] ?? Number.NaN));

export function printTable(title: string, head: string[], rows: (string | number)[][]): void {
  const line = (cells: (string | number)[]): string => `| ${cells.join(" | ")} |`;
  console.log([`\n### ${title}\n`, line(head), line(head.map(() => "---")), ...rows.map(line)].join("\n"));
}

const targets: string[][] = [];

export function target(measure: string, result: number | Samples, unit: string, bound: "≥" | "≤", limit: number): void {
  const samples = [result].flat();
  const value = median(samples);
  const show = (figure: number): string => figure.toFixed(value < 10 ? 2 : 1);
  const met = bound === "≥" ? value >= limit : value <= limit;
  targets.push([
    measure,
    show(value) + unit + middleHalf(samples, show),
    `${bound} ${limit}${unit}`,
    met ? "met" : "**missed**",
  ]);
}

export const printTargets = (): void => printTable("Targets", ["Measure", "Result", "Target", ""], targets);

/** Bar charts, one panel for each measure, readable on a light or a dark page. */
export function chart(panels: { title: string; bars: Record<string, Samples> }[]): string {
  const [label, width, row] = [110, 480, 22];
  const parts: string[] = [];
  let y = 8;
  for (const { title, bars } of panels) {
    y += row;
    parts.push(`<text x="12" y="${y}" font-weight="600">${title}</text>`);
    const most = Math.max(...Object.values(bars).map(median));
    for (const [name, samples] of Object.entries(bars)) {
      const length = Math.max(1, Math.round((median(samples) / most) * width));
      y += row;
      parts.push(
        `<text x="${label}" y="${y}" text-anchor="end">${name}</text>`,
        `<rect x="${label + 8}" y="${y - 13}" width="${length}" height="16" rx="2" fill="${name === "toolferry" ? "#1f6feb" : "#afb8c1"}"/>`,
        `<text x="${label + 14 + length}" y="${y}">${whole(median(samples))}</text>`,
      );
    }
    y += row / 2;
  }
  const size = `width="${label + width + 80}" height="${y + 8}"`;
  const head = `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="system-ui, sans-serif" font-size="13" fill="#1f2328" role="img">`;
  return [
    head,
    "<title>toolferry and other ways to call a function in another process</title>",
    `<rect ${size} rx="6" fill="#fff"/>`,
    ...parts,
    "</svg>\n",
  ].join("\n");
}
