import { defineTool } from "toolferry/client";
import { mcpHost } from "toolferry/mcp-host";
import { expect, onTestFinished, test } from "vitest";
import { startServer, until } from "../support/pair.js";
import { lend, listing, paging } from "./lending.js";

const hinted = listing(
  "bare",
  { name: "look", annotations: { readOnlyHint: true, openWorldHint: false } },
  { name: "odd", annotations: { readOnlyHint: "true", destructiveHint: 0 } },
  { name: "put", annotations: { destructiveHint: false, idempotentHint: true } },
);

test("names are legal, distinct and the same whatever else is listed", async () => {
  const originals = ["fs.read", "fs_read", "fs/read", "x".repeat(80), `${"x".repeat(79)}y`, "读", "b__c", "_c"];
  const { names, call } = await lend({
    a: listing(...originals),
    a__b: listing("c"),
    a_: listing("c"),
    "1 z": listing("c"),
  });
  const all = await names();
  const reached = await Promise.all(all.map(async (name) => (await call(name)).text));
  expect(reached.sort()).toEqual([...originals, "c", "c", "c"].sort());
  for (const name of all) expect(name).toMatch(/^[A-Za-z_][A-Za-z0-9_-]{0,63}$/);
  expect(all).toContain("a__fs_read");
  const alone = await (await lend({ a: listing("fs.read") })).names();
  expect(alone).toEqual(["a__fs_read_5821a182"]);
  expect(all).toContain(alone[0]);
});

test("effects come from annotations, with MCP's defaults", async () => {
  const { conversation } = await lend({ s: hinted, wary: { ...hinted, trustAnnotations: false } });
  const worst = { effect: "destructive", idempotent: false, outbound: true };
  expect(await conversation.tools()).toMatchObject([
    { name: "s__bare", source: "s", ...worst },
    { name: "s__look", effect: "read", idempotent: true, outbound: false },
    { name: "s__odd", ...worst },
    { name: "s__put", effect: "write", idempotent: true },
    ...Array(4).fill({ source: "wary", ...worst }),
  ]);
});

test.each([
  [undefined, ["look"]],
  ["plan", ["look"]],
  ["auto", ["look", "put"]],
])("with trust %s and nobody to ask, only %j run", async (trust, expected) => {
  const { call } = await lend({ s: hinted }, { listen: { trust } });
  const outcomes = await Promise.all(["bare", "look", "put"].map((name) => call(`s__${name}`)));
  expect(outcomes.filter(({ ok }) => ok).map(({ text }) => text)).toEqual(expected);
});

test("a bad, repeated or shadowing tool is left out alone", async () => {
  const own = defineTool({ name: "s__mine", run: () => "the host's" });
  const server = listing("good", { name: "broken", inputSchema: 7 }, {}, "good", "mine", "hidden");
  const adapt = (tool: any) => (tool.name === "s__hidden" ? undefined : tool);
  const { names, call, events } = await lend({ s: server }, { listen: { tools: [own] }, adapt });
  expect(await names()).toEqual(["s__good", "s__mine"]);
  expect((await call("s__mine")).text).toBe("the host's");
  expect(events.flatMap(({ message }) => message ?? [])).toEqual([
    'The tool "broken" is left out: its inputSchema is not a JSON Schema',
    'The tool "" is left out: it has no name',
    'The tool "good" is left out: it is listed twice, and the first stands',
    'The tool "s__mine" is left out: another has that name.',
  ]);
});

test("a tool that can run only as a task is left out", async () => {
  const tools = ["required", "optional", "forbidden"].map((name) => ({ name, execution: { taskSupport: name } }));
  const { names, events } = await lend({ s: listing(...tools) });
  expect(await names()).toEqual(["s__forbidden", "s__optional"]);
  expect(events[0]).toMatchObject({ type: "warning", message: expect.stringMatching(/"required" is left out.*task/) });
});

test.each([
  ["leads to more", [["a", ""], ["b", ""], [undefined, "x"], ["c"]], ["a", "b", "c"]],
  [
    "starts the list again",
    [
      ["a", "x"],
      ["b", ""],
      ["a", "x"],
      ["b", ""],
    ],
    ["a", "b"],
  ],
  ["is refused", [["a", ""]], ["a"]],
])("an empty cursor that %s", async (_, pages, expected) => {
  const { names, events } = await lend({ s: paging(...pages) });
  expect(await names()).toEqual(expected.map((name) => `s__${name}`));
  expect(events.map(({ type }) => type)).toEqual(["tools"]);
});

test.each([30_000, 0])("a server with too many tools costs the others nothing (waitMs %i)", async (waitMs) => {
  const servers = { big: listing("a", "b", "c", "d"), small: listing({ name: "a", description: "long ".repeat(500) }) };
  const { names, events } = await lend(servers, { waitMs, server: { limits: { maxToolsPerListener: 3 } } });
  const warning = { server: "big", type: "warning", message: expect.stringContaining("maxToolsPerListener = 3") };
  await until(() => expect(events).toContainEqual(warning));
  await until(async () => expect(await names()).toEqual(["small__a"]));
});

test("misspelt options are refused", () => {
  expect(() => mcpHost({}, { waitMS: 1 } as any)).toThrow('Did you mean "waitMs"?');
  expect(() => mcpHost({ s: { command: "x", arg: [] } } as any)).toThrow('Did you mean "args"?');
  expect(() => mcpHost({ s: {} } as any)).toThrow('MCP server "s": it has no "command".');
});

test("a device lends the MCP tools in each conversation, less those of a server that has too many", async () => {
  const { server, join } = await startServer({ limits: { maxToolsPerListener: 3 } });
  const host = mcpHost({ big: listing("a", "b", "c", "d"), small: listing("a") }, { waitMs: 30_000 });
  onTestFinished(() => host.close());
  await host.standBy(await join(), { name: "laptop", join: () => ({ trust: "full" }) });
  for (const conversation of [server.conversation("c1"), server.conversation("c2")]) {
    await conversation.invite({ subject: "anonymous" });
    expect(await conversation.tools()).toMatchObject([{ name: "small__a" }]);
  }
});
