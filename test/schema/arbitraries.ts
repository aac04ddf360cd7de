import fc from "fast-check";

// Few names and few values, so that schemas and arguments often meet.
const name = fc.constantFrom("a", "b", "ab");
const scalar = fc.constantFrom(null, true, 0, 1, 2, 1.5, "", "a", "ab", "😀");
const small = fc.nat(2);
const type = fc.constantFrom("string", "number", "integer", "boolean", "object", "array", "null");

export function values(leaf: fc.Arbitrary<any> = scalar, depth = 2): fc.Arbitrary<any> {
  if (depth === 0) return leaf;
  const inner = values(leaf, depth - 1);
  return fc.oneof(leaf, fc.array(inner, { maxLength: 3 }), fc.dictionary(name, inner, { noNullPrototype: true }));
}

export const valuesWithBytes = values(fc.oneof(scalar, fc.uint8Array({ maxLength: 2 })));

/** Random 2020-12 schemas. Those with `annotations` use `contains` and `unevaluated…` too. */
export function schemas({ annotations }: { annotations: boolean }): fc.Arbitrary<any> {
  const pattern = fc.constantFrom("^a", "b$");
  const names = fc.uniqueArray(name, { maxLength: 2 });
  const level = (depth: number, refers: boolean): fc.Arbitrary<any> => {
    const keywords: Record<string, fc.Arbitrary<any>> = {
      type: fc.oneof(type, fc.uniqueArray(type, { minLength: 1, maxLength: 4 })),
      const: values(),
      enum: fc.array(values(), { minLength: 1, maxLength: 3 }),
      multipleOf: fc.constantFrom(0.5, 2),
      uniqueItems: fc.boolean(),
      required: names,
      dependentRequired: fc.dictionary(name, names, { noNullPrototype: true }),
      format: fc.constant("email"),
      pattern,
    };
    for (const bound of ["imum", "Length", "Items", "Properties"])
      keywords[`min${bound}`] = keywords[`max${bound}`] = small;
    keywords.exclusiveMinimum = keywords.exclusiveMaximum = small;
    if (refers) keywords.$ref = fc.constant("#/$defs/shared");
    const parts = Object.entries(keywords).map(([key, value]) => value.map((each) => ({ [key]: each })));
    if (depth > 0) {
      const sub = fc.oneof({ weight: 5, arbitrary: level(depth - 1, refers) }, fc.boolean());
      const list = fc.array(sub, { minLength: 1, maxLength: 3 });
      const map = (key) => fc.dictionary(key, sub, { minKeys: 1, noNullPrototype: true });
      const nested = [
        ...["not", "items", "additionalProperties", "propertyNames"].map((key) => ({ [key]: sub })),
        ...["allOf", "anyOf", "oneOf", "prefixItems"].map((key) => ({ [key]: list })),
        Object.fromEntries(["if", "then", "else"].map((key) => [key, sub])),
        { properties: map(name) },
        { patternProperties: map(pattern), additionalProperties: sub },
        { dependentSchemas: map(name) },
        ...(annotations ? [{ unevaluatedProperties: sub }, { unevaluatedItems: sub }, { contains: sub }] : []),
        ...(annotations ? [{ contains: sub, minContains: small, maxContains: small }] : []),
      ].map((fields) => fc.record(fields as Record<string, fc.Arbitrary<any>>));
      parts.push(...nested, ...nested);
    }
    return fc.array(fc.oneof(...parts), { minLength: 1, maxLength: 3 }).map((some) => Object.assign({}, ...some));
  };
  return fc.tuple(level(3, true), level(1, false)).map(([root, shared]) => ({ ...root, $defs: { shared } }));
}

export const several = (value: fc.Arbitrary<any>) => fc.array(value, { minLength: 12, maxLength: 12 });
