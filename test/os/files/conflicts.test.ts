import { readdirSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { diskFileSystem } from "toolferry/os";
import { expect, test } from "vitest";
import { failure, startWithFile, startWorkspace } from "./workspace.js";

const EDIT = { id: "1", name: "edit", args: { path: "f", old_string: "one", new_string: "1" } };

test("an edit needs an earlier read, but the conversation's own edits need no other", async () => {
  const { read, edit, text } = await startWorkspace({ f: "one\ntwo" });
  await read("f", { offset: 9 });
  expect(await edit("f", "one", "1")).toMatchObject(failure("not_read", "Read it first"));
  await read("./f", { limit: 1 });
  await edit("f", "one", "1");
  await edit("f", "two", "2");
  expect(text("f")).toBe("1\n2");
});

test("a read counts only for its conversation, and only until its listener closes", async () => {
  const { server, client, listener, conversation, tools } = await startWithFile("one");
  await client.listen("other", { tools });
  expect(await server.conversation("other").dispatch(EDIT)).toMatchObject(failure("not_read", "Read it first"));
  await listener.close();
  await client.listen(conversation.id, { tools });
  expect(await conversation.dispatch(EDIT)).toMatchObject(failure("not_read", "Read it first"));
});

test("a change is told by the contents, not by size or time", async () => {
  const { read, edit, at, text } = await startWorkspace({ f: "one two" });
  utimesSync(at("f"), 1000, 1000);
  await read("f");
  writeFileSync(at("f"), "one TWO");
  utimesSync(at("f"), 1000, 1000);
  expect(await edit("f", "one", "1")).toMatchObject(failure("conflict", "since you last read it"));
  await read("f");
  utimesSync(at("f"), 2000, 2000);
  await edit("f", "one", "1");
  expect(text("f")).toBe("1 TWO");
});

test.each([
  ["edit", { old_string: "one", new_string: "1" }],
  ["write", { content: "1" }],
  ["delete", {}],
])("the person's edit between the diff and the approval survives: %s", async (name, args) => {
  const { read, asked, at, text } = await startWithFile("one");
  for (const modelReadsIt of [false, true]) {
    await read("f");
    const mine = `one, and mine (${modelReadsIt})`;
    const outcome = await asked(name, { path: "f", ...args }, async () => {
      writeFileSync(at("f"), mine);
      if (modelReadsIt) await read("f");
      return true;
    });
    expect(outcome).toMatchObject({
      request: { preview: expect.stringContaining("-one") },
      error: { category: "conflict" },
    });
    expect(text("f")).toBe(mine);
  }
});

test("a file that the person adds before approving is neither overwritten nor deleted", async () => {
  const { asked, at, text } = await startWorkspace({ "d/old": "" });
  const adding = (name: string) => () => writeFileSync(at(name), "mine") ?? true;
  expect((await asked("write", { path: "new", content: "1" }, adding("new"))).ok).toBe(false);
  expect((await asked("delete", { path: "d", recursive: true }, adding("d/new"))).error.category).toBe("conflict");
  expect([text("new"), text("d/new"), text("d/old")]).toEqual(["mine", "mine", ""]);
});

test("an approval does not carry over to where a symlink is pointed afterwards", async () => {
  const { read, asked, at, text } = await startWorkspace({ f: "one", ".env": "one" });
  symlinkSync("f", at("link"));
  await Promise.all([read("f"), read(".env")]);
  const outcome = await asked("edit", { ...EDIT.args, path: "link" }, () => {
    rmSync(at("link"));
    symlinkSync(".env", at("link"));
    return true;
  });
  expect(outcome).toMatchObject(failure("conflict", "Nothing was changed"));
  expect(text(".env")).toBe("one");
});

test("a save by the person during the write survives", async () => {
  const writeFile = (path, bytes, previous) => {
    writeFileSync(path, "mine");
    return diskFileSystem.writeFile(path, bytes, previous);
  };
  const { edit, write, text, root } = await startWithFile("one", { fileSystem: { writeFile } });
  expect(await edit("f", "one", "1")).toMatchObject(failure("conflict", "Nothing was written"));
  expect([text("f"), readdirSync(root)]).toEqual(["mine", ["f"]]);
  expect(await write("g", "1")).toMatchObject(failure("conflict", "Nothing was written"));
  expect([text("g"), readdirSync(root)]).toEqual(["mine", ["f", "g"]]);
});

test("edits made at once under different names all land", async () => {
  const numbers = Array.from({ length: 24 }, (_, index) => index);
  const { edit, at, text } = await startWithFile(numbers.map((n) => `<${n}>`).join("\n"));
  symlinkSync("f", at("link"));
  symlinkSync(".", at("here"));
  const names = ["f", "link", "here/f", at("f")];
  await Promise.all(numbers.map((n) => edit(names[n % 4], `<${n}>`, `[${n}]`)));
  expect(text("f")).toBe(numbers.map((n) => `[${n}]`).join("\n"));
});

test("an edit that is cancelled before its write changes nothing", async () => {
  const cancel = new AbortController();
  const checkWritable = async () => {
    cancel.abort();
    // Frames arrive in order, so once this is answered the client has heard of the cancellation.
    await workspace.read("none");
  };
  const workspace = await startWithFile("one", { fileSystem: { checkWritable } });
  const outcome = await workspace.conversation.dispatch(EDIT, { signal: cancel.signal });
  expect(outcome).toMatchObject({ error: { code: "cancelled" } });
  // The read waits for the edit's lock.
  expect((await workspace.read("f")).output).toMatch(/^1\tone\n/);
});
