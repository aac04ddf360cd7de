import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { osTools } from "toolferry/os";
import { expect, test } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { startPair } from "../support/pair.js";
import { notRun, person } from "./start-trust.js";

async function start(trust?: string, files = { "a.txt": "one\n" }) {
  const root = folderWith(files);
  const { approve, ...asked } = person();
  const pair = await startPair({ tools: osTools({ root }), listen: { trust, approve } });
  for (const path of Object.keys(files)) await pair.call("read", { path });
  const edit = (path = "a.txt", old_string = "one") => pair.call("edit", { path, old_string, new_string: "two" });
  return { ...pair, ...asked, root, edit, text: (path = "a.txt") => readFileSync(join(root, path), "utf8") };
}

test("by default an edit asks, with a one-line summary and a unified diff", async () => {
  const { edit, next, text } = await start();
  const outcome = edit();
  const { request, answer } = await next();
  expect(request.summary).toBe("Edit a.txt: 1 replacement at line 1");
  expect(request.preview).toContain("@@ -1,1 +1,1 @@\n-one\n+two\n");
  expect(text()).toBe("one\n");
  answer(true);
  expect(await outcome).toMatchObject({ ok: true });
  expect(text()).toBe("two\n");
});

test.each([true, { decision: "allow", args: { path: "a.txt", old_string: "one", new_string: "three" } }])(
  "the person's own change between the diff and the answer %j is a conflict, and survives",
  async (answer) => {
    const { edit, next, root, text } = await start();
    const outcome = edit();
    const prompt = await next();
    writeFileSync(join(root, "a.txt"), "one\nmine\n");
    prompt.answer(answer);
    expect(await outcome).toMatchObject({ ok: false, error: { category: "conflict" } });
    expect(text()).toBe("one\nmine\n");
  },
);

test("nobody is asked about a call that is bound to fail", async () => {
  const { edit, call, shown } = await start();
  const outcomes = [edit("a.txt", "absent"), edit("missing.txt"), edit("../outside"), call("bash", { command: "\0" })];
  expect((await Promise.all(outcomes)).map(({ error }) => error.category ?? error.code)).toEqual([
    "no_match",
    "not_found",
    "denied",
    "invalid_arguments",
  ]);
  expect(shown).toEqual([]);
});

test.each([".env", ".git/config", ".ssh/config"])("changing %s asks in auto, and not in full", async (path) => {
  const { edit, next, listener, text } = await start("auto", { "a.txt": "one\n", [path]: "one\n" });
  expect(await edit()).toMatchObject({ ok: true });
  const outcome = edit(path);
  const { request, answer } = await next();
  expect(request.reason).toContain("dotfiles");
  answer(false);
  expect(await outcome).toMatchObject(notRun("denied", "refused"));
  listener.setTrust("plan");
  expect(await edit(path)).toMatchObject(notRun("denied", "trust_mode"));
  listener.setTrust("full");
  await edit(path);
  expect(text(path)).toBe("two\n");
});

test("a command that names a path outside the roots asks in auto, and not in full", async () => {
  const { call, next, listener } = await start("auto");
  const outside = join(folderWith(), "made");
  const outcome = call("bash", { command: `touch ${outside}` });
  (await next()).answer(false);
  expect(await outcome).toMatchObject(notRun("denied", "refused"));
  expect(existsSync(outside)).toBe(false);
  listener.setTrust("full");
  await call("bash", { command: `touch ${outside}` });
  expect(existsSync(outside)).toBe(true);
});

test("a person cannot edit a path out of the roots", async () => {
  const { edit, next } = await start();
  const path = join(folderWith({ f: "one\n" }), "f");
  const outcome = edit();
  (await next()).answer({ decision: "allow", args: { path, old_string: "one", new_string: "two" } });
  expect(await outcome).toMatchObject(notRun("denied"));
  expect(readFileSync(path, "utf8")).toBe("one\n");
});
