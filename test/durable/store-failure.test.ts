import { expect, test } from "vitest";
import { FOR_CONVERSATION, person, probe } from "../support/approvals.js";
import { heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { brief, callsOf, onEachStore, startSite } from "./site.js";

async function begin(kind: string, options?: object) {
  const site = await startSite(kind);
  const app = await site.start(options);
  const [quick, guarded, someone] = [probe("quick"), probe("guarded"), person()];
  const slow = heldTool("slow", { sensitivity: "private" });
  const client = await site.listen("c1", { tools: [quick.tool, guarded.tool, slow.tool], approve: someone.approve });
  const dispatch = async (name, ...rest) => brief((await site.app.dispatch("c1", callsOf(name), ...rest))[0]);
  return { site, app, client, quick, guarded, slow, someone, dispatch };
}

onEachStore((kind) => {
  test.each([
    ["refuses everything", {}, "maybe"],
    // A lone server has read that the call is new before it writes anything.
    ["takes the claim but does not say so", { method: "swap", after: true }, kind === "redis" ? "maybe" : "no"],
    ["refuses the ticket", { method: "swap", skip: 1 }, "no"],
    ["takes the ticket but does not say so", { method: "swap", skip: 1, after: true }, "no"],
  ])("nothing starts while the store %s, and service returns with it", async (_, fault, ran) => {
    const { site, app, client, quick, dispatch } = await begin(kind);
    for (const name of ["quick", "server_write"]) {
      app.spoil({ how: "fail", ...fault });
      expect(await dispatch(name, { turnId: name })).toBe(`unavailable, ran: ${ran}`);
      expect(await dispatch("quick", {})).toBe("unavailable, ran: no");
      app.mend();
    }
    await site.settled("c1", client);
    expect([quick.runs.length, site.serverRuns("c1")]).toEqual([0, 0]);
    expect(await dispatch("quick", { turnId: "quick" })).toBe("done");
    expect(await dispatch("server_write", { turnId: "server_write" })).toBe("served");
    expect([quick.runs.length, site.serverRuns("c1")]).toEqual([1, 1]);
  });

  test.each([
    ["its outcome", { table: "calls" }],
    ["its taint", {}],
  ])("a result is held back while %s cannot be written, and is there afterwards", async (_, fault) => {
    const { site, app, client, slow, dispatch } = await begin(kind);
    const outcome = dispatch("slow");
    const run = await slow.started();
    app.spoil({ how: "fail", ...fault });
    run.finish("a secret");
    expect(await outcome).toBe("unavailable, ran: yes");
    expect(await dispatch("slow")).toBe("unavailable, ran: maybe");
    expect(client.stats().openCalls).toBe(1);
    app.mend();
    await until(() => expect(client.stats().openCalls).toBe(0));
    expect([await dispatch("slow"), slow.runs.length]).toEqual(["[hidden]", 1]);
    expect(await app.conversation("c1", "taint")).toBe("private");
    await site.settled("c1", client);
  });

  test("a result that was never recorded reaches the next server from its client", async () => {
    const { site, app, client, slow, dispatch } = await begin(kind);
    const outcome = dispatch("slow");
    const run = await slow.started();
    app.spoil({ how: "fail", table: "calls" });
    run.finish("written");
    expect(await outcome).toBe("unavailable, ran: yes");
    await app.server("close");
    await site.start();
    expect([await dispatch("slow"), slow.runs.length]).toEqual(["written", 1]);
    await site.settled("c1", client);
  });

  test("a failure while a call is being taken up leaves it running, and unfinished", async () => {
    const { site, app, client, slow, dispatch } = await begin(kind);
    void dispatch("slow");
    const run = await slow.started();
    await app.server("close");
    const next = await site.start();
    for (const fault of [{ method: "swap", skip: 1, after: true }, { table: "replies" }]) {
      next.spoil({ how: "fail", ...fault });
      expect(await dispatch("slow")).toBe("unavailable, ran: maybe");
      next.mend();
      await until(async () => expect(await next.server("unfinishedTurns")).toHaveLength(1));
    }
    run.finish("written");
    expect([await dispatch("slow"), slow.runs.length]).toEqual(["written", 1]);
    await site.settled("c1", client);
  });

  test("a yes whose grant cannot be written starts nothing", async () => {
    const { site, app, client, guarded, someone, dispatch } = await begin(kind);
    const outcome = dispatch("guarded");
    const prompt = await someone.next();
    app.spoil({ how: "fail", table: "grants" });
    prompt.answer(FOR_CONVERSATION);
    expect([await outcome, guarded.runs]).toEqual(["unavailable, ran: no", []]);
    await site.settled("c1", client);
  });

  test("a call whose record the store has lost is not forwarded", async () => {
    const { site, app, client, guarded, someone, dispatch } = await begin(kind);
    const outcome = dispatch("guarded");
    const prompt = await someone.next();
    const [{ scope, key }] = await app.store("list", "open", "c1");
    await app.store("delete", { table: "open", scope, key });
    prompt.answer(true);
    expect([await outcome, guarded.runs]).toEqual(["unavailable, ran: no", []]);
    await site.settled("c1", client);
  });

  test("an output that is not data is left out of the record", async () => {
    const aroundCall = async (_, next) => ({ ...(await next()), output: { rows: 1n } });
    const { app, quick, dispatch } = await begin(kind, { hooks: { aroundCall } });
    expect(await dispatch("quick")).toEqual({ rows: 1n });
    expect(await app.dispatch("c1", callsOf("quick"))).toMatchObject([{ ok: true, text: "done" }]);
    expect(quick.runs).toHaveLength(1);
  });
});
