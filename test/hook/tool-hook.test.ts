import { ToolHook } from "toolferry/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { rawTool } from "../support/raw-client.js";
import { flush, startHook } from "./start-hook.js";

test("tools() and isClientTool follow the listeners of that conversation", () => {
  const { hook, listen } = startHook({ clientTools: [rawTool("pinned")] });
  const names = (conversationId = "c1") => hook.tools(conversationId).map(({ name }) => name);
  const a = listen({ tools: [rawTool("zip"), rawTool("add")] });
  expect([names(), names("c2")]).toEqual([["add", "pinned", "zip"], ["pinned"]]);
  expect(hook.tools("c1")[0]).toEqual({ ...rawTool("add"), description: "", effect: "write" });
  expect(["zip", "pinned", "toString"].map((name) => hook.isClientTool("c1", name))).toEqual([true, true, false]);
  expect(hook.isClientTool("c2", "zip")).toBe(false);
  expect(hook.setTools(a.info, [rawTool("zip")]).tools).toEqual(["zip"]);
  expect(names()).toEqual(["pinned", "zip"]);
  a.leave();
  expect(names()).toEqual(["pinned"]);
});

test("a send that replies at once settles its call", async () => {
  const { listen, dispatch } = startHook();
  const a = listen({ send: (frame: any) => a.reply(frame, frame.args.n + 1) });
  expect((await dispatch({ args: { n: 1 } })).output).toBe(2);
});

test.each([
  ["throws", () => JSON.parse("")],
  ["rejects", () => Promise.reject(new Error("The port is closed."))],
])("a listener whose send %s has left", async (_, send) => {
  const { hook, listen, dispatch } = startHook();
  listen({ send });
  expect((await dispatch()).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  expect(hook.stats().listeners).toBe(0);
});

test("arguments are copied at dispatch", async () => {
  const { listen, dispatch } = startHook();
  const a = listen();
  const args = { paths: ["a"] };
  void dispatch({ args });
  args.paths.push("b");
  expect((await a.forwards())[0].args).toEqual({ paths: ["a"] });
});

test("null in a reply's optional fields means absent, as on the wire", async () => {
  const { listen, dispatch } = startHook();
  const a = listen();
  const outcome = dispatch();
  a.reply({ callId: "x", ticket: null }, "done", { error: null, content: null, isError: null });
  expect(await outcome).toMatchObject({ ok: true, output: "done" });
});

test.each([
  { content: [{ type: "text", text: 5 }] },
  { content: "text" },
  { error: { code: "timeout", ran: "perhaps" } },
  { error: "text" },
  { isError: "false" },
  { output: 1n },
])("a malformed reply fails its call as invalid_result (%#)", async (fields) => {
  const { listen, dispatch } = startHook();
  const a = listen();
  const outcome = dispatch();
  a.reply((await a.forwards())[0], undefined, fields);
  expect((await outcome).error).toMatchObject({ code: "invalid_result", ran: "yes" });
});

test.each([null, "text", {}, { callId: 7 }, { callId: "x", ticket: 7 }, { callId: "x".repeat(513) }])(
  "a reply that names no call is refused (%#)",
  (reply: any) => {
    const { hook, listen } = startHook();
    expect(hook.tryResolve(listen().info, reply)).toMatchObject({ status: "refused", code: "invalid_frame" });
  },
);

test("an event handler that throws is logged, and nothing is printed", async () => {
  const print = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => print.mockRestore());
  const logger = { debug() {}, info() {}, warn() {}, error: vi.fn() };
  const { hook, listen } = startHook({ logger });
  hook.on("listenerJoined", () => JSON.parse("secret"));
  listen();
  await flush();
  expect(print).not.toHaveBeenCalled();
  expect(logger.error).toHaveBeenCalledOnce();
  expect(JSON.stringify(logger.error.mock.calls)).not.toContain("secret");
});

test("a programmer's mistakes are named", async () => {
  const { hook, listen, dispatch } = startHook();
  const make = (options: any) => () => new ToolHook(options);
  expect(make({ timeout: 5 })).toThrow('Did you mean "timeoutMs"?');
  expect(make({ timeoutMs: 2 ** 31 })).toThrow("timeoutMs must be a number from 1");
  expect(make({ limits: { maxDepth: 1 } })).toThrow("limits.maxDepth");
  expect(make({ logger: true })).toThrow("logger must be");
  expect(() => listen({ send: undefined })).toThrow("needs a send function");
  expect(() => hook.unregisterListener({ ...listen().info })).toThrow("what this hook's registerListener returned");
  await expect(dispatch({}, { timeoutMs: 0 })).rejects.toThrow("timeoutMs must be");
  await expect(dispatch({}, { signal: new AbortController() })).rejects.toThrow("signal must be an AbortSignal");
  await expect(dispatch({}, { turnID: "t" })).rejects.toThrow('Did you mean "turnId"?');
});
