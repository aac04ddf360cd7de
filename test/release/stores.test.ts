import { copyFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "toolferry/client";
import { redisStore } from "toolferry/redis";
import { createToolServer, defineTool } from "toolferry/server";
import { sqliteStore } from "toolferry/sqlite";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { denial, person, probe } from "../support/approvals.js";
import { answering } from "../support/held-tool.js";
import { RawClient } from "../support/raw-client.js";
import { redisServer, startRedis } from "../support/redis.js";
import { restoreRedis } from "./redis-dump.js";
import { FIXTURES } from "./released.js";
import { DATA, IMAGE } from "./samples.js";
import { ODD_ID, SERVER_OPTIONS, TURNS } from "./stored.js";

/** How long after the kill each test takes place, whatever today's date: past the lease, inside the resume window. */
const AGE_MS = 60_000;

const fixture = (name: string) => JSON.parse(readFileSync(join(FIXTURES, name), "utf8"));
const brief = ({ text, error }: any) => (error ? `${error.code}, ran: ${error.ran}` : text);

const OPEN_COPY = {
  async sqlite() {
    const folder = mkdtempSync(join(tmpdir(), "toolferry-release-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    for (const name of ["sqlite.db", "sqlite.db-wal"]) copyFileSync(join(FIXTURES, name), join(folder, name));
    return sqliteStore({ path: join(folder, "sqlite.db") });
  },
  async redis() {
    const { url } = await startRedis();
    await restoreRedis(url, fixture("redis-dump.json"), AGE_MS);
    return redisStore({ url, timeoutMs: 20_000 });
  },
};

/** Today's server, on a copy of what the release left. */
async function startSuccessor(kind: string) {
  const { killedAt, tokens, laptop } = fixture(`${kind}-clients.json`);
  vi.useFakeTimers({ toFake: ["Date"], now: killedAt + AGE_MS, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const archive = defineTool({ name: "archive", run: () => "ran again" });
  const server = createToolServer({ ...SERVER_OPTIONS, store: await OPEN_COPY[kind](), tools: [archive] });
  onTestFinished(() => server.close());
  const { url } = await server.listen();
  const tokenOf = (subject: string) => server.issueToken({ subject, conversations: "*" });

  const dispatch = (id: string, calls = TURNS[id], turnId = "t1") =>
    server.conversation(id).dispatchBatch(calls, { turnId });
  async function listen(id: string, options: object) {
    const phone = await connect({ url, token: await tokenOf("phone") });
    onTestFinished(() => phone.close());
    await phone.listen(id, options);
  }
  async function resumeLaptop() {
    const hello = { token: await tokenOf("laptop"), features: ["resume", "approvals"], resume: laptop.resume };
    const raw = await RawClient.greet(url, hello);
    onTestFinished(() => raw.close());
    expect(raw.welcome.resume.resumed).toBe(true);
    const open = Object.values<any>(laptop.parked).map(({ conversationId, ticket }) => ({ conversationId, ticket }));
    raw.send({
      type: "Reconcile",
      listeners: open.map(({ conversationId }) => ({ conversationId })),
      open,
      messages: 0,
    });
    return raw;
  }
  return { server, url, tokens, parked: laptop.parked, dispatch, listen, resumeLaptop };
}

describe.each(["sqlite", "redis"])("what the release left in %s", (kind) => {
  const it = test.skipIf(kind === "redis" && !redisServer);

  it("gives the recorded outcomes, and only for the same arguments", async () => {
    const { dispatch } = await startSuccessor(kind);
    expect(await dispatch("main", TURNS.main.slice(0, 4))).toMatchObject([
      { ok: true, callId: "call_1", name: "guarded", output: "done", text: "done" },
      { ok: true, output: DATA },
      { ok: true, text: "The screen.", content: [{ type: "text", text: "The screen." }, IMAGE] },
      { ok: false, error: { code: "tool_error", message: "No such table.", category: "not_found", ran: "yes" } },
    ]);
    expect(await dispatch("grants")).toMatchObject([{ text: "done" }, { text: "done" }, denial("refused")]);
    expect((await dispatch("cancelled")).map(brief)).toEqual(["cancelled, ran: maybe"]);
    const changed = { ...TURNS.main[0], args: { n: 0 } };
    expect((await dispatch("main", [changed])).map(brief)).toEqual(["invalid_call, ran: no"]);
  });

  it("lists the unfinished turns, the listeners, their tools and the taint", async () => {
    const { server } = await startSuccessor(kind);
    const turn = (id: string, started: boolean) => ({ turnId: "t1", calls: [{ ...TURNS[id][0], started }] });
    const turns = await server.unfinishedTurns();
    expect(turns).toHaveLength(6);
    expect(Object.fromEntries(turns.map((each) => [each.conversationId, each]))).toMatchObject({
      main: { turnId: "t1", calls: TURNS.main.slice(4).map((call, i) => ({ ...call, started: i === 0 })) },
      preparing: turn("preparing", false),
      approving: turn("approving", false),
      delegated: { ...turn("delegated", true), childId: "helper" },
      serving: turn("serving", true),
      answered: turn("answered", true),
    });
    const main = server.conversation("main");
    expect(await main.listeners()).toMatchObject([{ subject: "phone" }, { name: "laptop", connected: false }]);
    expect(await main.tools()).toContainEqual(expect.objectContaining({ name: "payroll", sensitivity: "private" }));
    const taints = ["main", ODD_ID, "grants"].map((id) => server.conversation(id).taint());
    expect(await Promise.all(taints)).toEqual(["private", "internal", "public"]);
  });

  it("lets the laptop resume and finish the turn, under the grant, home and budgets that it had", async () => {
    const { server, parked, dispatch, listen, resumeLaptop } = await startSuccessor(kind);
    const laptop = await resumeLaptop();
    laptop.reply(parked.main, "migrated");
    expect((await laptop.next("Ack")).tickets).toEqual([parked.main.ticket]);
    laptop.send({ type: "Goodbye" });
    await laptop.closed;

    const guarded = probe("guarded");
    await listen("main", { tools: [guarded.tool, answering("migrate", "elsewhere")], approve: () => false });
    expect((await dispatch("main")).slice(4).map(brief)).toEqual(["migrated", "done"]);
    expect([guarded.runs, await server.unfinishedTurns({ conversationId: "main" })]).toEqual([[{ n: 6 }], []]);

    // The turn has made all six of its calls, and the conversation six of its eight.
    const more = (...names: string[]) => names.map((name, i) => ({ id: `more_${i}`, name }));
    expect((await dispatch("main", more("guarded"))).map(brief)).toEqual(["limit_reached, ran: no"]);
    const later = await dispatch("main", more("migrate", "guarded", "guarded"), "t2");
    expect(later.map(brief)).toEqual(["no_listener, ran: no", "done", "limit_reached, ran: no"]);
  });

  it.each(["preparing", "approving"])("takes up the call that was %s, and asks a person once", async (id) => {
    const { parked, dispatch, resumeLaptop } = await startSuccessor(kind);
    const laptop = await resumeLaptop();
    const outcomes = dispatch(id);
    let [forward, prompts] = [parked[id], 0];
    for (; forward.purpose; forward = await laptop.next("ToolCallForward")) {
      if (forward.purpose === "approve") prompts++;
      laptop.reply(forward, forward.purpose === "approve" ? { decision: "allow" } : { summary: "Deploy" });
    }
    laptop.reply(forward, "deployed");
    expect([(await outcomes).map(brief), forward.terms.approved, prompts]).toEqual([["deployed"], true, 1]);
  });

  it("joins a sub-agent's call, and cancels the call that had no turn", async () => {
    const { server, parked, resumeLaptop } = await startSuccessor(kind);
    const laptop = await resumeLaptop();
    expect((await laptop.next("ToolCallCancel")).ticket).toBe(parked.turnless.ticket);
    const helper = server.conversation("delegated").child({ id: "helper" });
    const outcomes = helper.dispatchBatch(TURNS.delegated, { turnId: "t1" });
    laptop.reply(parked.delegated, "migrated");
    expect((await outcomes).map(brief)).toEqual(["migrated"]);
  });

  it("gives a stored reply, and does not run a server tool again", async () => {
    const { dispatch } = await startSuccessor(kind);
    expect(await dispatch("answered")).toMatchObject([{ ok: true, output: DATA.text }]);
    expect((await dispatch("serving")).map(brief)).toEqual(["unavailable, ran: maybe"]);
  });

  it("keeps a revoked grant revoked, and a later grant standing", async () => {
    const { dispatch, listen } = await startSuccessor(kind);
    const someone = person(false, false);
    await listen("grants", { tools: [probe("guarded").tool, probe("deploy").tool], approve: someone.approve });
    const outcomes = await dispatch("grants", [TURNS.grants[1], TURNS.grants[0]], "t2");
    expect(outcomes.map(brief)).toEqual(["done", "denied, ran: no"]);
    expect(someone.asked).toMatchObject([{ name: "guarded" }]);
  });

  it("takes the release's tokens, except those that it revoked", async () => {
    const { url, tokens } = await startSuccessor(kind);
    await (await connect({ url, token: tokens.valid })).close();
    for (const token of [tokens.revoked, tokens.thief])
      await expect(connect({ url, token })).rejects.toMatchObject({ code: "revoked" });
  });
});
