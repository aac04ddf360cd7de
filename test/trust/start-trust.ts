import { defineTool } from "toolferry/client";
import { expect } from "vitest";
import { z } from "zod";
import { collect } from "../support/held-tool.js";
import { startPair, until } from "../support/pair.js";

/** Someone who is shown approvals, and answers when the test says so. */
export function person() {
  const shown: any[] = [];
  let taken = 0;
  return {
    shown,
    approve: (request, { signal }) =>
      new Promise((answer, fail) => void shown.push({ request, signal, answer, fail })) as Promise<any>,
    /** The oldest prompt that has not been taken. */
    async next() {
      await until(() => expect(shown.length).toBeGreaterThan(taken));
      return shown[taken++];
    },
  };
}

/** A tool for each effect, and `act`, whose arguments are what its `prepare` says. `runs` lists what has run. */
export function effectTools() {
  const runs: any[] = [];
  const tool = (name: string, traits: object) =>
    defineTool({ name, run: (args) => void runs.push({ name, ...args }), ...traits });
  const input = z.looseObject({ n: z.number().optional() });
  const tools = [
    ...["read", "write", "destructive"].map((effect) => tool(effect, { effect })),
    tool("act", { input, effect: "destructive", sometimesReads: true, prepare: (args) => args }),
  ];
  return { runs, tools };
}

/** A pair in `ask` mode with those tools and a person. */
export async function startTrust({ tools: more = [], listen, ...options }: any = {}) {
  const { runs, tools } = effectTools();
  const { approve, ...asked } = person();
  const pair = await startPair({
    tools: [...tools, ...more],
    listen: { trust: "ask", approve, ...listen },
    ...options,
  });
  const states = collect(pair.server, "callState");
  return {
    ...pair,
    ...asked,
    /** The next prompt, once the server knows of it too. The host shows a prompt before the server hears of it. */
    async next() {
      const prompt = await asked.next();
      const own = ({ callId }) => callId === prompt.request.callId;
      await until(() => expect(states.filter(own).map(({ state }) => state)).toContain("waiting"));
      return prompt;
    },
    runs,
    /** Makes a call that must be asked about, and answers. */
    async answered(name: string, args: object, answer: unknown) {
      const outcome = pair.call(name, args);
      (await asked.next()).answer(answer);
      return outcome;
    },
  };
}

/** What a call that never started should match. */
export const notRun = (code: string, category?: string) => ({
  ok: false,
  error: { code, ran: "no", ...(category && { category }) },
});
