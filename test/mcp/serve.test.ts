import { once } from "node:events";
import { content, defineTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { startPair, until } from "../support/pair.js";
import { CLIENTS, connectMcp, startEndpoint } from "./endpoint.js";

const echo = defineTool({ name: "echo", effect: "read", run: (args) => args });

/** A tool whose calls run until they are released or cancelled. */
function waiting() {
  const runs: any[] = [];
  const tool = defineTool({
    name: "wait",
    effect: "read",
    run: (args, { signal, callId }) =>
      new Promise((resolve) => {
        runs.push({ args, signal, callId, release: () => resolve(args) });
        signal.addEventListener("abort", () => resolve("stopped"));
      }),
  });
  return { tool, runs, started: (count: number) => until(() => expect(runs).toHaveLength(count)) };
}

describe.each(CLIENTS)("%s", (kind) => {
  async function start(tools: any[], server?: object, options?: object) {
    const pair = await startPair({ tools, server });
    const endpoint = await startEndpoint(pair.server, options);
    return { ...pair, ...endpoint, mcp: await connectMcp(kind, endpoint.url()) };
  }

  test("lists tools with annotations from their effects", async () => {
    const run = () => "";
    const { mcp } = await start([
      echo,
      defineTool({ name: "put", idempotent: true, outbound: true, run }),
      defineTool({ name: "shell", prepare: () => ({}), run }),
      defineTool({ name: "wipe", effect: "destructive", run }),
    ]);
    const { tools } = await mcp.client.listTools();
    expect(Object.fromEntries(tools.map((tool: any) => [tool.name, tool.annotations]))).toEqual({
      echo: { readOnlyHint: true, destructiveHint: false, idempotentHint: true },
      put: { readOnlyHint: false, destructiveHint: false, idempotentHint: true, openWorldHint: true },
      shell: { readOnlyHint: false, destructiveHint: true, idempotentHint: false },
      wipe: { readOnlyHint: false, destructiveHint: true, idempotentHint: false },
    });
  });

  test("an unusual schema does not break the list, and is still enforced", async () => {
    const schemas = {
      either: { anyOf: [{ required: ["a"] }, { required: ["b"] }] },
      flags: { type: ["object", "null"], properties: { any: true, never: false } },
      tuple: {
        $schema: "http://json-schema.org/draft-07/schema#",
        properties: { at: { items: [{ type: "number" }] } },
      },
      wrong: { type: "object", properties: [], required: true },
    };
    const { mcp } = await start(
      Object.entries(schemas).map(([name, input]) => defineTool({ name, input, run: () => "" })),
    );
    expect((await mcp.client.listTools()).tools.map((tool: any) => tool.inputSchema)).toEqual([
      { type: "object", ...schemas.either },
      { type: "object", properties: { any: {}, never: { not: {} } } },
      { type: "object", ...schemas.tuple },
      { type: "object" },
    ]);
    expect((await mcp.call("either"))._meta["toolferry/error"].code).toBe("invalid_arguments");
    expect((await mcp.call("either", { a: 1 })).isError).toBe(false);
  });

  test("is told of list changes in its own conversation only", async () => {
    const { mcp, listener, url } = await start([]);
    const other = await connectMcp(kind, url("c2"));
    await listener.setTools([echo]);
    await until(() => expect(mcp.seen.changes).toBe(1));
    expect((await mcp.client.listTools()).tools).toHaveLength(1);
    await listener.close();
    await until(() => expect(mcp.seen.changes).toBe(2));
    expect((await mcp.client.listTools()).tools).toEqual([]);
    expect(other.seen.changes).toBe(0);
  });

  test("gets an object as structured output, with its bytes", async () => {
    const { mcp } = await start([defineTool({ name: "data", run: () => ({ size: 2, raw: new Uint8Array([1, 2]) }) })]);
    expect((await mcp.call("data")).structuredContent).toEqual({ size: 2, raw: { $bytes: "AQI=" } });
  });

  test("structured output can be turned off", async () => {
    const { mcp } = await start([echo], {}, { structuredOutput: false });
    const result = await mcp.call("echo", { a: 1 });
    expect([JSON.parse(result.content[0].text), result.structuredContent]).toEqual([{ a: 1 }, undefined]);
  });

  test("beside oversized text, an image arrives unchanged", async () => {
    const data = Uint8Array.from({ length: 100_000 }, (_, i) => i % 251);
    const run = () => content("line\n".repeat(100_000), { type: "image", mimeType: "image/png", data });
    const { mcp } = await start([defineTool({ name: "shot", run })], { maxResultChars: 2000 });
    const [text, image] = (await mcp.call("shot")).content;
    expect(text.text.length).toBeLessThanOrEqual(2000);
    expect(image).toEqual({ type: "image", mimeType: "image/png", data: Buffer.from(data).toString("base64") });
  });

  test("failures are results that say whether the tool ran", async () => {
    const { mcp } = await start([defineTool({ name: "fail", run: () => Promise.reject(new Error("disk full")) })]);
    expect(await mcp.call("fail")).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("disk full") }],
      _meta: { "toolferry/error": { code: "tool_error", ran: "yes" } },
    });
    const unknown = { isError: true, _meta: { "toolferry/error": { code: "unknown_tool", ran: "no" } } };
    expect(await mcp.call("absent")).toMatchObject(unknown);
  });

  test("progress always grows", async () => {
    const updates: unknown[] = [];
    const run = async (_: unknown, { progress }: any) => {
      for (const update of ["one", { progress: 5, total: 10 }, { progress: 2 }]) progress(update);
      await until(() => expect(updates).toHaveLength(3));
    };
    const { mcp } = await start([defineTool({ name: "steps", run })]);
    await mcp.call("steps", {}, { onprogress: (update: unknown) => updates.push(update) });
    expect(updates).toEqual([
      { progress: 1, message: "one" },
      { progress: 5, total: 10 },
      { progress: 6, message: '{"progress":2}' },
    ]);
  });

  test("two clients with the same request id: one's cancellation leaves the other's call", async () => {
    const { tool, runs, started } = waiting();
    const { mcp, url } = await start([tool]);
    const other = await connectMcp(kind, url());
    const stop = new AbortController();
    const cancelled = mcp.call("wait", { who: 1 }, { signal: stop.signal }).catch(() => "cancelled");
    await started(1);
    const kept = other.call("wait", { who: 2 });
    await started(2);
    expect(runs[0].callId).not.toBe(runs[1].callId);
    stop.abort();
    await once(runs[0].signal, "abort");
    runs[1].release();
    expect([await cancelled, (await kept).structuredContent]).toEqual(["cancelled", { who: 2 }]);
  });

  test("a client that goes away cancels its call", async () => {
    const { tool, runs, started } = waiting();
    const { mcp } = await start([tool]);
    mcp.call("wait").catch(() => {});
    await started(1);
    await mcp.client.close();
    await until(() => expect(runs[0].signal.aborted).toBe(true));
  });

  test("closing the handler answers an open call", async () => {
    const { tool, started } = waiting();
    const { mcp, handler } = await start([tool]);
    const result = mcp.call("wait");
    await started(1);
    await handler.close();
    expect((await result)._meta["toolferry/error"]).toMatchObject({ code: "cancelled", ran: "maybe" });
    await expect(mcp.call("wait")).rejects.toThrow("has closed");
  });
});
