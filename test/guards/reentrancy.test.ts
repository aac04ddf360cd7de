import { defineTool } from "toolferry/server";
import { expect, test } from "vitest";
import { scripted, startFaked } from "./start-guards.js";

/** A server tool that calls `next`, and gives the innermost result or error. */
const relay = (name: string, next: string, via = (conversation: any) => conversation) =>
  defineTool({
    name,
    run: async (_, { conversation }) => {
      const outcome = await via(conversation).dispatch({ id: "1", name: next });
      return outcome.error ?? outcome.output;
    },
  });

test.each([
  ["directly", [relay("a", "a")], "a → a"],
  ["through others", [relay("a", "b"), relay("b", "c"), relay("c", "b")], "a → b → c → b"],
  ["by an alias", [relay("a", "Alias")], "a → a"],
  ["as a sub-agent", [relay("a", "a", (conversation) => conversation.child())], "a → a"],
])("a server tool that reaches itself %s is refused, with no guard configured", async (_, tools, chain) => {
  const { call } = await startFaked({ tools, aliases: { Alias: "a" } });
  const { output } = await call("a");
  expect(output).toMatchObject({ code: "reentrant_call", ran: "no", retryable: false });
  expect(output.message).toContain(`would call itself: ${chain}.`);
});

test("63 calls may be nested, and 64 may not", async () => {
  const tools = Array.from({ length: 63 }, (_, index) => relay(`t${index + 1}`, `t${index + 2}`));
  const { call } = await startFaked({ tools }, [scripted("t64").tool]);
  expect((await call("t2")).output).toBe("fine");
  expect((await call("t1")).output.message).toMatch(/nested 64 deep: t1 → t2 → .* → t64\.$/);
});

test("calls of one tool side by side are not nested", async () => {
  const { call } = await startFaked({ tools: [relay("a", "leaf")] }, [scripted("leaf").tool]);
  expect(await Promise.all([call("a"), call("a")])).toMatchObject([{ output: "fine" }, { output: "fine" }]);
});
