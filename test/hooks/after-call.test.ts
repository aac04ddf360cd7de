import { content, defineTool, ToolError } from "toolferry/client";
import { expect, test } from "vitest";
import { answering, heldTool } from "../support/held-tool.js";
import { startPair, until } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";

const image = { type: "image", mimeType: "image/png", data: Uint8Array.of(1, 2, 3) };
const failing = (name: string, details: object) =>
  defineTool({ name, run: () => Promise.reject(new ToolError("hunter2 is wrong", details)) });
const tools = [
  answering("secret", "hunter2"),
  failing("fails", { category: "login", output: content("the page", image).withOutput({ status: 401 }) }),
  failing("refuses", { code: "denied" }),
  heldTool("stuck", { timeoutMs: 100 }).tool,
];
const start = (...afterCalls: unknown[]) =>
  startPair({ tools, server: { hooks: afterCalls.map((afterCall) => ({ afterCall })) } });

test("hooks rewrite a result in order, and the model's text follows", async () => {
  const { call } = await start(
    (_, { output }) => ({ output: { was: output.length } }),
    (_, outcome) => void Object.assign(outcome.output, { was: "changed in place" }),
    async (_, { text, output }) => ({ output: content(`${text}!`, image).withOutput(output) }),
  );
  expect(await call("secret")).toMatchObject({
    ok: true,
    output: { was: 7 },
    text: '{"was":7}!',
    content: [{ type: "text" }, image],
  });
});

test("a new message changes nothing else of a failure", async () => {
  const { call } = await start(() => ({ message: "Wrong password." }));
  const outcome = await call("fails");
  expect(outcome.error).toMatchObject({ code: "tool_error", ran: "yes", category: "login" });
  expect(outcome.text).toBe("Error (tool_error): Wrong password.\nthe page");
  expect([outcome.output, outcome.content.at(-1)]).toEqual([{ status: 401 }, image]);
  expect(await call("refuses")).not.toHaveProperty("output");
  expect((await call("secret")).text).toBe("hunter2");
});

test("the old message is not shown where a plain client gave it as the output", async () => {
  const { url, own, call } = await start(() => ({ message: "Wrong password." }));
  const raw = own(await RawClient.greet(url));
  await raw.listen("c1", [rawTool("login")]);
  const outcome = call("login");
  raw.reply(await raw.next("ToolCallForward"), "hunter2 is wrong", { isError: true });
  expect((await outcome).text).toBe("Error (tool_error): Wrong password.");
});

test("a failure's output can be replaced or dropped, but it stays a failure", async () => {
  const { call } = await start(({ args }) => ({ output: args.output }));
  expect(await call("fails", { output: "less" })).toMatchObject({ ok: false, output: "less" });
  expect((await call("fails")).content).toHaveLength(1);
});

test.each([
  ["throws", () => JSON.parse("hunter2")],
  ["rejects", () => Promise.reject(new Error("hunter2"))],
  ["returns something else", () => "redacted"],
  ["gives an output that is not data", () => ({ output: () => {} })],
])("a hook that %s withholds the result, and keeps the truth about the run", async (_, afterCall) => {
  const { call } = await start(afterCall);
  const outcomes = await Promise.all(["secret", "fails", "refuses", "stuck"].map((name) => call(name)));
  expect(outcomes.map(({ error }) => `${error.code}/${error.ran}`)).toEqual([
    "invalid_result/yes",
    "invalid_result/yes",
    "denied/no",
    "timeout/maybe",
  ]);
  expect(JSON.stringify(outcomes)).not.toContain("hunter2");
});

test("cancelling gives a hook a moment to finish, and then withholds the result", async () => {
  const answers = new Map();
  const { conversation, call } = await start(({ args }) => new Promise((answer) => answers.set(args.n, answer)));
  const outcomes = [call("secret", { n: 0 }), call("secret", { n: 1 })];
  await until(() => expect(answers.size).toBe(2));
  void conversation.cancel();
  answers.get(0)({ output: "***" });
  expect(await Promise.all(outcomes)).toMatchObject([
    { ok: true, output: "***" },
    { error: { code: "invalid_result", ran: "yes" } },
  ]);
});

test("a repeated turn gets the rewritten result, and the hook does not run again", async () => {
  let count = 0;
  const { conversation } = await start(() => ({ output: ++count }));
  const dispatch = () => conversation.dispatch({ id: "x", name: "secret" }, { turnId: "t" });
  expect([(await dispatch()).output, (await dispatch()).output]).toEqual([1, 1]);
});
