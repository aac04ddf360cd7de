import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { denial, probe } from "../support/approvals.js";
import { startPair } from "../support/pair.js";
import { all, startRules } from "./start-rules.js";

const files = { "api/.env": "KEY=secret\n", "api/main.js": "KEY\n", "keys/a.pem": "KEY=secret\n", "src/a.js": "a\n" };
const on = (tool: string | string[], path: string | string[]) => ({ tool, paths: { path } });

async function start(rules: object, trust = "full") {
  const started = await startRules({ files, rules, trust });
  symlinkSync("../api/.env", join(started.root, "src/settings"));
  symlinkSync("../keys", join(started.root, "src/vault"));
  return started;
}

test("a deny rule holds for every spelling of a path, and for where a link leads", async () => {
  const { fate, root } = await start({ deny: [on("read", ["**/.env", "keys/**"])] });
  for (const path of ["api/.env", ' "api\\.env"', join(root, "api/.env"), "src/settings", "src/vault/a.pem"]) {
    expect([path, await fate("read", { path }), await fate("grep", { pattern: "KEY", path })]).toEqual([
      path,
      "rule",
      "rule",
    ]);
  }
  expect(await fate("move", { from: "src/vault/a.pem", to: "b" })).toBe("rule");
  expect(await fate("read", { path: join(root, "api/main.js") })).toBe("ran");
});

test.each(["deny", "ask"])("a search of a folder leaves out what a rule in %s is about", async (list) => {
  const { call, fate } = await start({ [list]: [on(["read", "grep"], ["**/.env", "keys/**"])] });
  for (const args of [{}, { path: "api" }, { glob: "**/*" }, { output_mode: "count" }, { include_ignored: true }]) {
    const { text } = await call("grep", { pattern: "KEY", ...args });
    expect(text).toMatch(/^api\/main.js:1.*\n+\W?Files that this client's rules protect are not searched.\W?$/);
  }
  const hidden = await call("grep", { pattern: "secret", glob: "src/vault/*" });
  expect(hidden.text).toMatch(/^\W?No matches/);
  expect(await fate("grep", { pattern: "KEY", path: "src/vault" })).toBe(list === "deny" ? "rule" : "asked");
});

test("a rule holds for the files inside a folder that is moved or deleted", async () => {
  const files = { "src/lib/a.pem": "", "src/web/.env": "", "src/doc/a.md": "", "old/deep/b.pem": "", "tmp/x/c.db": "" };
  const deny = [on(["read", "write"], ["src/**/*.pem", "**/.env"]), on("delete", "**/*.db")];
  const { fate } = await startRules({ files, rules: { deny } });
  const move = (from: string, to: string) => fate("move", { from, to });
  const remove = (path: string) => fate("delete", { path, recursive: true });
  expect([await move("src/lib", "lib"), await move("old", "src/old"), await remove("tmp")]).toEqual(
    Array(3).fill("rule"),
  );
  // These leave every covered file covered.
  const kept = [await move("src/lib", "src/keys"), await move("src/web", "web"), await move("src/doc", "doc")];
  expect([...kept, await remove("old")]).toEqual(Array(4).fill("ran"));
});

test("a denied edit does not tell whether its text is in the file", async () => {
  const { call } = await start({ deny: [on("edit", "keys")] });
  await call("read", { path: "keys/a.pem" });
  expect(await call("edit", { path: "keys/a.pem", old_string: "guess", new_string: "" })).toMatchObject(denial("rule"));
});

test("a rule on a file tool holds for a command that names the file", async () => {
  const { fates } = await start({ deny: [on("read", ".env"), on("write", "keys/**")] });
  const denied = [
    "cat api/.env",
    "git show HEAD:api/.env",
    "cd api && head < .env",
    "cat src/settings",
    "cat api/.e*",
    "echo > keys/b",
    "rm -r keys",
  ];
  const others = ["cat api/main.js", "ls . api", "cat keys/a.pem", "echo .env"];
  expect(await fates([...denied, ...others])).toEqual({ ...all(denied, "rule"), ...all(others, "ran") });
});

test("an allow rule does not follow a link out of its folder", async () => {
  const { fate, root } = await start({ allow: [on("write", "src/**")] }, "ask");
  const write = (path: string) => fate("write", { path, content: "" });
  const fates = [await write("src/b.js"), await write(join(root, "src/c.js")), await write("src/vault/b.pem")];
  expect(fates).toEqual(["ran", "ran", "asked"]);
});

test("rules cover the application's own tools, and a test that throws does not let a call pass", async () => {
  const deny = ["drop_*", { tool: "deploy", when: ({ to }, { conversationId }) => to.name !== conversationId }];
  const { call } = await startPair({
    tools: [probe("drop_all").tool, probe("deploy").tool],
    listen: { rules: { deny } },
  });
  const outcomes = [await call("drop_all"), await call("deploy"), await call("deploy", { to: { name: "c1" } })];
  expect(outcomes).toMatchObject([denial("rule"), denial("rule"), { ok: true }]);
});

test.each([
  [{ denny: [] }, "deny"],
  [[], "must be an object"],
  [{ deny: "bash" }, "rules.deny must be a list"],
  [{ allow: [{ tool: "bash", unsandboxed: "yes" }] }, "unsandboxed must be true or false"],
])("the rules %j are refused", async (rules, message) => {
  await expect(startPair({ listen: { rules } })).rejects.toThrow(message);
});

test("a page loads the matcher of globs only when it uses rules, and never the bash parser", async () => {
  const options = {
    bundle: true,
    splitting: true,
    format: "esm",
    outdir: "out",
    write: false,
    metafile: true,
  } as const;
  const { metafile } = await build({ entryPoints: ["client/index.ts"], ...options });
  const chunksWith = (name: string) =>
    Object.values(metafile.outputs).filter(({ inputs }) => Object.keys(inputs).some((file) => file.includes(name)));
  expect(chunksWith("picomatch").map(({ entryPoint }) => entryPoint)).toEqual(["client/ruled-call.ts"]);
  expect(chunksWith("unbash")).toEqual([]);
});

test("a rule whose paths are null, as JSON has them, is accepted", async () => {
  const { fate } = await start({ deny: [{ tool: "write", paths: null }] });
  expect(await fate("read", { path: "src/a.js" })).toBe("ran");
});
