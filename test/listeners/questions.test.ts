import { expect, test } from "vitest";
import { aborted, answering, heldTool } from "../support/held-tool.js";
import { startServer } from "../support/pair.js";

async function startTabs(count: number) {
  const started = await startServer();
  const openTab = async () => {
    const held = heldTool("confirm", { interactive: true });
    return { ...held, listener: await (await started.join()).listen("c1", { tools: [held.tool] }) };
  };
  const tabs = [];
  while (tabs.length < count) tabs.push(await openTab());
  return { ...started, openTab, tabs };
}

test("a question is shown on every tab, also one that opens later, and the first answer closes the rest", async () => {
  const { call, tabs, openTab } = await startTabs(2);
  const outcome = call("confirm", { what: "deploy" });
  const shown = await Promise.all(tabs.map((tab) => tab.started()));
  const late = await (await openTab()).started();
  expect(late.args).toEqual({ what: "deploy" });
  late.finish("yes");
  expect((await outcome).output).toBe("yes");
  await Promise.all(shown.map(aborted));
});

test("a question outlives a tab that fails and a tab that closes", async () => {
  const { call, tabs } = await startTabs(3);
  const outcome = call("confirm");
  const [broken, , last] = await Promise.all(tabs.map((tab) => tab.started()));
  broken.fail(new Error("No dialog."));
  await tabs[1].listener.close();
  await tabs[0].listener.setTools([tabs[0].tool]);
  last.finish("yes");
  expect((await outcome).output).toBe("yes");
  expect(tabs[0].runs).toHaveLength(1);
});

test("a question fails when its last tab closes", async () => {
  const { call, tabs } = await startTabs(2);
  const outcome = call("confirm");
  for (const tab of tabs) await tab.listener.close();
  expect((await outcome).error.code).toBe("disconnected");
});

test("a question that names a listener is shown only there", async () => {
  const { call, tabs, openTab } = await startTabs(2);
  const outcome = call("confirm", {}, { listener: tabs[1].listener.id });
  const late = await openTab();
  (await tabs[1].started()).finish("yes");
  expect((await outcome).output).toBe("yes");
  for (const tab of [tabs[0], late]) {
    await tab.listener.close();
    expect(tab.runs).toEqual([]);
  }
});

test("declaring a tool interactive does not take it from a listener that runs it", async () => {
  const { call, join, tabs } = await startTabs(1);
  await (await join()).listen("c1", { tools: [answering("confirm", "ran")] });
  expect((await call("confirm")).output).toBe("ran");
  expect(tabs[0].runs).toEqual([]);
});
