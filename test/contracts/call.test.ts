import { defineTool } from "toolferry/client";
import { toolContract } from "toolferry/protocol";
import { expect, test } from "vitest";
import { z } from "zod";
import { startPair } from "../support/pair.js";

const input = z.object({ name: z.string(), times: z.number().default(1) });
const greet = toolContract({ name: "greet", input, output: z.object({ text: z.string(), at: z.date() }) });

test("a contract's tool is called with its defaults, and its result is converted", async () => {
  const run = ({ name, times }) => ({ text: name.repeat(times), at: new Date(5) });
  const { conversation } = await startPair({
    tools: [defineTool({ ...greet, run })],
    server: { clientTools: [greet] },
  });
  expect(await conversation.call(greet, { name: "Ada" })).toMatchObject({ output: { text: "Ada", at: new Date(5) } });
  expect((await conversation.call(greet, { name: 1 } as any)).error).toMatchObject({
    code: "invalid_arguments",
    ran: "no",
  });
});

test("a wrong result is invalid_result for the caller and for events, and a repeated turn does not run it again", async () => {
  let runs = 0;
  const { conversation } = await startPair({ tools: [defineTool({ ...greet, run: () => ({ text: ++runs }) as any })] });
  const codes: unknown[] = [];
  conversation.on("callFinished", ({ error }) => codes.push(error?.code));
  for (let i = 0; i < 2; i++) {
    const { error, text } = await conversation.call(greet, { name: "Ada" }, { id: "1", turnId: "t" });
    expect(error).toMatchObject({ code: "invalid_result", ran: "yes" });
    expect(text).toMatch(/does not fit its contract.\ntext: /);
  }
  expect([runs, codes]).toEqual([1, ["invalid_result", "invalid_result"]]);
});

test("a result of the wrong type as a whole is not called arguments", async () => {
  const { conversation } = await startPair({ tools: [defineTool({ ...greet, run: () => "Hello" as any })] });
  expect((await conversation.call(greet, { name: "Ada" })).text).not.toContain("argument");
});

test("mistakes in a contract or a call are refused by name", async () => {
  const { conversation } = await startPair();
  expect(() => toolContract({ name: "a", input } as any)).toThrow("output must be a zod schema");
  expect(() => toolContract({ name: "a b", input, output: z.string() })).toThrow("tool name");
  await expect(conversation.call(greet, { name: "Ada" }, { turnId: "t" })).rejects.toThrow("needs an id");
  await expect(conversation.call({ name: "greet" } as any, {})).rejects.toThrow("toolContract()");
});
