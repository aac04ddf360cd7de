import { content } from "toolferry/server";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { startServer, until } from "../support/pair.js";
import { heldTool, toolOf } from "./sample-tools.js";

test("a server tool is advertised, checked and run with nobody connected", async () => {
  const input = z.object({ n: z.number().default(2) });
  const double = toolOf("double", ({ n }, { conversationId }) => content(conversationId).withOutput(2 * n), { input });
  const { conversation, call } = await startServer({ tools: [double] });
  expect(await conversation.tools()).toMatchObject([{ name: "double" }]);
  expect(await call("double")).toMatchObject({ ok: true, output: 4, text: "c1" });
  expect((await call("double", { n: "2" })).error).toMatchObject({ code: "invalid_arguments", ran: "no" });
});

test("its failures are those of a client tool", async () => {
  const tools = [toolOf("throws", () => Promise.reject(new Error("No."))), toolOf("unsendable", () => 1n)];
  const { call } = await startServer({ tools });
  expect((await call("throws")).error).toMatchObject({ code: "tool_error", message: "No.", ran: "yes" });
  expect((await call("unsendable")).error).toMatchObject({ code: "invalid_result", ran: "yes" });
});

test("a timeout fires its signal", async () => {
  const { tool, runs } = heldTool("hold", { timeoutMs: 1 });
  const { call } = await startServer({ tools: [tool] });
  expect((await call("hold")).error).toMatchObject({ code: "timeout", ran: "maybe" });
  expect(runs[0].context.signal.reason.name).toBe("TimeoutError");
});

test.each(["cancelled", "unavailable"])("cut short as %s, it keeps its partial output", async (code) => {
  const { tool, runs } = heldTool();
  const { server, conversation, call } = await startServer({ tools: [tool] });
  const onProgress = vi.fn();
  const outcome = call("hold", {}, { onProgress });
  await until(() => expect(runs).toHaveLength(1));
  const { progress, signal } = runs[0].context;
  progress({ stdout: "a" }, { partial: true });
  progress({ stdout: "b" }, { partial: true });
  await (code === "cancelled" ? conversation.cancel() : server.close());
  progress("after the end");
  expect(await outcome).toMatchObject({ output: { stdout: "ab" }, error: { code, ran: "maybe" } });
  expect([signal.aborted, onProgress.mock.calls.length]).toEqual([true, 2]);
});
