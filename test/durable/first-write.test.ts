// On a store that one server has to itself, a call that does not wait is first recorded together with its ticket.
import { expect, test } from "vitest";
import { openSqlite } from "../store/stores.js";
import { probe } from "../support/approvals.js";
import { heldTool } from "../support/held-tool.js";
import { startPair, until } from "../support/pair.js";
import { brief, callsOf, connected, startSite } from "./site.js";

/** A hook would make every call wait. */
const NO_WAITS = { hooks: {}, policy: {} };

test("a turn's call takes three writes, and its repeat none", async () => {
  const [store, { tool, runs }, writes] = [openSqlite(), probe("write"), []];
  const watch = (method: string) => (at, how) => {
    if (at.table === "open" || at.table === "calls") writes.push(`${method} ${at.table}`);
    return store[method](at, how);
  };
  const server = { store: { ...store, swap: watch("swap"), delete: watch("delete") } };
  const { conversation } = await startPair({ tools: [tool], server });
  for (const _ of [1, 2])
    expect((await conversation.dispatch({ id: "a", name: "write" }, { turnId: "t" })).ok).toBe(true);
  expect([writes, runs.length]).toEqual([["swap open", "swap calls", "delete open"], 1]);
});

test.each([
  ["before", { after: false }],
  ["after", { after: true }],
])("a call runs once if its server is killed just %s its first write", async (_, { after }) => {
  const site = await startSite("sqlite");
  await site.spawn(NO_WAITS);
  const { tool, runs } = probe("write");
  const client = await site.listen("c1", { tools: [tool] });
  await site.app.spoil({ how: "hang", method: "swap", table: "open", after });
  void site.app.dispatch("c1", callsOf("write"));
  await until(async () => expect(await site.app.spoilt("c1")).toBe(true));
  await site.crash(NO_WAITS);
  expect(runs).toEqual([]);
  expect(await site.app.server("unfinishedTurns")).toMatchObject(after ? [{ calls: [{ started: true }] }] : []);
  site.restore();
  await connected(client);
  expect([(await site.app.dispatch("c1", callsOf("write"))).map(brief), runs.length]).toEqual([["done"], 1]);
  await site.settled("c1", client);
});

test("the queued calls of a batch are on record by the time its first call runs", async () => {
  const site = await startSite("sqlite");
  await site.spawn(NO_WAITS);
  const { tool, started } = heldTool("write");
  await site.listen("c1", { tools: [tool] });
  void site.app.dispatch("c1", callsOf("write", "write", "write"));
  await started();
  await site.crash(NO_WAITS);
  const [{ calls }] = await site.app.server("unfinishedTurns");
  expect(calls.map(({ id, started }) => [id, started])).toEqual([
    ["a", true],
    ["b", false],
    ["c", false],
  ]);
});
