import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { until } from "../support/pair.js";
import { KILL_POINTS } from "./kill-points.js";
import { away, brief, callsOf, connected, launchSite, onEachStore } from "./site.js";

const retryAfter = (ms: number) => ({ guards: { retry: { minDelayMs: ms, maxDelayMs: ms } } });

/** Brings one conversation to its kill point. */
async function reach(site, id: string) {
  const turn = { clients: [], calls: [] };
  const scene = await KILL_POINTS[id]({
    listen: async (options) => turn.clients.push(await site.listen(id, options)),
    begin(...calls) {
      turn.calls = typeof calls[0] === "string" ? callsOf(...calls) : calls;
      void site.app.dispatch(id, turn.calls);
    },
    async hang(fault, begin) {
      await site.app.spoil({ how: "hang", scope: id, ...fault });
      begin();
      await until(async () => expect(await site.app.spoilt(id)).toBe(true));
    },
    serverRuns: () => site.serverRuns(id),
  });
  return { ...scene, ...turn };
}

/** Dispatches a turn again, and waits until the new server holds all of it that is open. */
async function takeUp({ app }, id: string, { calls }) {
  const outcomes = app.dispatch(id, calls);
  await until(async () => expect(await app.server("unfinishedTurns", { conversationId: id })).toEqual([]));
  return { outcomes };
}

async function resume({ clients }) {
  for (const { road } of clients) road.restore();
  await connected(...clients);
}

const TIMINGS = {
  async "before the client resumes"(site, id, turn) {
    const { outcomes } = await takeUp(site, id, turn);
    await resume(turn);
    turn.letGo?.();
    return outcomes;
  },
  async "after the client has resumed"(site, id, turn) {
    await resume(turn);
    const { outcomes } = await takeUp(site, id, turn);
    turn.letGo?.();
    return outcomes;
  },
  async "after the client has handed in all that it had"(site, id, turn) {
    turn.letGo?.();
    await resume(turn);
    // But for a prompt's yes, which waits for the server's word.
    const held = id.includes("prompt") && !id.includes("refuses") ? 1 : 0;
    await until(() => expect(turn.clients.reduce((sum, client) => sum + client.stats().openCalls, 0)).toBe(held));
    return site.app.dispatch(id, turn.calls);
  },
};

onEachStore((kind) => {
  /** One kill serves every point, since each has its own conversation and clients. */
  function killOnce(options: object) {
    const shared: any = { turns: {} };
    beforeAll(async () => {
      const site = await launchSite(kind);
      shared.site = site;
      await site.spawn({ ...retryAfter(600_000), ...options }, { hang: true });
      await Promise.all(Object.keys(KILL_POINTS).map(async (id) => (shared.turns[id] = await reach(site, id))));
      await site.crash({ ...retryAfter(1), ...options });
      await away(...Object.values(shared.turns).flatMap(({ clients }) => clients));
    });
    afterAll(() => shared.site?.close());
    return shared;
  }

  describe.each(Object.keys(TIMINGS))("a turn that is dispatched again %s", (timing) => {
    const shared = killOnce({});
    test.each(Object.keys(KILL_POINTS))("%s", async (id) => {
      const { site, turns } = shared;
      const turn = turns[id];
      const outcomes = await TIMINGS[timing](site, id, turn);
      expect([outcomes.map(brief), turn.counts()]).toEqual(turn.back);
      await site.settled(id, ...turn.clients);
      expect([(await site.app.dispatch(id, turn.calls)).map(brief), turn.counts()]).toEqual(turn.back);
    });
  });

  describe("a turn whose clients never come back", () => {
    const shared = killOnce({ resumeWindowMs: 500 });
    test.each(Object.keys(KILL_POINTS))("%s", async (id) => {
      const { site, turns } = shared;
      const outcomes = await site.app.dispatch(id, turns[id].calls);
      expect([outcomes.map(brief), turns[id].counts()]).toEqual(turns[id].gone);
      for (const { error, text } of outcomes)
        expect(/Check its effects|question was not answered/.test(text)).toBe(error?.ran === "maybe");
      await site.settled(id);
    });
  });
});
