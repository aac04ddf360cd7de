import { toolSearch } from "toolferry/extras";
import { expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { agentOf, startAgent } from "./agent.js";

const deferred = (name: string, description: string, traits = {}) =>
  answering(name, name, { description, deferred: true, ...traits });
const tools = [
  answering("plain", "plain", { description: "Weather too." }),
  deferred("forecast", "Tomorrow's weather."),
  deferred("translate", "Into French."),
  deferred("invoice", "Charge for work."),
];
const find = async (agent: any, query: string) => (await agent.call("tool_search", { query })).output.tools;

test("a deferred tool is neither advertised nor callable until it is found", async () => {
  const { call, offered } = await startAgent(toolSearch(), tools);
  expect(await offered()).toEqual(["plain", "tool_search"]);
  expect((await call("forecast")).error).toMatchObject({ code: "unknown_tool", ran: "no" });
  expect((await call("tool_search", { query: "weather" })).text).toBe(
    "You can now call these tools:\n- forecast: Tomorrow's weather.",
  );
  expect(await offered()).toEqual(["forecast", "plain", "tool_search"]);
  expect((await call("forecast")).output).toBe("forecast");
});

test("a batch can call what its search finds, even under plan", async () => {
  const reads = [deferred("forecast", "Weather.", { effect: "read" })];
  const { conversation } = await startAgent(toolSearch(), reads, { policy: { trust: "plan" } });
  const outcomes = await conversation.dispatchBatch([
    { name: "tool_search", args: { query: "weather" } },
    { name: "forecast" },
  ]);
  expect(outcomes[1].output).toBe("forecast");
});

test.for([
  ["a part of a name", "widgets"],
  ["parts of a name as one word", "timezone"],
  ["a nested parameter", "postcode"],
  ["a parameter's description", "recipient"],
  ["a choice", "overnight"],
  ["another form of a word", "calibrating"],
  ["a slip", "calibrete"],
  ["a common synonym", "folder"],
  ["a synonym of the application's", "gizmo"],
  ["Chinese", "天气"],
])("it finds by %s", async ([, query]) => {
  const address = { type: "object", description: "The recipient.", properties: { postcode: { type: "string" } } };
  const input = { type: "object", properties: { to: { type: "array", items: address }, how: { enum: ["overnight"] } } };
  const tool = deferred("fixWidget_time_zone", "Calibrates a directory. 查询天气预报", { input });
  const agent = await startAgent(toolSearch({ synonyms: [["widget", "gizmo"]] }), [...tools, tool]);
  expect(await find(agent, query)).toEqual([tool.name]);
});

test("an exact name comes first", async () => {
  const pair = [deferred("get_it", "Opaque."), deferred("get_get", "Get, get and get.")];
  expect(await find(await startAgent(toolSearch({ maxResults: 1 }), pair), "get_it")).toEqual(["get_it"]);
});

test.for(["submarine", "?!", "__proto__ constructor"])("%s finds nothing, and says so", async (query) => {
  const { call } = await startAgent(toolSearch(), tools);
  expect((await call("tool_search", { query })).text).toMatch(/^No tool matches/);
});

test("the budget evicts what was found longest ago", async () => {
  const agent = await startAgent(toolSearch({ budget: 2 }), tools);
  for (const query of ["forecast", "translate", "forecast"]) await find(agent, query);
  const outcome = await agent.call("tool_search", { query: "invoice" });
  expect(outcome.output).toEqual({ tools: ["invoice"], evicted: ["translate"] });
  expect(outcome.text).toContain("search for them again: translate.");
  expect(await agent.offered()).toEqual(["forecast", "invoice", "plain", "tool_search"]);
  expect(await find(agent, "forecast translate invoice")).toHaveLength(2);
});

test("finds belong to one agent of one conversation, until it is forgotten", async () => {
  const agent = await startAgent(toolSearch(), tools);
  const child = agentOf(agent.conversation.child());
  await find(agent, "forecast");
  await find(child, "translate");
  expect(await agent.offered()).toEqual(["forecast", "plain", "tool_search"]);
  expect(await child.offered()).toEqual(["plain", "tool_search", "translate"]);
  expect(await agent.other.offered()).toEqual(["plain", "tool_search"]);
  await agent.conversation.forget();
  expect([await agent.offered(), await child.offered()]).toEqual(Array(2).fill(["plain", "tool_search"]));
});

test("too many sub-agents crowd out only the oldest of them", async () => {
  const agent = await startAgent(toolSearch(), tools);
  const children = Array.from({ length: 1024 }, () => agentOf(agent.conversation.child()));
  const agents = [agent.other, agent, ...children];
  for (const each of agents) await find(each, "forecast");
  const kept = await Promise.all(agents.slice(0, 4).map(async (each) => (await each.offered()).includes("forecast")));
  expect(kept).toEqual([true, true, false, true]);
});

const withholding = {
  policy: ({ conversation }: any) => conversation.setPolicy({ deny: ["forecast"] }),
  setOffer: ({ conversation }: any) => conversation.setOffer(["tool_search", "translate"]),
  "another hook": ({ server }: any) => server.use({ offer: ({ name }: any) => name !== "forecast" && undefined }),
};

test.for(Object.entries(withholding))("what %s withholds is not found, or kept once found", async ([, withhold]) => {
  const agent = await startAgent(toolSearch({ budget: 1 }), tools);
  await find(agent, "forecast");
  withhold(agent);
  expect(await agent.offered()).not.toContain("forecast");
  expect((await agent.call("forecast")).error.ran).toBe("no");
  const { output } = await agent.call("tool_search", { query: "forecast weather French" });
  expect(output).toEqual({ tools: ["translate"], evicted: [] });
});

test("a sub-agent finds only what it may call", async () => {
  const { conversation } = await startAgent(toolSearch(), tools);
  const child = agentOf(conversation.child({ tools: ["tool_search", "translate"] }));
  expect(await find(child, "weather French")).toEqual(["translate"]);
});

test("bad options are refused", () => {
  expect(() => toolSearch({ budget: 0 })).toThrow("budget must be a whole number from 1 to 1024");
  expect(() => toolSearch({ synonyms: ["a", "b"] })).toThrow("synonyms must be a list of lists of words");
});
