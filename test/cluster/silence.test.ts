import { expect, onTestFinished, test, vi } from "vitest";
import { readLogger } from "../../base/log.js";
import { ANSWER_MS, Post } from "../../server/cluster/post.js";

/** A server's post, on a bus where nothing answers unless the test does. */
function begin() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  let receive: (message: any) => void;
  const bus = { send: () => true, sent: () => undefined, listen: (_, handler) => (receive = handler) };
  const post = new Post(bus, "here", () => true, readLogger());
  post.listen({} as any);
  const waited = async (kind: any) => {
    const start = performance.now();
    await Promise.all([post.ask("there", kind, {}), vi.runAllTimersAsync()]);
    return performance.now() - start;
  };
  return { waited, hear: () => receive(["answer", "there", null, null]) };
}

test("the questions of a resume wait for a dead node once in all", async () => {
  const { waited } = begin();
  expect([await waited("changed"), await waited("handover"), await waited("changed")]).toEqual([ANSWER_MS, 0, 0]);
});

test("a node that is heard from is waited for again", async () => {
  const { waited, hear } = begin();
  await waited("changed");
  hear();
  expect(await waited("handover")).toBe(ANSWER_MS);
});
