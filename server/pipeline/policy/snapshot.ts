// Tells quickly whether a policy is still what it was, so that it need not be checked for every call.

/** An object's keys and values in turn. Functions are kept by reference. */
class Fields {
  constructor(readonly items: unknown[]) {}
}

export function snapshotOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(snapshotOf);
  if (!isPlain(value)) return typeof value === "object" && value !== null ? new Fields([Symbol()]) : value;
  return new Fields(Object.entries(value).flatMap(([key, item]) => [key, snapshotOf(item)]));
}

/** False for an instance of a class, which may have changed in ways that a snapshot cannot see. */
export function matchesSnapshot(value: unknown, snapshot: unknown): boolean {
  if (Array.isArray(value)) {
    if (!Array.isArray(snapshot) || snapshot.length !== value.length) return false;
    for (let i = 0; i < value.length; i++) if (!matchesSnapshot(value[i], snapshot[i])) return false;
    return true;
  }
  if (!isPlain(value)) return value === snapshot;
  if (!(snapshot instanceof Fields)) return false;
  const { items } = snapshot;
  let at = 0;
  for (const key in value) if (items[at++] !== key || !matchesSnapshot(value[key], items[at++])) return false;
  return at === items.length;
}

const isPlain = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
