import { homedir } from "node:os";
import { InvalidArgumentError } from "commander";
import { isId } from "../base/options.js";
import { MAX_ID_LENGTH } from "../protocol/limits.js";

const MS_BY_UNIT: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Reads a time such as `30s` as milliseconds. A bare number is refused, since its unit would be a guess. */
export function duration(least: string, most: string): (value: string) => number {
  return (value) => {
    const ms = toMs(value);
    if (Number.isNaN(ms)) throw new InvalidArgumentError("Give a number and a unit, as in 500ms, 30s, 5m, 2h or 7d.");
    if (ms < toMs(least) || ms > toMs(most)) throw new InvalidArgumentError(`It must be from ${least} to ${most}.`);
    return ms;
  };
}

function toMs(value: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?)([a-z]+)$/.exec(value) ?? [];
  return value === "0" ? 0 : Math.round(Number(amount) * (MS_BY_UNIT[unit] ?? Number.NaN));
}

export function id(value: string): string {
  if (isId(value)) return value;
  throw new InvalidArgumentError(`It must have 1 to ${MAX_ID_LENGTH} characters.`);
}

/** An id that is to be part of a URL, where `.` and `..` would be resolved away. */
export function pathId(value: string): string {
  if (value === "." || value === "..") throw new InvalidArgumentError("A URL cannot hold this id.");
  return id(value);
}

/** No shell expands a `~` in a config file, in a service's file, in quotes, or after `--store=`. */
export const expandHome = (path: string): string => path.replace(/^~(?=[\\/])/, () => homedir());

/** Refuses an empty value, which usually comes from a shell variable that was not set. */
export function filled(value: string): string {
  if (value.trim() !== "") return value;
  throw new InvalidArgumentError("It must not be empty.");
}
