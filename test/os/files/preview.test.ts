import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { applyPatch } from "diff";
import { expect, test } from "vitest";
import { failure, folderWith, startWithFile, startWorkspace } from "./workspace.js";

const numbered = (count: number) => Array.from({ length: count }, (_, index) => `line ${index + 1};\n`).join("");

test("gives a summary and a unified diff, and changes nothing unless it is allowed", async () => {
  const contents = numbered(200_000).replaceAll("\n", "\r\n");
  const { preview, edit, text } = await startWithFile(contents);
  expect((await preview("f", "line 150000;", "one\ntwo")).request).toMatchObject({
    summary: "Edit f: 1 replacement at line 150000",
    preview:
      "--- f\n+++ f\n@@ -149997,7 +149997,8 @@\n line 149997;\n line 149998;\n line 149999;\n" +
      "-line 150000;\n+one\n+two\n line 150001;\n line 150002;\n line 150003;\n",
  });
  expect(text("f") === contents).toBe(true);
  expect((await edit("f", "line 150000;", "one\ntwo")).ok).toBe(true);
});

test.each([
  ["a\nb", "b", "b\n"],
  ["a\nb\n", "b\n", "c"],
  ["\n\na\n", "a", "\n"],
  ["a\n", "a\n", ""],
  ["", "", "a\n"],
  [numbered(40), "0;", "0;\nmore"],
])("the diff is the change that is made (%#)", async (contents, before, after) => {
  const { preview, edit, text } = await startWithFile(contents);
  const { request } = await preview("f", before, after, { replace_all: true });
  await edit("f", before, after, { replace_all: true });
  expect(text("f")).not.toBe(contents);
  expect(applyPatch(contents, request.preview)).toBe(text("f"));
});

test("where the diff would be huge, the replacement is shown once, and any cut is marked", async () => {
  const { preview } = await startWithFile(numbered(90_000));
  expect((await preview("f", "line", "row", { replace_all: true })).request.preview).toMatch(
    /^@@ Too large for a diff. f: 90000 replacements at .* @@\n-line\n\+row\n$/,
  );
  const { request } = await preview("f", "line 7;", "\n".repeat(300_000));
  expect(request.preview.length).toBeLessThan(64_000);
  expect(request.preview).toMatch(/@@ \d+ more characters are not shown @@\n$/);
});

test("an edit that is bound to fail has no preview", async () => {
  const { preview } = await startWithFile("a");
  expect(await preview("f", "b", "c")).toMatchObject(failure("no_match", "does not contain"));
  expect(await preview("none", "b", "c")).toMatchObject(failure("not_found", "does not exist"));
});

test("dotfiles call for caution under either name, but a dot folder above the root does not", async () => {
  const names = ["plain", ".env", ".git/config", "sub/.ssh/config"];
  const outer = folderWith({ ...Object.fromEntries(names.map((name) => [`.work/${name}`, "a"])), ".ssh/config": "a" });
  const options = { root: join(outer, ".work"), extraRoots: [join(outer, ".ssh")] };
  const { read, preview, at } = await startWorkspace({}, options);
  symlinkSync(".env", at("innocent"));
  symlinkSync("plain", at(".profile"));
  const cautions = {
    plain: undefined,
    "./sub/../plain": undefined,
    [at("plain")]: undefined,
    ".env": ".env",
    ".git/config": ".git",
    "sub/.ssh/config": ".ssh",
    innocent: ".env",
    ".profile": ".profile",
    "../.ssh/config": ".ssh",
  };
  for (const [path, name] of Object.entries(cautions)) {
    await read(path);
    expect((await preview(path, "a", "b")).request.reason, path).toEqual(name && expect.stringContaining(name));
  }
  expect((await preview("innocent", "a", "b")).request.summary).toMatch(/^Edit .env \(through innocent\)/);
});

test("a file's name cannot break the summary's line or hide in it", async () => {
  const name = "a\n\x1b[2K\u202eb";
  const { read, preview } = await startWorkspace({ [name]: "a" });
  await read(name);
  expect((await preview(name, "a", "b")).request.summary).toBe(
    'Edit "a\\n\\u001b[2K\\u{202e}b": 1 replacement at line 1',
  );
});
