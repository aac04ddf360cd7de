import { posix } from "node:path";
import fc from "fast-check";
import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { startPair } from "../support/pair.js";
import { pause } from "./stage.js";

const PATHS = ["a", "./a", "b", "c", "dir", "dir/a", "dir/b", "dir/../b"];
const NAMES = ["read", "list", "append", "append", "move", "remove", "shell", "broken", "unknown"];

/** Tools over a map of files. Each looks, pauses and then writes, so that any wrong overlap loses an update. */
function fileSystem() {
  const state = { files: new Map<string, string>(), running: 0, peak: 0 };
  const tool = (name: string, traits: object, look: (args: any) => () => unknown) =>
    defineTool({
      name,
      ...traits,
      async run(args: any) {
        state.peak = Math.max(state.peak, ++state.running);
        await pause(args.before);
        const commit = look({ ...args, path: posix.normalize(args.path), to: posix.normalize(args.to) });
        await pause(args.during);
        state.running--;
        return commit();
      },
    });
  const { files } = state;
  const all = () => [...files].sort();
  const seen = (value: unknown) => () => value;
  const tools = [
    tool("read", { effect: "read" }, ({ path }) => seen(files.get(path) ?? "missing")),
    tool("list", { effect: "read" }, () => seen(all())),
    tool("append", { paths: ["path"], guarded: true }, ({ path, mark }) => {
      const text = `${files.get(path) ?? ""}${mark};`;
      return () => files.set(path, text).get(path);
    }),
    tool("move", { paths: ["path", "to"] }, ({ path, to }) => {
      const text = files.get(path);
      return () => files.delete(path) && files.set(to, text).get(to);
    }),
    tool("remove", { paths: ["path"], effect: "destructive" }, ({ path }) => {
      const doomed = all().filter(([name]) => `${name}/`.startsWith(`${path}/`));
      return () => doomed.filter(([name]) => files.delete(name));
    }),
    tool("shell", {}, ({ mark }) => {
      const before = all();
      return () => before.map(([name, text]) => files.set(name, `${text}!${mark}`).get(name));
    }),
    tool("broken", { paths: ["path"] }, ({ path }) => () => {
      files.set(path, "half");
      throw new Error("The disk is full.");
    }),
  ];
  return { state, tools };
}

const turns = fc.nat(4);
const path = fc.constantFrom(...PATHS);
const refusal = fc.constantFrom("none", "none", "none", "none", "hook", "person");
const anyCall = fc.record({
  id: fc.constantFrom("x", "y", "z", ""),
  name: fc.constantFrom(...NAMES),
  args: fc.record({ path, to: path, mark: fc.nat(99), before: turns, during: turns, thinks: turns, refusal }),
});

async function approve({ args }) {
  await pause(args.thinks);
  return args.refusal !== "person";
}

async function beforeCall({ args }) {
  await pause(args.thinks);
  if (args.refusal === "hook") return { decision: "deny" };
  return args.mark % 5 === 0 ? { args: { ...args, path: args.to } } : undefined;
}

test.each([
  ["nothing configured", { listen: { trust: "full" } }],
  ["approvals on the client", { listen: { approve } }],
  [
    "hooks and approvals on both sides",
    { listen: { approve }, server: { hooks: { beforeCall }, policy: { ask: ["move", "read"] } } },
  ],
])("a random batch ends as its calls would one by one, with %s", async (_, options) => {
  const { state, tools } = fileSystem();
  const { conversation } = await startPair({ tools, ...options });
  const ending = (outcomes: any[]) => {
    const result = { texts: outcomes.map(({ text }) => text), files: [...state.files].sort() };
    state.files.clear();
    return result;
  };
  let overlapped = 0;
  const check = async (calls: any[], concurrency: number, gap: number) => {
    ending([]);
    const singly = [];
    for (const call of calls) singly.push(await conversation.dispatch({ ...call, id: "one" }));
    const expected = ending(singly);
    state.peak = 0;
    const batch = conversation.batch({ concurrency });
    for (const call of calls) {
      batch.add(call);
      await pause(gap);
    }
    expect(ending(await batch.end())).toEqual(expected);
    expect(state.peak).toBeLessThanOrEqual(concurrency);
    if (state.peak > 1) overlapped++;
  };
  const calls = fc.array(anyCall, { minLength: 2, maxLength: 16, size: "max" });
  await fc.assert(fc.asyncProperty(calls, fc.integer({ min: 1, max: 5 }), fc.nat(1), check), { seed: 5, numRuns: 150 });
  expect(overlapped).toBeGreaterThan(15);
});
