import { hash } from "node:crypto";
import { canonical } from "../../base/values.js";

export const sha256 = (data: string | Uint8Array): string => hash("sha256", data, "base64url");

/** Equal for equal values, whatever the order of their keys. Fingerprints are stored, so the recipe is fixed. */
export function fingerprintOf(value: unknown): string {
  return sha256(canonical(value, sha256));
}

/** Beyond this length SHA-256 is quicker than a loop. */
const LONG_TEXT = 2000;

/**
 * A 30-bit stand-in for a fingerprint that takes a tenth of the time. It is never stored, and serves only to notice
 * the mistake of a turn that reuses a call id for another call.
 */
export function checksumOf(value: unknown): number {
  return mixValue(value) & 0x3fffffff;
}

function mixValue(value: unknown): number {
  if (typeof value === "string") return mixText(1, value.length > LONG_TEXT ? sha256(value) : value);
  if (typeof value === "number") return (value | 0) === value ? mix(2, value) : mixText(3, String(value));
  if (typeof value !== "object" || value === null) return value === true ? 4 : value === false ? 5 : 6;
  if (value instanceof Uint8Array) return mixText(7, sha256(value));
  let sum = 8;
  if (Array.isArray(value)) for (const item of value) sum = mix(sum, mixValue(item));
  else
    for (const key in value) sum = (sum + mix(mixText(9, key), mixValue((value as Record<string, unknown>)[key]))) | 0;
  return mix(Array.isArray(value) ? 10 : 11, sum);
}

function mixText(seed: number, text: string): number {
  let sum = seed;
  for (let i = 0; i < text.length; i++) sum = Math.imul(sum ^ text.charCodeAt(i), 0x01000193);
  return mix(sum, text.length);
}

function mix(a: number, b: number): number {
  const mixed = Math.imul(Math.imul(a, 0x9e3779b1) ^ b, 0x85ebca6b);
  const spread = Math.imul(mixed ^ (mixed >>> 15), 0xc2b2ae35);
  return spread ^ (spread >>> 16);
}
