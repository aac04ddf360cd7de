import { defineTool } from "toolferry/client";
import { expect, test, vi } from "vitest";
import { startServer, until } from "../support/pair.js";
import { isLarge, LARGE, startLink } from "../wire/slow-pair.js";
import { openState, reopen } from "./states.js";

test("a restarted device goes on with a large result from where the last process left it", async () => {
  const { server, port, join, call } = await startServer({ resumeWindowMs: 60_000 });
  const link = await startLink(port, { upBitsPerSecond: 16e6 });
  const run = vi.fn(() => LARGE);
  const tools = [defineTool({ name: "download", effect: "write", run })];
  const state = openState();
  const first = await join({ url: link.url, state, reconnect: false });
  await first.standBy({ name: "laptop", join: () => ({ tools }) });
  await server.conversation("c1").invite({ subject: "anonymous" });
  const outcome = call("download");
  await link.carried("up", 2_000_000);
  link.cut();
  await until(() => expect(first.state).toBe("closed"));

  link.speedUp();
  const second = await join({ url: link.url, state: reopen(state) });
  await second.standBy({ name: "laptop", join: () => ({ tools }) });
  expect([isLarge((await outcome).output), run.mock.calls.length]).toEqual([true, 1]);
  expect(link.bytes.up).toBeLessThan(LARGE.length + 1_500_000);
  await second.close();
});
