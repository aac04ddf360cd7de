import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { finalAnswer } from "toolferry/extras";
import { osTools } from "toolferry/os";
import { defineTool } from "toolferry/server";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { brief, startStage, step } from "../batch/stage.js";
import { startPair, startServer } from "../support/pair.js";

const input = z.object({ n: z.number().refine((n) => n !== 13, "is unlucky") });
const TESTS = { name: "the tests", tool: "tests" };
const traits = {
  tests: { run: ({ code = 0 }) => ({ exit_code: code }) },
  lint: { effect: "read", run: () => ({ exit_code: 0 }) },
  liar: { run: () => '{"exit_code":0}' },
  write: { run: () => "done" },
  stuck: { timeoutMs: 100 },
};

const say = (agent: any, n: unknown = 1) => agent.dispatch({ id: "answer", name: "final_answer", args: { n } });
const verdict = async (agent: any) => (await say(agent)).error?.message ?? "accepted";

async function start(checks: unknown[] = [TESTS], server = {}) {
  const final = finalAnswer({ input, checks });
  return { final, ...(await startStage({ traits, server: { hooks: final, ...server } })) };
}

test("a correction replaces the answer, unless it is refused", async () => {
  const { final, conversation } = await start([]);
  expect(final.answer(conversation)).toBeUndefined();
  await say(conversation, 1);
  await say(conversation, 2);
  const refused = [await say(conversation, "three"), await say(conversation, 13)];
  expect(brief(refused)).toEqual(["invalid_arguments/no", "invalid_arguments/no"]);
  expect([final.take(conversation), final.answer(conversation)]).toEqual([{ n: 2 }, undefined]);
});

test("each conversation and sub-agent has its own answer, until forget or close", async () => {
  const { final, server, conversation } = await start([]);
  const agents = [conversation, conversation.child(), server.conversation("c2")];
  const answers = () => agents.map((agent) => final.answer(agent)?.n);
  for (const [n, agent] of agents.entries()) await say(agent, n);
  expect(answers()).toEqual([0, 1, 2]);
  await conversation.forget();
  expect(answers()).toEqual([undefined, undefined, 2]);
  await server.close();
  expect(answers()).toEqual([undefined, undefined, undefined]);
});

test.each(["plan", "ask"])("it needs nobody's approval in %s mode", async (trust) => {
  const { conversation } = await start([], { policy: { trust } });
  expect(await verdict(conversation)).toBe("accepted");
});

test("the latest run of a check must have exited 0, and a refusal keeps the earlier answer", async () => {
  const { final, server, conversation, call } = await start();
  expect((await say(conversation)).error).toMatchObject({ code: "denied", category: "unverified", ran: "no" });
  await call("tests");
  expect((await say(conversation, 2)).ok).toBe(true);
  expect(await verdict(server.conversation("c2"))).toContain('The check "the tests" has not been run.');
  await call("tests", { code: 3 });
  expect(await verdict(conversation)).toMatch(/last exited with code 3.*Your earlier answer stands/);
  expect(final.answer(conversation)).toEqual({ n: 2 });
  await call("tests");
  await conversation.forget();
  expect(await verdict(conversation)).toContain("has not been run.");
});

test.each(["liar", "stuck"])("a check that gives no exit code as data does not pass: %s", async (tool) => {
  const { conversation, call } = await start([{ name: "it", tool }]);
  await call(tool);
  expect(await verdict(conversation)).toContain("without an exit code");
});

test.each([
  ["a write", ({ call }) => call("write"), false],
  ["a sub-agent's write", ({ conversation }) => conversation.child().dispatch(step("w", "write")), false],
  ["a write that may have run", ({ call }) => call("stuck"), false],
  ["a read", ({ call }) => call("ping"), true],
  [
    "a denied write",
    ({ conversation }) =>
      conversation.child({ policy: { deny: [{ tool: "write", when: () => true }] } }).dispatch(step("w", "write")),
    true,
  ],
  [
    "a write that a later hook denies",
    ({ server, call }) =>
      server.use({ beforeCall: ({ name }) => (name === "write" ? { decision: "deny" } : {}) }) ?? call("write"),
    true,
  ],
])("after a check and then %s", async (_, act, accepted) => {
  const stage = await start();
  await stage.call("tests");
  await act(stage);
  expect(await verdict(stage.conversation)).toMatch(accepted ? /^accepted$/ : /since the last change/);
  await stage.call("tests");
  expect(await verdict(stage.conversation)).toBe("accepted");
});

test("a write that is under way, or that ended while the check ran, counts", async () => {
  const { conversation, call, started, finish } = await start([{ name: "it", tool: "shell" }]);
  const check = async (meanwhile) => {
    const outcome = call("shell", { id: "check" });
    const run = await started("check");
    await meanwhile?.();
    run.finish({ exit_code: 0 });
    await outcome;
  };
  await check();
  await check(async () => expect(await verdict(conversation)).toContain("is still running"));
  const write = conversation.child().dispatch(step("w", "put", "x"));
  await started("w");
  expect(await verdict(conversation)).toContain("still under way");
  await check(() => Promise.all([finish("w"), write]));
  expect(await verdict(conversation)).toContain("since the last change");
});

test("in one batch, checks do not undo each other, and answers wait for what comes before them", async () => {
  const { final, conversation } = await start([TESTS, { name: "lint", tool: "lint" }]);
  const answer = (n) => ({ name: "final_answer", args: { n } });
  const calls = [
    { name: "write" },
    { name: "tests" },
    { name: "lint" },
    answer(1),
    answer(2),
    { name: "write" },
    answer(3),
  ];
  expect(brief(await conversation.dispatchBatch(calls))).toEqual([...Array(6).fill("ok"), "denied/no"]);
  expect(final.answer(conversation)).toEqual({ n: 2 });
});

test("a server tool can be the check, and a sub-agent can answer from inside a server tool", async () => {
  const suite = async (_, { conversation }) => (await conversation.dispatch(step("x", "tests"))).output;
  const delegate = async (_, { conversation }) => {
    const child = conversation.child();
    await child.dispatch(step("x", "suite"));
    return verdict(child);
  };
  const tools = [defineTool({ name: "suite", run: suite }), defineTool({ name: "delegate", run: delegate })];
  const { call } = await start([{ name: "suite", tool: "suite" }], { tools });
  expect((await call("delegate")).output).toBe("accepted");
});

test("with the real shell, only the very command is the check, and one that only reads is no write", async () => {
  const root = mkdtempSync(join(tmpdir(), "toolferry-final-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const hooks = finalAnswer({ input, checks: ["bash check.sh"] });
  const { conversation, call } = await startPair({
    tools: osTools({ root }),
    listen: { trust: "full" },
    server: { hooks },
  });
  const after = async (command, rest = {}) => {
    expect((await call("bash", { command, ...rest })).ok).toBe(true);
    return verdict(conversation);
  };
  expect(await after("bash check.sh")).toContain("last exited with code 127");
  expect(await after("bash check.sh || true")).not.toBe("accepted");
  await after("echo true > check.sh");
  expect(await after("bash check.sh", { env: { SKIP: "1" } })).not.toBe("accepted");
  await after("mkdir elsewhere; echo true > elsewhere/check.sh");
  expect(await after("bash check.sh", { cwd: "elsewhere" })).not.toBe("accepted");
  expect(await after("bash check.sh", { cwd: "." })).toBe("accepted");
  expect(await after("bash check.sh")).toBe("accepted");
  expect(await after("cat check.sh")).toBe("accepted");
  expect(await after("touch other")).toContain("since the last change");
});

test("it holds 10,000 answers and the checks of 10,000 conversations", async () => {
  const final = finalAnswer({ input, checks: [TESTS] });
  const { server } = await startServer({ hooks: final, tools: [defineTool({ name: "tests", ...traits.tests })] });
  const agents = Array.from({ length: 10_001 }, (_, n) => server.conversation(`c${n}`));
  for (const agent of agents) await agent.dispatchBatch([{ name: "tests" }, { name: "final_answer", args: { n: 1 } }]);
  expect([final.answer(agents[0]), final.answer(agents[1])]).toEqual([undefined, { n: 1 }]);
  expect(brief([await say(agents[0]), await say(agents[1])])).toEqual(["denied/no", "ok"]);
});

test("it holds 64 million characters of answers", async () => {
  const final = finalAnswer({ input: { type: "object" } });
  const { conversation } = await startServer({ hooks: final });
  const agents = Array.from({ length: 4 }, () => conversation.child());
  for (const agent of agents) await say(agent, "x".repeat(20_000_000));
  expect(agents.map((agent) => final.answer(agent) !== undefined)).toEqual([false, true, true, true]);
});

test.each([
  [{}, "input must be"],
  [{ input, check: [] }, 'no option "check"'],
  [{ input, checks: "npm test" }, "checks must be a list"],
  [{ input, checks: [" "] }, "checks[0] is an empty command"],
  [{ input, checks: [{ tool: "tests" }] }, "needs a name and a tool"],
  [{ input, checks: [{ ...TESTS, when: true }] }, "when must be a function"],
])("wrong options are refused (%#)", (options, message) => {
  expect(() => finalAnswer(options)).toThrow(message);
});

test("its source imports nothing of the server but its public entry", () => {
  const source = (file) => readFileSync(new URL(`../../server/extras/${file}`, import.meta.url), "utf8");
  const imports = ["final-answer.ts", "work-log.ts"].flatMap((file) => source(file).match(/(?<=from ")[^"]+/g));
  expect(new Set(imports)).toEqual(new Set(["lru-cache", "../../base/options.js", "../index.js", "./work-log.js"]));
});
