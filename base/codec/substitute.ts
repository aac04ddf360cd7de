/**
 * An array or object with each of its children passed through `replace`. The parent is copied only if a child changes,
 * so ordinary data costs no allocation and the caller's data is never altered.
 */
export function substitute(parent: object, replace: (child: unknown) => unknown): object {
  if (Array.isArray(parent)) {
    let copy: unknown[] | undefined;
    for (let i = 0; i < parent.length; i++) {
      const replaced = replace(parent[i]);
      if (replaced === parent[i]) continue;
      copy ??= parent.slice();
      copy[i] = replaced;
    }
    return copy ?? parent;
  }
  let copy: Record<string, unknown> | undefined;
  for (const key in parent) {
    const child = (parent as Record<string, unknown>)[key];
    const replaced = replace(child);
    if (replaced === child) continue;
    // Spreading makes even `__proto__` an own property, which is then safe to assign.
    copy ??= { ...parent };
    copy[key] = replaced;
  }
  return copy ?? parent;
}
