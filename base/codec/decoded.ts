import { isRecord } from "../../protocol/value.js";
import { DecodeError } from "./codec.js";

/** A placeholder for a part of a message that cannot be decoded. `toValue` refuses it, so only its own frame fails. */
export class Unreadable {
  /** @param what Completes "a … is neither JSON data nor bytes". */
  constructor(what: string) {
    Object.defineProperty(this, Symbol.toStringTag, { value: what });
  }
}

/**
 * The frames in a decoded message.
 * @throws DecodeError
 */
export function framesOf(root: unknown): unknown[] {
  if (Array.isArray(root)) return root;
  if (isRecord(root) && !(root instanceof Unreadable)) return [root];
  throw new DecodeError("the message is neither a frame nor an array of frames");
}

/**
 * Passes each part of freshly decoded data through `restore`, parents first, and keeps what that returns.
 * Works in place and without recursion, since the data may be nested deeper than the stack allows.
 */
export function restoreAll(root: unknown, restore: (part: unknown) => unknown): unknown {
  const top = [root];
  const open: object[] = [top];
  const visit = (part: unknown) => {
    const restored = restore(part);
    if (Array.isArray(restored) || isRecord(restored)) open.push(restored);
    return restored;
  };
  for (let parent = open.pop(); parent; parent = open.pop()) {
    if (Array.isArray(parent)) for (let i = 0; i < parent.length; i++) parent[i] = visit(parent[i]);
    // Assigning is safe even for `__proto__`, because the property is already the object's own.
    else if (isRecord(parent)) for (const key of Object.keys(parent)) parent[key] = visit(parent[key]);
  }
  return top[0];
}
