import { defineTool } from "toolferry/client";
import { expect } from "vitest";
import { answering } from "../support/held-tool.js";
import { startPair, until } from "../support/pair.js";

/** A call whose id is also in its arguments, by which the test knows its run. */
export const step = (id: string, name: string, path?: unknown) => ({ id, name, args: { id, path } });

/** `ok`, or a failure's code and `ran`. */
export const brief = (outcomes: any[]) => outcomes.map(({ error }) => (error ? `${error.code}/${error.ran}` : "ok"));

/** Lets the event loop go round, and sockets be read, this many times. */
export async function pause(turns: number) {
  for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
}

const TRAITS = {
  look: { effect: "read" },
  put: { paths: ["path"] },
  risky: { paths: ["path"], guarded: true },
  shell: {},
};

/** A pair whose tools run until the test ends them, and whose approvals wait until the test answers them. */
export async function startStage({ traits = {}, ...options }: any = {}) {
  const runs = new Map<string, any>();
  const asked = new Map<string, (answer: unknown) => void>();
  const run = (args, context) =>
    new Promise((finish) => runs.set(args.id, { args, context, finish })).finally(() => runs.delete(args.id));
  const tools = Object.entries({ ...TRAITS, ...traits }).map(([name, own]: any) => defineTool({ name, run, ...own }));
  const approve = ({ args }) => new Promise((answer) => asked.set(args.id, answer));
  const pair = await startPair({
    ...options,
    tools: [...tools, answering("ping", "pong", { effect: "read" })],
    listen: { approve },
  });
  const entry = (map: Map<string, any>, id: string) =>
    until(() => {
      expect([...map.keys()]).toContain(id);
      return map.get(id);
    });
  return {
    ...pair,
    started: (id: string) => entry(runs, id),
    asked: (id: string) => entry(asked, id),
    /** The ids of the runs under way, once the calls that can start have had the round trips they need. */
    async running() {
      for (let trip = 0; trip < 4; trip++) await pair.call("ping");
      return [...runs.keys()].sort();
    },
    async finish(...ids: string[]) {
      for (const id of ids) (await entry(runs, id)).finish(id);
    },
  };
}
