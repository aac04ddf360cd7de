import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { denial, FOR_CONVERSATION } from "../support/approvals.js";
import { all, startRules } from "./start-rules.js";

const ALL_EDITS = { ...FOR_CONVERSATION, allEdits: true };
const ASKS = { trust: "ask" };

describe.each([
  ["the client", ASKS],
  ["the server", { policy: ASKS }],
  ["both ends", { ...ASKS, policy: ASKS }],
])("when %s asks", (who, options) => {
  test("grants compose across the parts of a line, whatever harmless variables are set", async () => {
    const { fates, fate, person } = await startRules(options);
    person.answer = FOR_CONVERSATION;
    await fates(["npm test", "npm run lint && git add ."]);
    person.answer = false;
    const covered = [
      "npm run lint && npm test",
      "git add a",
      "CI=1 npm test",
      "export CI=true; env NO_COLOR=1 npm test",
    ];
    const strange = [
      "NODE_OPTIONS=-r./x npm test",
      "NODE_ENV=production npm test",
      "export A=1; npm test",
      "npm run lint && npm test > out.log",
    ];
    expect(await fates([...covered, ...strange])).toEqual({ ...all(covered, "ran"), ...all(strange, "asked") });
    expect(person.asked.at(-1).covers).toContain(who === "both ends" ? "writes out.log" : "(writes out.log)");
    expect(await fate("bash", { command: "npm test", env: { CI: "1" } })).toBe("ran");
  });

  test("one answer allows all edits inside the roots, and nothing else", async () => {
    const { fate, fates, person, listener, conversation } = await startRules({ ...options, files: { old: "x" } });
    person.answer = ALL_EDITS;
    expect(await fate("write", { path: "a", content: "1\n" })).toBe("asked");
    expect(person.asked[0].offersAllEdits).toBe(true);
    person.answer = false;
    expect([
      await fate("edit", { path: "a", old_string: "1", new_string: "2" }),
      await fate("patch", { patch: "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-2\n+3\n" }),
      await fate("move", { from: "a", to: "b" }),
      await fate("bash", { command: "mkdir c && echo x >> c/d" }),
    ]).toEqual(["ran", "ran", "ran", "ran"]);
    expect([await fate("write", { path: ".npmrc", content: "" }), await fate("delete", { path: "b" })]).toEqual([
      "asked",
      "asked",
    ]);
    const asked = ["npm test > log", "echo > old", "echo > ../outside", "touch .hidden"];
    expect(await fates(asked)).toEqual(all(asked, "asked"));
    expect(person.asked.slice(1).filter((request) => request.offersAllEdits)).toEqual([]);
    const grants = who === "the client" ? listener.grants() : await conversation.grants();
    expect(grants).toMatchObject([{ covers: expect.stringContaining("all edits") }]);
  });
});

test("allEdits grants nothing more where it was not offered, and is malformed without its scope", async () => {
  const { call, person, listener } = await startRules(ASKS);
  person.answer = ALL_EDITS;
  await call("bash", { command: "npm test" });
  expect(listener.grants()).toMatchObject([{ covers: expect.stringContaining("runs npm test") }]);
  person.answer = { decision: "allow", allEdits: true };
  expect(await call("write", { path: "a", content: "" })).toMatchObject(denial("approver_failed"));
});

test("a grant for all edits does not answer an ask rule", async () => {
  const { fate, person } = await startRules({
    ...ASKS,
    rules: { ask: [{ tool: "write", paths: { path: "prod/**" } }] },
  });
  person.answer = ALL_EDITS;
  const write = (path: string) => fate("write", { path, content: "" });
  const fates = [await write("a"), await write("b"), await write("prod/a"), await write("prod/b")];
  expect(fates).toEqual(["asked", "ran", "asked", "asked"]);
});

test("a redirect may replace the conversation's own output, until something else changes it", async () => {
  const { fate, root, client, server, tools } = await startRules({ trust: "auto", files: { notes: "kept" } });
  const run = (command: string) => fate("bash", { command });
  expect([await run("npm test > log"), await run("npm test > log"), await run("npm test | tee log")]).toEqual([
    "ran",
    "ran",
    "ran",
  ]);

  await client.listen("c2", { tools, trust: "auto" });
  const other = await server
    .conversation("c2")
    .dispatch({ id: "1", name: "bash", args: { command: "npm test > log" } });
  expect(other).toMatchObject(denial("no_approver"));

  appendFileSync(join(root, "log"), "A person's note.");
  expect(await run("npm test > log")).toBe("asked");
  expect([await run("echo >> notes"), await run("echo > notes")]).toEqual(["ran", "asked"]);
});
