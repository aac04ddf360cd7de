/** What an option must be, in words, and the test of it. */
export type OptionRule = readonly [must: string, fits: (value: unknown) => boolean];

export const numberFrom = (min: number, max: number): OptionRule => [
  `a number from ${min} to ${max}`,
  (value) => typeof value === "number" && value >= min && value <= max,
];
export const countUpTo = (max: number): OptionRule => [
  `a whole number from 1 to ${max}`,
  (value) => Number.isInteger(value) && numberFrom(1, max)[1](value),
];
export const ofType = (type: "boolean" | "string" | "function"): OptionRule => [
  `a ${type}`,
  (value) => typeof value === type,
];
export const NAMES: OptionRule = [
  "a list of names",
  (value) => Array.isArray(value) && value.every((name) => typeof name === "string"),
];

/** Refuses an option that is misspelt or breaks its rule. One that is not set passes. */
export function checkOptions<Options extends object>(
  owner: string,
  options: Options,
  rules: Record<keyof Options, OptionRule>,
): void {
  if (typeof options !== "object" || options === null) throw new TypeError(`${owner} takes an object of options.`);
  const known = new Map<string, OptionRule>(Object.entries(rules));
  for (const [key, value] of Object.entries(options)) {
    const rule = known.get(key);
    if (!rule) throw new TypeError(`${owner} has no option "${key}". It has ${[...known.keys()].join(", ")}.`);
    if (value !== undefined && !rule[1](value)) throw new TypeError(`${owner}: ${key} must be ${rule[0]}.`);
  }
}
