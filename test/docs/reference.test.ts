import { readFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "toolferry/client";
import { defaultLimits } from "toolferry/protocol";
import { type Conversation, createToolServer } from "toolferry/server";
import { expect, onTestFinished, test } from "vitest";
import { toolFields } from "../../protocol/tool-schema.js";
import { namesIn, readDoc, rowsUnder } from "../protocol/page.js";
import { ROOT } from "../support/run-example.js";

/** The names in the first column of the first table under a heading of a reference page. */
function listed(page: string, heading: string): string[] {
  const [upToTableEnd] = new RegExp(`^#+ ${heading}\n.*?\\|\n\n`, "ms").exec(readDoc(`reference/${page}`));
  return rowsUnder(heading, upToTableEnd).flatMap(([cell]) => namesIn(cell));
}

/** The options that a function takes, as it lists them when it refuses an unknown one. */
async function optionsOf(take: (options: object) => unknown): Promise<string[]> {
  const refusal = await (async () => take({ "?": true }))().catch((error) => error.message);
  return /Its options are (.*)\.$/.exec(refusal)[1].split(", ").sort();
}

async function connected() {
  const server = createToolServer();
  onTestFinished(() => server.close());
  const client = await connect({ url: (await server.listen()).url, reconnect: false });
  onTestFinished(() => client.close());
  return { client, conversation: server.conversation("c1") };
}

const CALL = { id: "1", name: "read" };

test.each<[string, string, (options: any, parts: { client: any; conversation: Conversation }) => unknown]>([
  ["createToolServer", "server", (options) => createToolServer(options)],
  ["dispatch", "server", (options, { conversation }) => conversation.dispatch(CALL, options)],
  ["connect", "client", (options) => connect(options)],
  ["listen", "client", (options, { client }) => client.listen("c1", options)],
])("the reference has exactly the options of %s", async (name, page, take) => {
  const parts = await connected();
  expect(listed(page, name).sort()).toEqual(await optionsOf((options) => take(options, parts)));
});

test("every trait that a tool can declare is listed", () => {
  expect(["name", "description", "inputSchema", "effect", ...listed("client", "Traits")]).toEqual(
    Object.keys(toolFields),
  );
});

test("every error code of an outcome is listed", () => {
  const source = readFileSync(join(ROOT, "protocol/outcome.ts"), "utf8");
  const codes = /type ErrorCode =(.*?);/s.exec(source)?.[1].match(/\w+/g);
  expect(new Set(listed("errors", "Error codes"))).toEqual(new Set(codes));
});

test("the defaults that the server's page gives for limits are right", () => {
  const units: any = { s: 1000, MiB: 2 ** 20 };
  const stated = [...readDoc("reference/server").matchAll(/(\w+)`\s\(([\d,]+) ?(\w*)\)/g)]
    .filter(([, name]) => name in defaultLimits)
    .map(([, name, number, unit]) => [name, Number(number.replaceAll(",", "")) * (units[unit] ?? 1)]);
  expect(stated).toHaveLength(3);
  expect(defaultLimits).toMatchObject(Object.fromEntries(stated));
});
