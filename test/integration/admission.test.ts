import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { CODECS, startPair } from "../support/pair.js";
import { echo, toolOf } from "./sample-tools.js";

describe.each(CODECS)("over %s", (codec) => {
  async function start(input: unknown, server?: object) {
    const run = vi.fn((args) => args);
    return { run, ...(await startPair({ codec, server, tools: [toolOf("read_file", run, { input }), echo] })) };
  }

  test("an unknown tool's message suggests near names and lists the rest", async () => {
    const { call } = await start(undefined);
    expect((await call("readFile")).error).toEqual({
      code: "unknown_tool",
      message: 'There is no tool named "readFile". Did you mean "read_file"? You can call: echo, read_file.',
      ran: "no",
      retryable: false,
    });
    for (const name of ["toString", "", "x".repeat(100_000), undefined as any]) {
      const { error } = await call(name);
      expect([error.code, error.message.length < 300]).toEqual(["unknown_tool", true]);
    }
  });

  test("empty arguments are {}, and JSON text is decoded where the schema wants a value", async () => {
    const { call } = await start(z.object({ lines: z.array(z.number()).optional(), note: z.string().optional() }));
    for (const args of ["", " \n", null, "null", "{}"]) expect((await call("read_file", args)).output).toEqual({});
    const { output } = await call("read_file", { lines: "[1, 2]", note: "[1, 2]" });
    expect(output).toEqual({ lines: [1, 2], note: "[1, 2]" });
  });

  test("bad arguments are refused with their cause, and nothing runs", async () => {
    const input = z.object({ path: z.string(), lines: z.array(z.unknown()).optional() });
    const { call, run } = await start(input, { limits: { maxValueBytes: 100_000, maxDepth: 16 } });
    const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
    for (const [args, code, cause] of [
      ['{"path": "a', "invalid_arguments", "may have been cut off"],
      [{ path: "a", lines: "[1, 2" }, "invalid_arguments", "lines"],
      [{ file_path: "a" }, "invalid_arguments", "path: required but missing"],
      [{ path: 1 }, "invalid_arguments", "path: expected a string"],
      ["[]", "invalid_arguments", "object"],
      ['{"path": 1e999}', "invalid_arguments", "Infinity"],
      [nested(50_000), "invalid_arguments", "maxDepth = 16"],
      [{ path: "a", lines: nested(20) }, "invalid_arguments", "maxDepth = 16"],
      [{ path: "a".repeat(100_001) }, "too_large", "maxValueBytes = 100000"],
    ] as const) {
      const { error } = await call("read_file", args);
      expect(error).toEqual({ code, ran: "no", retryable: false, message: expect.stringContaining(cause) });
    }
    expect(run).not.toHaveBeenCalled();
  });

  test("the client's zod schema converts, and refuses what JSON Schema cannot", async () => {
    const path = z.string().refine(async (text) => text !== "b", "must not be b");
    const { call, run } = await start(z.object({ path: path.transform((text) => [text]), n: z.number().default(3) }));
    expect((await call("read_file", { path: "a" })).output).toEqual({ path: ["a"], n: 3 });
    const { error } = await call("read_file", { path: "b" });
    expect(error).toMatchObject({ code: "invalid_arguments", ran: "no", message: "path: must not be b" });
    expect(run).toHaveBeenCalledOnce();
  });

  test("a schema that cannot be used is warned of once, and its tool and neighbours work", async () => {
    const logger = { debug() {}, info() {}, warn: vi.fn(), error() {} };
    const { call } = await start({ type: "object", properties: { a: { $ref: "#/nowhere" } } }, { logger });
    for (const name of ["read_file", "read_file", "echo"]) expect((await call(name, { a: 1 })).ok).toBe(true);
    expect(logger.warn.mock.calls).toEqual([[expect.objectContaining({ tool: "read_file" }), expect.any(String)]]);
  });

  test("two clients' schemas with one name and one $id stay apart", async () => {
    const schemaFor = (type: string) => ({ $id: "urn:args", type: "object", properties: { a: { type } } });
    const { server, call, join } = await start(schemaFor("string"));
    await (await join({ codec })).listen("c2", {
      tools: [toolOf("read_file", () => 1, { input: schemaFor("number") })],
    });
    const other = await server.conversation("c2").dispatch({ id: "x", name: "read_file", args: { a: 1 } });
    expect([other.ok, (await call("read_file", { a: 1 })).ok]).toEqual([true, false]);
  });
});
