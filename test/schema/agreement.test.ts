import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkInput } from "../../base/input/index.js";
import { schemas, several, values, valuesWithBytes } from "./arbitraries.js";
import { checkerOf } from "./checker.js";

const seed = 20;

test("the server agrees with Ajv", () => {
  const ajv = new Ajv2020({ strict: false, validateFormats: false, validateSchema: false, allErrors: true });
  const verdicts = new Set();
  const property = fc.property(schemas({ annotations: false }), several(values()), (schema, all) => {
    const oracle = ajv.compile(schema);
    const { check, warnings } = checkerOf(schema);
    for (const args of all) {
      const { ok } = check(args);
      expect(ok, JSON.stringify(args)).toBe(oracle(args));
      verdicts.add(ok);
    }
    expect(warnings).toEqual([]);
  });
  fc.assert(property, { seed, numRuns: 200 });
  expect(verdicts.size).toBe(2);
});

test("the client agrees with the server", () => {
  const property = fc.property(schemas({ annotations: false }), several(values()), (inputSchema, all) => {
    const { check } = checkerOf(inputSchema);
    for (const args of all)
      expect(checkInput({ inputSchema }, args), JSON.stringify(args)).toMatchObject({ ok: check(args).ok });
  });
  fc.assert(property, { seed, numRuns: 400 });
});

test("the client accepts whatever the server does, and the server explains each refusal", () => {
  const property = fc.property(schemas({ annotations: true }), several(valuesWithBytes), (inputSchema, all) => {
    const { check } = checkerOf(inputSchema);
    for (const args of all) {
      const result = check(args);
      if (result.ok) expect(checkInput({ inputSchema }, args), JSON.stringify(args)).toEqual({ ok: true, args });
      else expect(result.message, JSON.stringify(args)).not.toMatch(/intricate|undefined|expected ,/);
    }
  });
  fc.assert(property, { seed, numRuns: 400 });
});

test("skipping a pattern never refuses valid arguments, wherever the pattern stands", () => {
  const property = fc.property(schemas({ annotations: true }), several(values()), (schema, all) => {
    const exact = checkerOf(schema);
    const skipping = checkerOf(JSON.parse(JSON.stringify(schema).replaceAll("^a", "^(a)\\\\1?")));
    for (const args of all) if (exact.check(args).ok) expect(skipping.check(args).ok, JSON.stringify(args)).toBe(true);
  });
  fc.assert(property, { seed, numRuns: 400 });
});

test("decoded arguments are valid, and need no more decoding", () => {
  const texts = values(fc.constantFrom("{}", "[]", "[1]", '{"a":"[]"}', "[1,", "a", 1));
  let decodings = 0;
  const property = fc.property(schemas({ annotations: true }), several(texts), (schema, all) => {
    const { check } = checkerOf(schema);
    for (const args of all) {
      const result = check(args);
      if (!result.ok || result.args === args) continue;
      decodings++;
      expect(check(result.args).args).toBe(result.args);
    }
  });
  fc.assert(property, { seed, numRuns: 400 });
  expect(decodings).toBeGreaterThan(0);
});
