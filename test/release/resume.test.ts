import { expect, test } from "vitest";
import { person } from "../support/approvals.js";
import { aborted, collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { heldToolOf, inEachPairing, startMixed } from "./mixed.js";

inEachPairing((pairing) => {
  /** After `lose()`, whatever either end sends is lost, and neither knows. `resume()` ends that with a new socket. */
  async function startResumable({ policy, trust }: any = {}) {
    const mixed = await startMixed(pairing, { resumeWindowMs: 600_000, policy });
    const [work, someone] = [heldToolOf(pairing.clientBuild, "work"), person()];
    const listener = await mixed.client.listen("c1", { tools: [work.tool], approve: someone.approve, trust });
    const states = collect(mixed.client, "state");
    const resume = async () => {
      mixed.proxy.reset();
      await until(() => expect(states.at(-1)).toEqual({ state: "connected", resumed: true }));
    };
    return { ...mixed, work, someone, listener, resume, lose: () => mixed.proxy.cut("neither") };
  }

  test("a running call, a lost result and a lost forward each run once", async () => {
    const { call, client, work, lose, resume } = await startResumable();
    const outcomes = [call("work"), call("work")];
    const [running, finished] = [await work.started(1), await work.started(2)];
    lose();
    finished.finish("lost result");
    outcomes.push(call("work"));
    await resume();
    running.finish("running");
    (await work.started(3)).finish("lost forward");
    expect((await Promise.all(outcomes)).map(({ text }) => text)).toEqual(["running", "lost result", "lost forward"]);
    await until(() => expect(client.stats().openCalls).toBe(0));
    expect(work.runs).toHaveLength(3);
  });

  test("a lost cancellation arrives", async () => {
    const { call, conversation, work, lose, resume } = await startResumable();
    const outcome = call("work");
    const run = await work.started();
    lose();
    await conversation.cancel();
    expect((await outcome).error).toMatchObject({ code: "cancelled", ran: "maybe" });
    await resume();
    await aborted(run);
  });

  test("lost messages arrive once and in order", async () => {
    const { conversation, listener, lose, resume } = await startResumable();
    const [atServer, atClient] = [collect(conversation, "message"), collect(listener, "message")];
    const exchange = (n: number) => Promise.all([conversation.send(n), listener.send(n)]);
    const arrived = (...all: number[]) =>
      until(() => expect([atServer.map(({ data }) => data), atClient]).toEqual([all, all]));
    await exchange(1);
    await arrived(1);
    lose();
    const lost = exchange(2);
    await resume();
    await Promise.all([lost, exchange(3)]);
    await arrived(1, 2, 3);
  });

  test.each([
    ["the server's", { policy: { ask: ["work"] } }],
    ["the client's", { trust: "ask" }],
  ])("a lost answer to %s request for approval counts", async (_, options) => {
    const { call, work, someone, lose, resume } = await startResumable(options);
    const outcome = call("work");
    const prompt = await someone.next();
    lose();
    prompt.answer(true);
    await resume();
    (await work.started()).finish("done");
    expect([(await outcome).text, someone.asked.length, work.runs.length]).toEqual(["done", 1, 1]);
  });
});
