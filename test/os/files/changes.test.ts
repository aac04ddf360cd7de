import { existsSync, rmSync, writeFileSync } from "node:fs";
import { createWorkspace, osTools } from "toolferry/os";
import { describe, expect, test } from "vitest";
import { openState, reopen } from "../../state/states.js";
import { person } from "../../support/approvals.js";
import { startPair } from "../../support/pair.js";
import { folderWith, snapshot, startWorkspace } from "./workspace.js";

const PATCH = "*** Update File: a\n-one\n+1\n*** Add File: new/c\n+3\n*** Add File: new/d\n+4\n";
const change = (path: string, oldText: string | null, newText: string | null) => ({ path, oldText, newText });
const turn = { turnId: "t" };

describe("an approval's changes", () => {
  test("hold the whole texts of every file, for each tool", async () => {
    const { asked, read } = await startWorkspace({ a: "zero\r\none\r\n", "dir/b": Buffer.from("café", "latin1") });
    await read("a");
    const shown = async (name: string, args: object) => (await asked(name, args, () => false)).request.changes;
    const edited = change("a", "zero\r\none\r\n", "zero\r\n1\r\n");
    expect(await shown("edit", { path: "a", old_string: "one", new_string: "1" })).toEqual([edited]);
    expect(await shown("write", { path: "c", content: "" })).toEqual([change("c", null, "")]);
    expect(await shown("delete", { path: "dir", recursive: true })).toEqual([change("dir/b", "café", null)]);
    expect(await shown("move", { from: "dir", to: "x" })).toEqual([
      change("x/b", null, "café"),
      change("dir/b", "café", null),
    ]);
    expect(await shown("patch", { patch: PATCH })).toEqual([
      edited,
      change("new/c", null, "3\n"),
      change("new/d", null, "4\n"),
    ]);
  });

  test("are left out whole where they would be too large, or could not show a file", async () => {
    const { asked } = await startWorkspace({ "dir/text": "a", "dir/binary": "\0" });
    const requestFor = async (name: string, args: object) => (await asked(name, args, () => false)).request;
    expect((await requestFor("write", { path: "f", content: "x".repeat(999_999) })).changes).toHaveLength(1);
    expect(await requestFor("write", { path: "f", content: "x".repeat(1_000_000) })).not.toHaveProperty("changes");
    expect(await requestFor("delete", { path: "dir", recursive: true })).not.toHaveProperty("changes");
  });

  test.each([
    ["the server's policy", { policy: { trust: "ask" } }, { trust: "full" }],
    ["the executor's own rules", {}, { acceptRemoteApprovals: true }],
  ])(
    "reach another device that is asked for %s, unless the connection's limit is too low",
    async (_, server, listen) => {
      const root = folderWith({ a: "one\n", big: `${"x\n".repeat(30_000)}one\n` });
      const limits = { maxValueBytes: 100_000 };
      const { call, client } = await startPair({ tools: osTools({ root }), server: { ...server, limits }, listen });
      const phone = person(true, true);
      await client.listen("c1", { approve: phone.approve });
      for (const name of ["a", "big"]) {
        expect((await call("patch", { patch: `*** Update File: ${name}\n-one\n+1` })).error).toBeUndefined();
      }
      expect(phone.asked.map(({ changes }) => changes)).toEqual([[change("a", "one\n", "1\n")], undefined]);
    },
  );
});

describe("a workspace", () => {
  test("lists what the last turn, or a given one, changed in all", async () => {
    const { patch, move, call, changes, undo, at } = await startWorkspace({ a: "one\n", image: "\0" });
    expect(changes()).toEqual([]);
    await patch(PATCH, turn);
    await move("new/c", "c", turn);
    await call("delete", { path: "image" });
    writeFileSync(at("a"), "changed since");
    const first = [change("a", "one\n", "1\n"), change("c", null, "3\n"), change("new/d", null, "4\n")];
    expect(changes({ conversationId: "c1", turnId: "t" })).toEqual(first);
    expect(changes({ conversationId: "c1" })).toEqual([{ ...change("image", "", null), binary: true }]);
    expect([changes({ conversationId: "c2" }), changes({ turnId: "other" })]).toEqual([[], []]);
    await undo();
    expect(changes()).toEqual(first);
    expect(() => changes({ turn: "t" } as never)).toThrow("turnId");
  });

  test("raises an event for each file that a tool or an undo changes", async () => {
    const { move, undo, on, write } = await startWorkspace({ a: "one" });
    const events: unknown[] = [];
    const off = on("change", (event) => events.push(event));
    await move("a", "dir/b", turn);
    await undo();
    off();
    await write("unheard", "");
    const [tool, undone] = ["tool", "undo"].map((by) => ({ by, conversationId: "c1", turnId: "t" }));
    expect(events).toEqual([
      { ...change("dir/b", null, "one"), ...tool },
      { ...change("a", "one", null), ...tool },
      { ...change("a", null, "one"), ...undone },
      { ...change("dir/b", "one", null), ...undone },
    ]);
  });

  test("lists and undoes a patch and a move after a restart", async () => {
    const state = openState();
    const { root, patch, move, changes } = await startWorkspace(
      { a: "one\n", "dir/b": Buffer.from("\ufefftwo", "utf16le") },
      { state },
    );
    const before = snapshot(root);
    await patch(PATCH, turn);
    await move("dir", "new/dir", turn);
    const listed = changes();
    expect(listed).toContainEqual(change("new/dir/b", null, "two"));
    const next = createWorkspace({ root, state: reopen(state) });
    expect(next.changes()).toEqual(listed);
    expect(await next.undo()).toMatchObject({ ok: true });
    expect(snapshot(root)).toEqual(before);
  });
});

describe("an undo that is stuck", () => {
  async function stuck() {
    const workspace = await startWorkspace({ a: "one\n" });
    await workspace.write("earlier", "x");
    await workspace.patch(PATCH);
    await workspace.call("bash", { command: "sed -i s/3/three/ new/c" });
    expect(await workspace.undo()).toMatchObject({ reason: "conflict", paths: ["new/c"] });
    return workspace;
  }

  test("can skip the turn", async () => {
    const { undo, text } = await stuck();
    const skipped = { reason: "conflict", paths: ["a", "new", "new/c", "new/d"] };
    expect(await undo({ ifStuck: "skip" })).toMatchObject({ ok: true, paths: [], skipped });
    expect(text("a")).toBe("1\n");
    expect(await undo({ ifStuck: "skip" })).toEqual({ ok: true, conversationId: "c1", paths: ["earlier"] });
  });

  test("can take back the files that are free of conflict", async () => {
    const { undo, text } = await stuck();
    const skipped = { reason: "conflict", paths: ["new", "new/c"] };
    expect(await undo({ ifStuck: "partial" })).toMatchObject({ ok: true, paths: ["a", "new/d"], skipped });
    expect([text("a"), text("new/c")]).toEqual(["one\n", "three\n"]);
    expect(await undo()).toMatchObject({ ok: true, paths: ["earlier"] });
  });

  test("keeps a moved file whose old place is taken, or gone", async () => {
    const { move, undo, at, text } = await startWorkspace({ a: "one", "dir/b": "two", c: "three" });
    for (const [from, to] of [
      ["a", "x"],
      ["x", "new/y"],
      ["dir/b", "b"],
      ["c", "d"],
    ] as const)
      await move(from, to, turn);
    writeFileSync(at("a"), "theirs");
    rmSync(at("dir"), { recursive: true });
    expect(await undo({ ifStuck: "partial" })).toMatchObject({ paths: ["c", "d"] });
    expect([...["a", "new/y", "b", "c"].map(text), existsSync(at("d"))]).toEqual([
      "theirs",
      "one",
      "two",
      "three",
      false,
    ]);
  });

  test("can get past a turn that was too large to keep, or whose files cannot be restored", async () => {
    const deleteFile = () => Promise.reject(new Error("busy"));
    const { write, undo, changes } = await startWorkspace({}, { maxUndoBytes: 2000, fileSystem: { deleteFile } });
    await write("small", "x");
    await write("large", "x".repeat(3000));
    expect(changes).toThrow("too large to keep");
    expect(await undo({ ifStuck: "partial" })).toMatchObject({ ok: true, skipped: { reason: "too_large" } });
    expect(await undo({ ifStuck: "skip" })).toMatchObject({
      ok: true,
      skipped: { reason: "failed", paths: ["small"] },
    });
    await expect(undo({ ifStuck: "force" as never })).rejects.toThrow("ifStuck");
  });
});
