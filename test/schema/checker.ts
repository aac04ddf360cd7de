import { SchemaChecker } from "../../base/schema/index.js";

export const DRAFT_7 = "http://json-schema.org/draft-07/schema#";

export function deepFreeze(value) {
  const queue = new Set([value]);
  for (const part of queue) {
    if (typeof part !== "object" || part === null || ArrayBuffer.isView(part)) continue;
    for (const child of Object.values(Object.freeze(part))) queue.add(child);
  }
  return value;
}

/** A checker and its warnings. The schema and all arguments are frozen, so a change to either throws. */
export function checkerOf(schema) {
  const warnings: string[] = [];
  const checker = new SchemaChecker(deepFreeze(schema), (reason) => warnings.push(reason));
  return { warnings, check: (args): any => checker.check(deepFreeze(args)) };
}

export const check = (schema, args) => checkerOf(schema).check(args);
