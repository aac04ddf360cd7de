import { expect, test } from "vitest";
import { person, probe } from "../support/approvals.js";
import { heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { brief, callsOf, onEachStore, startSite } from "./site.js";

const ranOf = (outcomes) => outcomes.map(({ error }) => error?.ran);

onEachStore((kind) => {
  test("close() leaves running calls, queued calls and open prompts for the next server", async () => {
    const site = await startSite(kind);
    const old = await site.start();
    const [slow, quick, guarded, someone] = [heldTool("slow"), probe("quick"), probe("guarded"), person()];
    const client = await site.listen("c1", { tools: [slow.tool, quick.tool, guarded.tool], approve: someone.approve });
    const asking = [{ id: "g", name: "guarded" }];
    const cutShort = [old.dispatch("c1", callsOf("slow", "quick")), old.dispatch("c1", asking, { turnId: "t2" })];
    const [run, prompt] = [await slow.started(), await someone.next()];
    await old.server("close");
    expect((await Promise.all(cutShort)).map(ranOf)).toEqual([["maybe", "no"], ["no"]]);

    const next = await site.start();
    const turns = await next.server("unfinishedTurns");
    const outcomes = turns.map(({ calls, turnId }) => next.dispatch("c1", calls, { turnId }));
    expect([run.context.signal.aborted, prompt.signal.aborted]).toEqual([false, false]);
    run.finish("written");
    prompt.answer(true);
    expect((await Promise.all(outcomes)).flat().map(brief).sort()).toEqual(["done", "done", "written"]);
    expect([slow.runs, quick.runs, guarded.runs, someone.asked].map(({ length }) => length)).toEqual([1, 1, 1, 1]);
    await site.settled("c1", client);
  });

  test("a call that ends while the server drains is recorded", async () => {
    const site = await startSite(kind);
    const old = await site.start();
    const slow = heldTool("slow");
    const client = await site.listen("c1", { tools: [slow.tool] });
    const outcomes = old.dispatch("c1", callsOf("slow"));
    const run = await slow.started();
    const closed = old.server("close", { drainMs: 50_000 });
    run.finish("written");
    await closed;
    const next = await site.start();
    expect(await next.server("unfinishedTurns")).toEqual([]);
    const again = await next.dispatch("c1", callsOf("slow"));
    expect([[...(await outcomes), ...again].map(brief), slow.runs.length]).toEqual([["written", "written"], 1]);
    await site.settled("c1", client);
  });

  if (kind === "sqlite") return;

  test("a yes given through another server outlives the one that asked", async () => {
    const site = await startSite(kind);
    const [old, next] = [await site.start(), await site.start()];
    const [guarded, someone] = [probe("guarded"), person()];
    const host = await site.listen("c1", { tools: [guarded.tool] });
    const browser = await site.listen("c1", { approve: someone.approve });
    void old.dispatch("c1", callsOf("guarded"));
    const prompt = await someone.next();
    await old.spoil({ how: "hang", method: "swap", table: "open" });
    prompt.answer(true);
    await until(() => expect(old.spoilt("c1")).toBe(true));
    old.mend();
    await old.server("close");
    expect((await next.dispatch("c1", callsOf("guarded"))).map(brief)).toEqual(["done"]);
    expect([someone.asked.length, guarded.runs.length]).toEqual([1, 1]);
    await site.settled("c1", host, browser);
  });
});
