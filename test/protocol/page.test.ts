import { clientFrames, closeCodes, codecs, defaultLimits, serverFrames } from "toolferry/protocol";
import { expect, test } from "vitest";
import { safeParse } from "zod/mini";
import { FEATURES } from "../../protocol/frames.js";
import { RAN_BY_REPORTED_CODE } from "../../protocol/outcome.js";
import { CLOSE_ROWS, examples, namesIn, page, rowsUnder } from "./page.js";

const fieldsOf = (schema: any) =>
  Object.entries<any>(schema.shape).map(([key, field]) => (field.def.type === "optional" ? `${key}?` : key));

test.each([
  ["From the client", clientFrames],
  ["From the server", serverFrames],
])("the tables have every frame %s, with its fields", (heading, schemas) => {
  const documented = [...rowsUnder(heading), ...rowsUnder("From either side")].map(([type, fields]) => {
    const own = fields.replace("address", "`conversationId`, `listenerId?`").replace(/\(.*?\)/g, "");
    return [namesIn(type)[0], new Set(["type", ...namesIn(own)])];
  });
  const actual = Object.entries(schemas).map(([type, schema]) => [type, new Set(fieldsOf(schema))]);
  expect(Object.fromEntries(documented)).toEqual(Object.fromEntries(actual));
});

test("every field of a watched call and of a forward's terms is listed", () => {
  const listed = (heading: string) => rowsUnder(heading).flatMap(([cell]) => namesIn(cell));
  expect(new Set(listed("Watching"))).toEqual(new Set(fieldsOf(serverFrames.CallUpdate.shape.call)));
  const terms = Object.keys(serverFrames.ToolCallForward.shape.terms.def.innerType.shape);
  expect(listed("Approvals")).toEqual(expect.arrayContaining(terms));
});

test("every example frame fits its schema, with no unknown field", () => {
  const lines = examples.flatMap((example) => example.lines).filter((line) => /^[→←] \{/.test(line));
  expect(lines.length).toBeGreaterThan(40);
  for (const line of lines) {
    const [frame]: any[] = codecs.json.decode(line.slice(2), defaultLimits);
    const schemas: any = line.startsWith("→") ? clientFrames : serverFrames;
    expect(safeParse(schemas[frame.type], frame), line).toEqual({ success: true, data: frame });
  }
});

test("every close code and feature is listed", () => {
  expect(Object.fromEntries(CLOSE_ROWS.map(({ name, code }) => [name, code]))).toEqual(closeCodes);
  expect(rowsUnder("Connecting").flatMap(([feature]) => namesIn(feature))).toEqual(FEATURES);
});

test("every code that a client may report is listed with what it implies", () => {
  const rows = rowsUnder("Calls").filter(([, ran]) => /`(yes|no|maybe)`$/.test(ran));
  const documented = rows.flatMap(([codes, ran]) => namesIn(codes).map((code) => [code, namesIn(ran).at(-1)]));
  expect(Object.fromEntries(documented)).toEqual(RAN_BY_REPORTED_CODE);
});

test("the defaults that the page gives for limits are right", () => {
  const units: any = { s: 1000, KiB: 2 ** 10, MiB: 2 ** 20 };
  const stated = [...page.matchAll(/(\w+)`\s\(([\d,]+) ?(\w*)\)/g)]
    .filter(([, name]) => name in defaultLimits)
    .map(([, name, number, unit]) => [name, Number(number.replaceAll(",", "")) * (units[unit] ?? 1)]);
  expect(stated).toHaveLength(7);
  expect(defaultLimits).toMatchObject(Object.fromEntries(stated));
});
