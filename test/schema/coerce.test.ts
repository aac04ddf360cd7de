import { defineTool } from "toolferry/client";
import { builtinTools } from "toolferry/protocol";
import { expect, test } from "vitest";
import * as z from "zod";
import { checkInput } from "../../base/input/index.js";
import { SchemaChecker } from "../../base/schema/index.js";
import { startPair } from "../support/pair.js";
import { deepFreeze } from "./checker.js";

const inputSchema = {
  type: "object",
  properties: {
    n: { type: "integer", minimum: 0 },
    flag: { type: "boolean" },
    text: { type: "string" },
    maybe: { anyOf: [{ type: "number" }, { type: "null" }] },
    either: { type: ["string", "number"] },
    mode: { enum: ["files", "count", 5] },
    env: { type: "object", additionalProperties: { type: "string" } },
    rows: {
      type: "array",
      items: { properties: { id: { type: "number" }, x: { type: "boolean" } }, required: ["id"] },
    },
  },
  additionalProperties: false,
};

const onBothEnds = (args): any[] => [
  new SchemaChecker(inputSchema, () => {}, true).check(deepFreeze(args)),
  checkInput({ inputSchema, coerceArgs: true }, args),
];

test.each([
  [
    { n: "2", flag: "true" },
    { n: 2, flag: true },
  ],
  [
    { n: " 2.0 ", flag: "False", maybe: "-1.5e1" },
    { n: 2, flag: false, maybe: -15 },
  ],
  [{ n: null, flag: "null", text: null, env: null, mode: "None" }, {}],
  [
    { n: "1", text: "null", either: "2", maybe: null },
    { n: 1, text: "null", either: "2", maybe: null },
  ],
  [
    { maybe: "null", mode: "Files" },
    { maybe: null, mode: "files" },
  ],
  [{ mode: "5" }, { mode: 5 }],
  [{ env: { PORT: 3000, CI: true } }, { env: { PORT: "3000", CI: "true" } }],
  [{ rows: '[{"id":"1","x":null}]' }, { rows: [{ id: 1 }] }],
])("%j is taken as %j", (sent, args) => {
  expect(onBothEnds(sent)).toEqual(Array(2).fill({ ok: true, args }));
});

test.each([
  [{ n: "" }, 'n: expected an integer, got ""'],
  [{ n: "2 lines" }, "expected an integer"],
  [{ n: "0x10" }, "expected an integer"],
  [{ n: "2.5" }, "expected an integer, got 2.5"],
  [{ n: "-1" }, "expected at least 0, got -1"],
  [{ n: "9007199254740993" }, "expected an integer"],
  [{ n: true }, "expected an integer"],
  [{ flag: "no" }, "expected a boolean"],
  [{ text: 5 }, "expected a string"],
  [{ env: { VERSION: 1.1 } }, "env.VERSION: expected a string"],
  [{ env: { A: null } }, "env.A: expected a string"],
  [{ rows: [{ id: null }] }, "rows[0].id: expected a number, got null"],
  [{ other: null }, "unknown property"],
])("%j is refused", (sent, message) => {
  expect(onBothEnds(sent)).toEqual(Array(2).fill({ ok: false, message: expect.stringContaining(message) }));
});

const input = z.object({ n: z.number(), flag: z.boolean().default(false), limit: z.number().optional() });
const echo = (more) => defineTool({ name: "t", input, run: (args) => args, ...more });
const sent = { n: "2", flag: "true", limit: null };
const meant = { n: 2, flag: true };

test("hooks see the arguments as they were meant", async () => {
  const { call, server } = await startPair({ tools: [echo({ coerceArgs: true })] });
  const seen: unknown[] = [];
  server.use({
    aroundCall({ args }, next) {
      seen.push(args);
      return next();
    },
    beforeCall: ({ args }) => void seen.push(args),
  });
  expect([(await call("t", sent)).output, ...seen]).toEqual([meant, meant, meant]);
});

test("the client coerces what a server lets through", async () => {
  const server = { clientTools: [{ name: "t", inputSchema: {} }] };
  const { call } = await startPair({ tools: [echo({ coerceArgs: true })], server });
  expect((await call("t", sent)).output).toEqual(meant);
});

test("a tool that does not opt in is strict, and every built-in tool opts in", async () => {
  const { call } = await startPair({ tools: [echo({})] });
  expect((await call("t", sent)).error.message.split("\n")).toHaveLength(3);
  expect(Object.values(builtinTools).filter((tool) => !tool.coerceArgs)).toEqual([]);
});
