import fc from "fast-check";
import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { startPair } from "../support/pair.js";
import { pause } from "./stage.js";

const turns = fc.nat(6);
const path = fc.constantFrom("a", "b", "c");
const anyCall = fc.record({
  name: fc.constantFrom("look", "look", "put", "put", "put", "risky", "risky", "shell", "outer", "unknown"),
  args: fc.record({
    path,
    runs: turns,
    thinks: turns,
    answer: fc.oneof(fc.boolean(), path),
    cancelAfter: fc.oneof(fc.constant(null), fc.constant(null), fc.nat(30)),
  }),
});

/** Allows, refuses, or moves the call to another path. */
async function approve({ args }) {
  await pause(args.thinks);
  return typeof args.answer === "boolean" ? args.answer : { decision: "allow", args: { ...args, path: args.answer } };
}

const clash = (a, b) =>
  a.name === "put" && b.name === "put" ? a.path === b.path : a.name !== "look" || b.name !== "look";

test("with random edits, cancellations and a joining batch, every call ends, truthfully and in nobody's way", async () => {
  const running = new Set<any>();
  const clashes = [];
  const started: string[] = [];
  const tool = (name: string, kind: string, traits: object) =>
    defineTool({
      name,
      ...traits,
      async run({ path, runs, mark, cancelAfter }) {
        const run = { name: kind, path };
        started.push(mark);
        // A handler that is cancelled may outlast its call.
        if (cancelAfter === null) clashes.push(...[...running].filter((other) => clash(other, run)));
        if (cancelAfter === null) running.add(run);
        await pause(runs);
        running.delete(run);
      },
    });
  const tools = [
    tool("look", "look", { effect: "read" }),
    tool("put", "put", { paths: ["path"] }),
    tool("risky", "put", { paths: ["path"], guarded: true }),
    tool("shell", "shell", {}),
  ];
  const outer = defineTool({
    name: "outer",
    run: (args, { conversation }) => conversation.dispatch({ id: "inner", name: "risky", args }),
  });
  const policy = { ask: [{ tool: ["look", "put"], when: ({ thinks }) => thinks % 2 === 0 }] };
  const hooks = { beforeCall: ({ args }) => pause(args.thinks % 3), afterCall: ({ args }) => pause(args.runs % 3) };
  const { conversation } = await startPair({ tools, listen: { approve }, server: { tools: [outer], policy, hooks } });

  const endings = new Set<string>();
  let turn = 0;
  const check = async (given: any[], concurrency: number) => {
    const turnId = `turn-${++turn}`;
    const calls = given.map(({ name, args }, n) => ({ name, args: { ...args, mark: `${turnId}.${n}` } }));
    const batch = conversation.batch({ concurrency, turnId });
    for (const call of calls) {
      const stop = new AbortController();
      batch.add(call, { signal: stop.signal });
      if (call.args.cancelAfter !== null) void pause(call.args.cancelAfter).then(() => stop.abort());
    }
    const [outcomes, joined] = await Promise.all([batch.end(), conversation.dispatchBatch(calls, { turnId })]);
    expect(joined).toEqual(outcomes);
    expect(clashes).toEqual([]);
    for (const [n, { error }] of outcomes.entries()) {
      const starts = started.filter((mark) => mark === calls[n].args.mark).length;
      expect(starts).toBeLessThanOrEqual(error?.ran === "no" ? 0 : 1);
      endings.add(error ? `${error.code}/${error.ran}` : "ok");
    }
  };
  const calls = fc.array(anyCall, { minLength: 2, maxLength: 12, size: "max" });
  await fc.assert(fc.asyncProperty(calls, fc.integer({ min: 1, max: 3 }), check), { seed: 5, numRuns: 200 });
  expect([...endings]).toEqual(expect.arrayContaining(["ok", "denied/no", "cancelled/no", "cancelled/maybe"]));
});
