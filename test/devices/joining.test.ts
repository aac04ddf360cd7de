import { expect, test } from "vitest";
import { deferred } from "../../base/within.js";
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

test("a call brings in a device that was invited while another device's join was under way", async () => {
  const { conversation, call, join } = await startSite([undefined]);
  const slow = deferred<undefined>();
  const asked = deferred();
  const decideSlowly = () => {
    asked.resolve();
    return slow.promise;
  };
  await (await join()).standBy({ name: "phone", join: decideSlowly });
  const laptop = await (await join()).standBy({
    name: "laptop",
    join: () => ({ tools: [answering("where", "laptop")] }),
  });
  await conversation.invite({ subject: "ada", device: "phone" });
  const tools = conversation.tools();
  await asked.promise;
  await conversation.invite({ subject: "ada", device: laptop.name });
  const outcome = call("where");
  slow.resolve(undefined);
  expect(await outcome).toMatchObject({ output: "laptop" });
  await tools;
});

test("a device that declined is asked again while a call waits for it", async () => {
  const { conversation, call, join } = await startSite([undefined], { waitForClientMs: 30_000, deviceIdleMs: 200 });
  const answers = [undefined, { tools: [answering("where", "laptop")] }];
  await (await join()).standBy({ name: "laptop", join: () => answers.shift() });
  await conversation.invite({ subject: "ada", device: "laptop" });
  expect(await call("where")).toMatchObject({ output: "laptop" });
});
