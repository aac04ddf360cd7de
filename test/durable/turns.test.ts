import { expect, test } from "vitest";
import { person, probe } from "../support/approvals.js";
import { aborted, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { away, brief, callsOf, connected, onEachStore, startSite } from "./site.js";

const INVALID = "invalid_call, ran: no";

/** A server in its own process, and a client with a quick tool and a slow one. */
async function begin(kind: string, options?: object) {
  const site = await startSite(kind);
  await site.spawn(options);
  const [quick, slow] = [probe("quick"), heldTool("write", { input: { type: "object" } })];
  const client = await site.listen("c1", { tools: [quick.tool, slow.tool] });
  const dispatch = async (...args) => (await site.app.dispatch("c1", ...args)).map(brief);
  const unfinished = (...args) => site.app.server("unfinishedTurns", ...args);
  const replace = async (next = options) => {
    await site.crash(next);
    await away(client);
    site.restore();
    await connected(client);
  };
  return { site, client, quick, slow, dispatch, unfinished, replace };
}

onEachStore((kind) => {
  test("other arguments under a turn's ids are refused, and disturb none of its calls", async () => {
    const { site, client, quick, slow, dispatch, replace } = await begin(kind);
    const calls = callsOf("quick", "write", "quick");
    void dispatch(calls);
    const run = await slow.started();
    await replace();
    expect(await dispatch(calls.map((call) => ({ ...call, args: { n: 1 } })))).toEqual([INVALID, INVALID, INVALID]);
    expect(await dispatch(callsOf("write", "quick"))).toEqual([INVALID, INVALID]);
    run.finish("written");
    expect(await dispatch(calls.map((call) => ({ ...call, args: "{ }" })))).toEqual(["done", "written", "done"]);
    expect([quick.runs.length, slow.runs.length]).toEqual([2, 1]);
    await site.settled("c1", client);
  });

  test("unfinished turns are listed oldest first, with only the calls that can be dispatched as listed", async () => {
    const { site, client, slow, dispatch, unfinished, replace } = await begin(kind);
    const broken = { id: "d", name: "write", args: "{ oops" };
    void dispatch([...callsOf("quick", "write"), { id: "b", name: "quick", args: '{"n":1}' }, broken]);
    await slow.started();
    const begun = Date.now();
    await until(() => expect(Date.now()).toBeGreaterThan(begun));
    void dispatch(callsOf("delegate"), { turnId: "t1", childId: "helper" });
    await slow.started(2);
    expect(await unfinished()).toEqual([]);
    await replace();

    const turns = await unfinished();
    const both = { conversationId: "c1", turnId: "t1", startedAt: expect.any(Number) };
    const queued = { id: expect.stringMatching(/^b~2\./), name: "quick", args: { n: 1 }, started: false };
    expect(turns).toEqual([
      { ...both, calls: [{ id: "b", name: "write", args: {}, started: true }, queued] },
      { ...both, childId: "helper", calls: [{ id: "a", name: "delegate", args: {}, started: true }] },
    ]);
    expect(await unfinished({ conversationId: "c2" })).toEqual([]);
    slow.runs[0].finish("written");
    const outcomes = await Promise.all(turns.map(({ calls, turnId, childId }) => dispatch(calls, { turnId, childId })));
    expect(outcomes).toEqual([["written", "done"], ["unavailable, ran: maybe"]]);
    expect([await unfinished(), slow.runs.length]).toEqual([[], 2]);

    await site.app.conversation("c1", "cancel");
    await aborted(slow.runs[1]);
    slow.runs[1].finish();
    await site.settled("c1", client);
  });

  test("cancel() gives up an unfinished turn: its handler is stopped, its prompt closed, and nothing runs twice", async () => {
    const { site, client, slow, dispatch, unfinished, replace } = await begin(kind);
    const someone = person();
    const browser = await site.listen("c1", { tools: [probe("guarded").tool], approve: someone.approve });
    void dispatch(callsOf("write"));
    void dispatch([{ id: "g", name: "guarded" }], { turnId: "t2" });
    const [run, prompt] = [await slow.started(), await someone.next()];
    await replace();
    await site.app.conversation("c1", "cancel");
    expect(await unfinished()).toEqual([]);
    await aborted(run);
    await until(() => expect(prompt.signal.aborted).toBe(true));
    run.finish();
    expect([await dispatch(callsOf("write")), slow.runs.length]).toEqual([["cancelled, ran: maybe"], 1]);
    await site.settled("c1", client, browser);
  });

  test("a call without a turnId is cancelled when its client comes back", async () => {
    const { site, client, slow, dispatch, unfinished, replace } = await begin(kind);
    void dispatch(callsOf("write"), {});
    const run = await slow.started();
    await replace();
    await aborted(run);
    run.finish();
    expect(await unfinished()).toEqual([]);
    await site.settled("c1", client);
  });

  test("without a resume window a running write is lost, and later writes of its batch do not start", async () => {
    const { site, client, quick, slow, dispatch, replace } = await begin(kind, { resumeWindowMs: 0 });
    const calls = callsOf("quick", "write", "quick");
    void dispatch(calls);
    const run = await slow.started();
    await replace();
    await aborted(run);
    await site.app.conversation("c1", "waitForListener");
    for (const _ of [1, 2])
      expect(await dispatch(calls)).toEqual(["done", "disconnected, ran: maybe", "cancelled, ran: no"]);
    expect([quick.runs.length, slow.runs.length]).toEqual([1, 1]);
    await site.settled("c1", client);
  });

  test("a call outlives a second crash, of the server that had joined it", async () => {
    const { site, client, slow, dispatch, unfinished, replace } = await begin(kind);
    void dispatch(callsOf("write"));
    const run = await slow.started();
    await site.crash({}, site.spawn);
    site.restore();
    void dispatch(callsOf("write"));
    await until(async () => expect((await site.app.server("stats")).connections).toBe(1));
    await until(async () => expect(await unfinished()).toEqual([]));
    await replace();
    run.finish("written");
    expect([await dispatch(callsOf("write")), slow.runs.length]).toEqual([["written"], 1]);
    await site.settled("c1", client);
  });

  test("a joined call keeps the timeout that a hook gave it", async () => {
    const { site, dispatch } = await begin(kind);
    const patient = heldTool("patient");
    await site.listen("c1", { tools: [patient.tool] });
    void dispatch(callsOf("patient"));
    const run = await patient.started();
    await site.crash({ timeoutMs: 1 });
    const outcomes = dispatch(callsOf("patient"));
    await until(async () => expect(await site.app.server("unfinishedTurns")).toEqual([]));
    site.restore();
    run.finish("written");
    expect(await outcomes).toEqual(["written"]);
  });
});
