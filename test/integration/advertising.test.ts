import { defineTool } from "toolferry/client";
import { createToolServer } from "toolferry/server";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { CODECS, startPair, startServer, until } from "../support/pair.js";
import { echo, heldTool, toolOf } from "./sample-tools.js";

const namesIn = async (conversation: any) => (await conversation.tools()).map(({ name }: any) => name);
const pinned = {
  name: "echo",
  description: "The server's words.",
  inputSchema: { type: "object", required: ["text"] },
  effect: "destructive",
};

describe.each(CODECS)("over %s", (codec) => {
  test("declared tools are advertised as copies, sorted, with their schemas", async () => {
    const input = z.object({ name: z.string() });
    const greet = defineTool({ name: "greet", description: "Greets.", input, effect: "read", run: () => "" });
    const { conversation, call } = await startPair({ codec, tools: [greet, echo, toolOf("__proto__", () => 1)] });
    const tools: any[] = await conversation.tools();
    expect(tools).toMatchObject([
      { name: "__proto__" },
      { name: "echo", description: "", effect: "write" },
      { name: "greet", description: "Greets.", effect: "read", inputSchema: { required: ["name"] } },
    ]);
    tools[2].inputSchema.required.pop();
    expect((await conversation.tools())[2].inputSchema.required).toEqual(["name"]);
    expect((await call("__proto__")).output).toBe(1);
  });

  test("setTools replaces them, raises one event, and lets running calls finish", async () => {
    const { tool, runs } = heldTool();
    const { conversation, call, listener } = await startPair({ codec, tools: [tool] });
    const onChange = vi.fn();
    conversation.on("toolsChanged", onChange);
    const running = call("hold");
    await until(() => expect(runs).toHaveLength(1));
    await listener.setTools([echo]);
    await listener.setTools([echo]);
    expect([await namesIn(conversation), onChange.mock.calls]).toEqual([["echo"], [[{ conversationId: "c1" }]]]);
    expect([(await call("hold")).error.code, (await call("echo")).ok]).toEqual(["unknown_tool", true]);
    runs[0].resolve("finished");
    expect((await running).output).toBe("finished");
  });

  test("a call that crosses setTools on the wire does not run", async () => {
    const { call, listener } = await startPair({ codec, tools: [echo] });
    const [outcome] = await Promise.all([call("echo"), listener.setTools([])]);
    expect(outcome.error).toMatchObject({ code: "unknown_tool", ran: "no" });
  });

  test("refused setTools calls leave the old tools in force on both sides", async () => {
    const { call, listener } = await startPair({
      codec,
      tools: [echo],
      server: { limits: { maxToolsPerListener: 1 } },
    });
    const tooMany = [toolOf("a", () => 1), toolOf("b", () => 2)];
    const refusal = { reason: { code: "limit_reached", message: expect.stringContaining("maxToolsPerListener = 1") } };
    const results = await Promise.allSettled([listener.setTools(tooMany), listener.setTools(tooMany)]);
    expect(results).toMatchObject([refusal, refusal]);
    expect((await call("echo")).ok).toBe(true);
  });

  test("a pinned tool is advertised with nobody there, and no client can change it", async () => {
    const { conversation, call, join } = await startServer({ clientTools: [pinned] });
    expect(await conversation.tools()).toEqual([pinned]);
    expect((await call("echo", { text: "a" })).error).toMatchObject({ code: "no_listener", ran: "no" });
    await (await join({ codec })).listen("c1", { tools: [echo] });
    expect(await conversation.tools()).toEqual([pinned]);
    expect((await call("echo", {})).error.code).toBe("invalid_arguments");
    expect((await call("echo", { text: "a" })).output).toEqual({ text: "a" });
  });

  test("onlyClientTools refuses the others, and says why", async () => {
    const server = { clientTools: [pinned], onlyClientTools: true };
    const { conversation, call, listener } = await startPair({ codec, server, tools: [toolOf("own", () => 1), echo] });
    expect(listener.refused).toEqual([{ name: "own", reason: expect.stringContaining("clientTools") }]);
    expect([await namesIn(conversation), (await call("own")).error.code]).toEqual([["echo"], "unknown_tool"]);
  });

  test("a client cannot shadow a server tool, whichever came first", async () => {
    const both = (where: string) => ["early", "late"].map((name) => toolOf(name, () => where));
    const [early, late] = both("server");
    const { server, call, listener } = await startPair({ codec, server: { tools: [early] }, tools: both("client") });
    server.registerTool(late);
    expect(listener.refused).toEqual([{ name: "early", reason: expect.stringContaining("cannot shadow") }]);
    expect([(await call("early")).output, (await call("late")).output]).toEqual(["server", "server"]);
  });
});

test.each([
  ["fs.read", 'it contains "."'],
  ["lire_é", 'it contains "é"'],
  ["read\n", 'it contains "\\n"'],
  ["2fa", "must start with a letter"],
  ["a".repeat(65), "it has 65 characters"],
  ["", "needs a name"],
])("the name %j is refused where it is defined", (name, reason) => {
  expect(() => toolOf(name, () => 1)).toThrow(reason);
  expect(() => createToolServer({ clientTools: [{ name, inputSchema: {} }] })).toThrow(reason);
});

test("other mistakes in a definition are named", async () => {
  const { client } = await startPair();
  expect(() => defineTool({ name: "a" } as any)).toThrow("needs a run function");
  expect(() => toolOf("a", () => 1, { effect: "readonly" })).toThrow("effect must be one of");
  expect(() => toolOf("a", () => 1, { timeout: 5 })).toThrow('Did you mean "timeoutMs"?');
  expect(() => createToolServer({ clientTools: [echo], tools: [echo] })).toThrow('already has a tool named "echo"');
  await expect(client.listen("c2", { tools: [echo, echo] })).rejects.toThrow('Two tools are named "echo"');
});
