import { expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { onEachStore, startSite } from "./start.js";

onEachStore((start) => {
  test("a handler that is added once standBy resolves hears of a join for a call that was waiting", async () => {
    const { conversation, call, needed, join } = await start({ waitForClientMs: 60_000 });
    await conversation.invite({ subject: "ada", device: "laptop" });
    const outcome = call("where");
    await until(() => expect(needed).toHaveLength(1));
    const order: string[] = [];
    const accept = () => order.push("join") && { tools: [answering("where", "laptop")] };
    const device = await (await join()).standBy({ name: "laptop", join: accept });
    order.push("standing by");
    device.on("listener", ({ id }) => order.push(id ? "registered listener" : "unregistered listener"));
    expect(await outcome).toMatchObject({ ok: true });
    await until(() => expect(order).toEqual(["standing by", "join", "registered listener"]));
  });
});

test("a join that the server refuses is reported, and the device goes on until its signal fires", async () => {
  const { conversation, standBy } = await startSite([undefined], { limits: { maxToolsPerListener: 1 } });
  const { client, device } = await standBy("laptop", { tools: [answering("a", 1), answering("b", 2)] });
  const events: any[] = [];
  client.on("error", (error) => events.push(error));
  device.on("listener", (listener) => events.push(listener));
  await conversation.invite({ subject: "ada" });
  expect(await conversation.tools()).toEqual([]);
  expect(events).toMatchObject([{ code: "join_failed", message: expect.stringContaining("maxToolsPerListener") }]);
  expect(device.signal.aborted).toBe(false);
  await standBy("laptop");
  await until(() => expect(device.signal.reason).toMatchObject({ code: "replaced" }));
});
