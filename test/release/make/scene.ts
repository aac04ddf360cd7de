// Plays the scene of ../stored.ts on the release, prints what its clients know, and kills its own process.
import { ok } from "node:assert";
import { writeSync } from "node:fs";
import { until } from "../../support/pair.js";
import { RawClient, rawTool } from "../../support/raw-client.js";
import { released } from "../released.js";
import { DATA, IMAGE } from "../samples.js";
import { ODD_ID, SERVER_OPTIONS, TURNS } from "../stored.js";

const { connect, content, defineTool, ToolError } = released.client;
const storeOptions = JSON.parse(process.argv[2]);
const archiving: unknown[] = [];

async function startServer() {
  const store = storeOptions.url ? released.redis.redisStore(storeOptions) : released.sqlite.sqliteStore(storeOptions);
  const archive = released.server.defineTool({ name: "archive", run: () => new Promise((end) => archiving.push(end)) });
  const server = released.server.createToolServer({ ...SERVER_OPTIONS, store, tools: [archive] });
  const { url } = await server.listen();
  const tokenOf = (subject: string) => server.issueToken({ subject, conversations: "*" });
  const dispatch = (id: string, calls = TURNS[id]) => server.conversation(id).dispatchBatch(calls, { turnId: "t1" });
  // Frame by frame, since the tests must know the resume secret and the tickets.
  const greet = async (subject: string, hello?: object) =>
    RawClient.greet(url, { token: await tokenOf(subject), features: ["resume", "approvals"], ...hello });
  return { server, url, tokenOf, dispatch, greet };
}

const resumeOf = ({ welcome }: RawClient) => ({ clientId: welcome.clientId, secret: welcome.resume.secret });

/** A server closes with two calls running on the desktop. Returns what the desktop needs to resume. */
async function closeFirstServer() {
  const { server, dispatch, greet } = await startServer();
  const desktop = await greet("desktop");
  const forwards = [];
  for (const id of ["answered", "cancelled"]) {
    await desktop.listen(id, [rawTool("migrate")]);
    void dispatch(id);
    forwards.push(await desktop.next("ToolCallForward"));
  }
  await server.close();
  return { resume: resumeOf(desktop), forwards };
}

const { resume, forwards } = await closeFirstServer();
const { server, url, tokenOf, dispatch, greet } = await startServer();

const desktop = await greet("desktop", { resume });
const listeners = forwards.map(({ conversationId }) => ({ conversationId }));
const open = forwards.map(({ conversationId, ticket }) => ({ conversationId, ticket }));
desktop.send({ type: "Reconcile", listeners, open, messages: 0 });
desktop.reply(forwards[0], DATA.text);
await desktop.next("Ack");
await server.conversation("cancelled").cancel();

const tokens = { valid: await tokenOf("guest"), revoked: await tokenOf("guest"), thief: await tokenOf("thief") };
await server.revoke({ token: tokens.revoked });
await server.revoke({ subject: "thief" });

const tool = (name: string, run: () => unknown, traits?: object) =>
  defineTool({ name, input: { type: "object" }, run, ...traits });
const phoneTools = [
  ...["guarded", "deploy", "publish"].map((name) => tool(name, () => "done")),
  tool("payroll", () => DATA, { sensitivity: "private" }),
  tool("notes", () => "notes", { sensitivity: "internal" }),
  tool("screenshot", () => content("The screen.", IMAGE)),
  tool("broken", () => Promise.reject(new ToolError("No such table.", { category: "not_found" }))),
];
const approve = ({ name }) => name !== "publish" && { decision: "allow", scope: "conversation" };
const phone = await connect({ url, token: await tokenOf("phone") });
for (const id of ["main", "grants", ODD_ID]) await phone.listen(id, { tools: phoneTools, approve });

await dispatch(ODD_ID, [{ id: "call_1", name: "notes" }]);
await dispatch("grants", TURNS.grants.slice(0, 1));
await server.conversation("grants").revokeGrants();
await dispatch("grants", TURNS.grants.slice(1));

const laptop = await greet("laptop");
const parked = {};
async function park(id: string, start: () => unknown = () => dispatch(id)) {
  await laptop.listen(id, [rawTool("migrate"), rawTool("deploy")], { name: "laptop", approves: id !== "main" });
  void start();
  parked[id] = await laptop.next("ToolCallForward");
}
await park("main");
await park("preparing");
await park("approving");
laptop.reply(parked.approving, { summary: "Deploy" });
parked.approving = await laptop.next("ToolCallForward");
const helper = server.conversation("delegated").child({ id: "helper" });
await park("delegated", () => helper.dispatchBatch(TURNS.delegated, { turnId: "t1" }));
await park("turnless", () => server.conversation("turnless").dispatch({ id: "call_1", name: "migrate" }));

void dispatch("serving");
await until(() => ok(archiving.length > 0));
// The store works in order, so every earlier write is safe once this read is answered.
await server.unfinishedTurns();

writeSync(1, JSON.stringify({ killedAt: Date.now(), tokens, laptop: { resume: resumeOf(laptop), parked } }));
process.kill(process.pid, "SIGKILL");
