import { copyFileSync } from "node:fs";
import { connect } from "toolferry/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { freshPath } from "../store/stores.js";
import { person, probe } from "../support/approvals.js";
import { answering } from "../support/held-tool.js";
import { RawClient } from "../support/raw-client.js";
import { startApp } from "./app.js";
import laptop from "./format-1/laptop.json" with { type: "json" };
import { CALLS, DATA, IMAGE, OPTIONS } from "./format-1/turn.js";
import { brief, callsOf } from "./site.js";

/** A server on a copy of the fixture, a minute after the kill. */
async function openCopy() {
  vi.useFakeTimers({ toFake: ["Date"], now: laptop.killedAt + 60_000 });
  onTestFinished(() => void vi.useRealTimers());
  const path = freshPath();
  for (const end of ["", "-wal"]) copyFileSync(new URL(`format-1/store.db${end}`, import.meta.url), path + end);
  const app = await startApp({ store: { path }, options: OPTIONS });
  onTestFinished(() => app.server("close"));
  const url = `ws://127.0.0.1:${app.port()}`;
  const tokenOf = (subject) => app.server("issueToken", { subject, conversations: ["c1"] });
  return { app, url, tokenOf };
}

test("its outcomes, unfinished turn, listeners and taint are read", async () => {
  const { app } = await openCopy();
  expect(await app.dispatch("c1", CALLS.slice(0, 4))).toMatchObject([
    { ok: true, callId: "call_1", name: "guarded", output: "done", text: "done" },
    { ok: true, output: DATA },
    { ok: true, text: "The screen.", content: [{ type: "text", text: "The screen." }, IMAGE] },
    { ok: false, error: { code: "tool_error", message: "No such table.", category: "not_found", ran: "yes" } },
  ]);
  expect((await app.dispatch("c1", [{ ...CALLS[0], args: { n: 0 } }])).map(brief)).toEqual(["invalid_call, ran: no"]);
  const calls = CALLS.slice(4).map((call, i) => ({ ...call, started: i === 0 }));
  expect(await app.server("unfinishedTurns")).toMatchObject([{ conversationId: "c1", turnId: "t1", calls }]);
  expect(await app.conversation("c1", "listeners")).toMatchObject([{ subject: "phone" }, { name: "laptop" }]);
  expect((await app.conversation("c1", "tools")).map(({ name }) => name)).toContain("migrate");
  expect(await app.conversation("c1", "taint")).toBe("private");
});

test("its laptop resumes and settles the open call, and its grant, home and budget hold", async () => {
  const { app, url, tokenOf } = await openCopy();
  const { clientId, secret, ticket } = laptop;
  const hello = { token: await tokenOf("laptop"), features: ["resume"], resume: { clientId, secret } };
  const raw = await RawClient.greet(url, hello);
  onTestFinished(() => raw.close());
  expect(raw.welcome.resume.resumed).toBe(true);
  const address = { conversationId: "c1" };
  raw.send({ type: "Reconcile", listeners: [address], open: [{ ...address, ticket }], messages: 0 });
  raw.reply({ ...address, callId: "call_5", ticket }, "migrated");
  expect((await raw.next("Ack")).tickets).toEqual([ticket]);
  raw.send({ type: "Goodbye" });
  await raw.closed;

  const [guarded, nobody] = [probe("guarded"), person(false)];
  const phone = await connect({ url, token: await tokenOf("phone") });
  onTestFinished(() => phone.close());
  await phone.listen("c1", { tools: [guarded.tool, answering("migrate", "elsewhere")], approve: nobody.approve });
  expect((await app.dispatch("c1", CALLS)).slice(4).map(brief)).toEqual(["migrated", "done"]);
  expect([guarded.runs, await app.server("unfinishedTurns")]).toEqual([[{ n: 6 }], []]);

  // Six of its eight calls are spent.
  const later = await app.dispatch("c1", callsOf("migrate", "guarded", "guarded"), { turnId: "t2" });
  expect(later.map(brief)).toEqual(["no_listener, ran: no", "done", "limit_reached, ran: no"]);
});

test("its revocation holds", async () => {
  const { url, tokenOf } = await openCopy();
  vi.setSystemTime(laptop.killedAt - 600_000);
  const token = await tokenOf("thief");
  vi.setSystemTime(laptop.killedAt + 60_000);
  await expect(connect({ url, token })).rejects.toMatchObject({ code: "revoked" });
});
