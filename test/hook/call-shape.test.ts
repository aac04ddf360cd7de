import { expect, test } from "vitest";
import { probe } from "../support/approvals.js";
import { startPair } from "../support/pair.js";

test.each([
  ["input", { input: { path: "a" } }],
  ["input", { type: "tool_use", input: {} }],
  ["arguments", { arguments: '{"path":"a"}' }],
  ["function", { type: "function", function: { name: "edit", arguments: "{}" } }],
  ["options", { options: { path: "a" } }],
])("a call with its arguments under %s is refused, alone and in a batch", async (key, rest) => {
  const { tool, runs } = probe("edit");
  const { conversation } = await startPair({ tools: [tool] });
  const call = { id: "1", name: "edit", ...rest };
  for (const outcome of [await conversation.dispatch(call), ...(await conversation.dispatchBatch([call]))]) {
    expect(outcome.error).toMatchObject({ code: "invalid_call", ran: "no" });
    expect(outcome.text).toContain(`no args, but has "${key}"`);
  }
  expect(runs).toEqual([]);
});

test("other keys beside the call's own are ignored", async () => {
  const { conversation } = await startPair({ tools: [probe("edit").tool] });
  for (const rest of [
    { type: "tool_use", providerMetadata: { a: 1 } },
    { args: {}, input: { a: 1 } },
  ]) {
    expect((await conversation.dispatch({ id: "1", name: "edit", ...rest })).ok).toBe(true);
  }
});

test("a question whose client leaves is said to be unanswered, with no warning of effects", async () => {
  let show = () => {};
  const seen = new Promise<void>((resolve) => (show = resolve));
  const run = () => new Promise(() => show());
  const { call, client } = await startPair({ tools: [probe("ask", { interactive: true, effect: "read", run }).tool] });
  const outcome = call("ask");
  await seen;
  await client.close();
  expect((await outcome).text).toContain("The question was not answered.");
  expect((await outcome).text).not.toContain("effects");
});

test("a write for a machine that has been replaced says which is expected, and how to move on", async () => {
  const tools = [probe("edit").tool];
  const { call, listener, client, conversation } = await startPair({ tools, listen: { name: "old" } });
  await call("edit");
  await listener.close();
  await client.listen("c1", { name: "new", tools });
  const { text } = await call("edit");
  expect(text).toMatch(/runs on "old".*"new" is connected.*under that name.*reroute\("new"\)/);
  await conversation.reroute("new");
  expect((await call("edit")).ok).toBe(true);
});
