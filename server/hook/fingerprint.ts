import { createHash } from "node:crypto";
import { canonical } from "../../base/values.js";

export const sha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("base64url");

/** Equal for equal values, whatever the order of their keys. Fingerprints are stored, so the recipe is fixed. */
export function fingerprintOf(value: unknown): string {
  return sha256(canonical(value, sha256));
}
