// The client is killed with SIGKILL at each step of a call, and a new one takes over its state folder.
import { expect, test } from "vitest";
import type { Script } from "./client-process.js";
import { startStage, told } from "./stage.js";

const [DONE, MAYBE] = ["marked a", "unavailable, ran: maybe"];

/** A call that is asked about writes these in turn: asked, the grant, started, finished, settled, and the deletion. */
const POINTS: [step: string, die: Script["die"], outcome: string, runs: number, askedAgain: number][] = [
  ["while it prepares", "prepare", DONE, 1, 1],
  ["before it tells the server of its prompt", { write: 1, bytes: "all" }, DONE, 1, 1],
  ["at the prompt", "prompt", DONE, 1, 1],
  ["with the grant saved, and the server not told", { write: 2, bytes: "all" }, DONE, 1, 1],
  ["once the server has let it proceed", "approved", DONE, 1, 1],
  ["half way through marking it as started", { write: 3, bytes: "half" }, DONE, 1, 1],
  ["with it marked as started, before the handler", { write: 3, bytes: "all" }, MAYBE, 0, 0],
  ["in the handler", "handler", MAYBE, 1, 0],
  ["half way through saving the result", { write: 4, bytes: "half" }, MAYBE, 1, 0],
  ["with the result saved, and not sent", { write: 4, bytes: "all" }, DONE, 1, 0],
  ["as the result is acknowledged", { write: 5, bytes: "none" }, DONE, 1, 0],
  ["before the acknowledged result is deleted", { write: 6, bytes: "none" }, DONE, 1, 0],
  ["with nothing left of the call", { write: 6, bytes: "all" }, DONE, 1, 0],
];

test.each(POINTS)("killed %s", async (_step, die, outcome, runs, askedAgain) => {
  const stage = await startStage();
  const first = await stage.startProcess({ asks: true, die });
  const call = stage.mark("a");
  expect(await first.exited).toEqual([null, "SIGKILL"]);

  const { listen, asked, client } = await stage.restart();
  await listen("c1", { trust: "ask" });
  expect(told(await call)).toBe(outcome);
  expect(asked).toHaveLength(askedAgain);
  expect(told(await stage.mark("next"))).toBe("marked next");
  expect(stage.runs()).toEqual([...Array(runs).fill("a"), "next"]);
  await expect.poll(() => client.stats().openCalls).toBe(0);
});

test("killed again and again under load, no call runs twice and every outcome is true", async () => {
  const stage = await startStage();
  const calls = new Map<string, Promise<unknown>>();
  let running = await stage.startProcess({ die: { write: 37, bytes: "half" } });
  for (const write of [11, 58, 90, 23]) {
    for (let count = 0; count < 100; count++) calls.set(`${write}.${count}`, stage.mark(`${write}.${count}`));
    await running.exited;
    running = await stage.startProcess({ die: { write, bytes: write % 2 ? "all" : "none" } });
  }
  await running.kill();
  await (await stage.restart()).listen();

  const outcomes = new Map(await Promise.all([...calls].map(async ([id, call]) => [id, told(await call)] as const)));
  const runs = stage.runs();
  expect(new Set(runs).size).toBe(runs.length);
  for (const [id, outcome] of outcomes)
    expect(runs.includes(id) ? [`marked ${id}`, MAYBE] : [MAYBE]).toContain(outcome);
  expect([...outcomes.values()]).toContain(MAYBE);
  expect(runs.length).toBeGreaterThan(0);
});
