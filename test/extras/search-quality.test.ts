import { readFileSync } from "node:fs";
import { toolSearch } from "toolferry/extras";
import { expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { startAgent } from "./agent.js";

// The tools and the queries are model-written and model-labelled.
const rows = (file: string) =>
  readFileSync(new URL(file, import.meta.url), "utf8")
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(" | "));

const tools = rows("catalog.txt").map(([name, description, parameters]) => {
  const properties = parameters
    .split("; ")
    .map((parameter) => [parameter.split(": ")[0], { description: parameter.split(": ")[1] }]);
  const input = { type: "object", properties: Object.fromEntries(properties) };
  return answering(name, "", { description, input, deferred: true });
});

test.for([
  { file: "queries.txt", count: 50, least: 0.9 },
  { file: "further-queries.txt", count: 25, least: 0.8 },
])("the right one of 200 tools is in the top 5 for $file", async ({ file, count, least }, { annotate }) => {
  const { call } = await startAgent(toolSearch(), tools);
  const queries = rows(file);
  const missed = [];
  for (const [right, query] of queries) {
    const found = (await call("tool_search", { query })).output.tools;
    expect(found.length).toBeLessThanOrEqual(5);
    if (!found.includes(right)) missed.push(query);
  }
  await annotate(`${count - missed.length} of ${count}`);
  expect([tools.length, queries.length]).toEqual([200, count]);
  expect((count - missed.length) / count, `missed: ${missed.join("; ")}`).toBeGreaterThanOrEqual(least);
});
