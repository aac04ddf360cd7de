import { osTools } from "toolferry/os";
import { expect, test } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { denial, probe } from "../support/approvals.js";
import { startPair } from "../support/pair.js";

/** Those of `paths` with which a call runs, under one rule on `path`. */
async function passing(list: "allow" | "deny", glob: string | string[], paths: unknown[]) {
  const { tool, runs } = probe("touch");
  const { call } = await startPair({
    tools: [tool],
    server: { policy: { [list]: [{ tool: "touch", paths: { path: glob } }] } },
  });
  for (const path of paths) await call("touch", { path });
  return runs.map((args) => args.path);
}

const NOT_PATHS = [undefined, null, "", 7, true, {}, [], [["src/a"]], "src/a\0", "src/a\n", `src/${"a".repeat(5000)}`];

test.each([
  ["secrets/**", ["secrets/key", "./secrets/key", "secrets//key", "src/../secrets/key", "secrets/./.key", "secrets/"]],
  [
    "secrets/**",
    ["SECRETS/key", "secrets\\key", "/home/me/app/secrets/key", "../app/secrets/key", "C:\\app\\secrets\\k"],
  ],
  // Where a backslash is a letter like any other, these are in the folder.
  ["secrets/**", ["secrets/a\\..\\..\\b", "secrets/a\\..\\..\\src/../key"]],
  ["./secrets/**", ["secrets/key", "/app/secrets/key"]],
  ["secrets/", ["secrets/key", "secrets"]],
  ["src/../secrets//*", ["secrets/key"]],
  ["config/secrets/**", ["config", "config/", ".", "src/..", "..", "/", "/app/config"]],
  ["**/.env", [".env", "a/b/.env", "/app/.env", "../.env"]],
  ["**", [".", "a", "..", "/a"]],
  ["caf\u00e9/**", ["cafe\u0301/menu"]],
  ["/app/secrets/**", ["/app/secrets/key", "/app/x/../secrets/key", "secrets/key", "../secrets/key", "/app"]],
  ["~/.ssh/**", ["~/.ssh/id", "/home/me/.ssh/id", "../.ssh/id", ".ssh/id"]],
  ["../shared/**", ["../shared/a", "/home/me/shared/a", "../../me/shared/a"]],
  // As in .gitignore.
  ["secrets", ["secrets", "secrets/a.txt", "api/secrets/deep/a", "/app/secrets/a", "."]],
  ["secrets/", ["api/secrets/a"]],
  [".env", [".env", "api/.env", "api\\.ENV", "../app/api/.env"]],
  ["*.pem", ["a.pem", "keys/a.pem", "keys/.pem", "/app/keys/a.pem"]],
  ["config/keys", ["config/keys/a", "config"]],
  ["**/keys", ["a/keys/b"]],
  ["config/*", ["config/deep/a"]],
  ["/secrets", ["secrets/a", "/app/secrets/a", "/secrets/a", "."]],
  ["/*.pem", ["a.pem", "/app/a.pem"]],
  ["./", ["a", "a/b", "."]],
  // A glob that can be read two ways covers both.
  ["app/(admin)/**", ["app/(admin)/page.tsx", "app/admin/page.tsx", "app/(admin)", "app/\\(admin\\)/page.tsx"]],
  ["app/(admin)/[id]/keys/*", ["app/(admin)/[id]/keys/a", "app/(admin)/[id]", "app/(admin)/i/keys/a"]],
  ["app/[...slug]/**", ["app/[...slug]/a", "app/s/a"]],
  ["app/[[...slug]]/**", ["app/[[...slug]]/a"]],
  ["app/[user-id]/**", ["app/[user-id]/a"]],
  ["app/[a-z]/**", ["app/[a-z]/a", "app/b/a"]],
  ["*(1).pem", ["key (1).pem", "11.pem"]],
  ["[!a].pem", ["b.pem", "A.pem"]],
  ["{a,b}/keys/**", ["a/keys/k", "b", "{a,b}/keys/k"]],
  ["a{b", ["a{b/c"]],
  ["*.{pem, key}", ["a.pem", "a.key"]],
  ["*.pem, *.key", ["a.pem", "a.key"]],
  ["keys/**.pem", ["keys/a.pem", "keys/deep/a.pem"]],
  ["config\\keys\\*", ["config/keys/a"]],
  [" secrets/** ", ["secrets/a"]],
  ["$HOME/.ssh/**", ["~/.ssh/id", "/home/me/.ssh/id"]],
  // The spellings that the file tools accept.
  ["secrets/**", ['"secrets/a"', "'secrets/a'", "`secrets/a`", " secrets/a", "\u202asecrets/a", "sec\u200brets/a"]],
  ["secrets/**", ["file:///app/%73ecrets/a", "file:///app/secrets%2Fa", '"\\u0073ecrets/a"', "$HOME/app/secrets/a"]],
  ["**/.env", [".env ", ".env.", ".env::$DATA", "a/.\u200b./.env"]],
  ["my keys/**", ["my\u00a0keys/a", "my\\ keys/a", "file:///app/my%20keys/a"]],
  ["Zoe\u0308\u2019s\u202fkeys/**", ["Zo\u00eb's keys/a"]],
  ["/home/me/**", ["~/a", "$HOME/a", "%USERPROFILE%\\a", "file:///home/me/a"]],
  ["C:\\app\\keys\\**", ["/c/app/keys/a", "/mnt/c/app/keys/a", "file:///C:/app/keys/a", "\\app\\keys\\a", "keys/a"]],
  ["/c/app/keys/**", ["C:\\app\\keys\\a", "\\\\?\\C:\\app\\keys\\a"]],
  ["secrets/**", [["src/a", "secrets/key"], ...NOT_PATHS]],
])("a deny rule on %s catches every spelling (%#)", async (glob, paths) => {
  expect(await passing("deny", glob, [...paths])).toEqual([]);
});

test("a deny rule leaves other paths alone", async () => {
  const paths = ["src/a", "src", "secrets.md", "src/secrets/a", "secrets/../a", "/app/src/a", "src\\a", ["a", "b"]];
  expect(await passing("deny", ["secrets/**", "**/.env", "/etc/**", "~/.ssh/**", "config/keys/*"], paths)).toEqual(
    paths,
  );
});

test("a deny rule on a name leaves similar names alone", async () => {
  const paths = [
    "src",
    "secrets.md",
    "my-secrets/a",
    ".env.example",
    "a.pem.md",
    "app/(shop)/a",
    '"src/a b"',
    "~/app/a",
  ];
  expect(await passing("deny", ["secrets", ".env", "*.pem", "app/(admin)/**"], paths)).toEqual(paths);
});

test.each([
  ["*.md", ["a.md"], ["docs/a.md", "a.md/b"]],
  ["src", ["src"], ["src/a", "lib/src"]],
  ["src/", ["src/a"], ["lib/src/a"]],
  ["/src/**", ["/src/a"], ["src/a"]],
  ["src/**.ts", ["src/a.ts"], ["src/deep/a.ts"]],
  ["app/(shop)/**", ["app/(shop)/a"], ["app/shop/a"]],
  ["app/[...slug]/*", ["app/[...slug]/a"], ["app/s/a"]],
  ["(src|lib)/[!.]*", ["src/a", "lib/a"], ["src/.env"]],
  ["my docs/**", ["my docs/a"], ["my\u00a0docs/a"]],
  ["**", ['"a b"'], ['"../a"', " /a", "'~/a'", "$HOME/a", "file:///a", '"\\u002e./a"']],
])("an allow rule on %s takes only its sure meaning", async (glob, inside, outside) => {
  expect(await passing("allow", glob, [...inside, ...outside])).toEqual(inside);
});

test("an allow rule passes only what is surely inside it", async () => {
  const inside = ["src/a", "./src/a", "src//b/../a", "src/.hidden", "src", ["src/a", "docs/a.md"]];
  const outside = [
    ...["src/../a", "../src/a", "/src/a", "/app/src/a", "SRC/a", "src2/a", "docs/b/a.md", ".", "src/..\\a"],
    ...["src\\a", "secrets/a\\..\\..\\src\\b/../key", "C:/../src/a", "~/../src/a", ["src/a", "a"]],
  ];
  expect(await passing("allow", ["src/**", "docs/*.md"], [...inside, ...outside, ...NOT_PATHS])).toEqual(inside);
});

test("the table in the docs holds", async () => {
  const both = ["src/a", "./src//a", "lib/../src/a"];
  const neither = ["src/../a", "lib/src/a"];
  const all = [
    ...both,
    ...neither,
    "SRC/a",
    "src\\a",
    "/home/me/app/src/a",
    "../app/src/a",
    ".",
    "..",
    "/",
    ["src/a", "b"],
  ];
  expect(await passing("allow", "src/", all)).toEqual(both);
  expect(await passing("deny", "src/**", all)).toEqual(neither);
});

test("** allows the root and nothing above it, and an absolute glob only absolute paths", async () => {
  const paths = [".", "a/b", "..", "../a", "/a", "~/a", "C:\\a", "/tmp/a", "/tmp/../a"];
  expect(await passing("allow", ["**", "/tmp/**"], paths)).toEqual([".", "a/b", "/tmp/a"]);
});

test("no spelling reads a real file that a rule denies", async () => {
  const root = folderWith({ "secrets/key": "hunter2", "a.txt": "plain" });
  const policy = { deny: [{ tool: "read", paths: { path: "secrets/**" } }] };
  const { call, server } = await startPair({ tools: osTools({ root }) });
  const paths = [`${root}/secrets/key`, "./secrets/../secrets/key", "secrets/a\\..\\..\\b/../key"];
  paths.push(
    '"secrets/key"',
    " secrets\\key\n",
    "sec\u200brets/key",
    `file://${root}/%73ecrets/key`,
    '"\\u0073ecrets/key"',
  );
  for (const path of paths) expect((await call("read", { path })).text).toContain("hunter2");

  server.setPolicy(policy);
  for (const path of paths) expect(await call("read", { path })).toMatchObject(denial("rule"));
  expect((await call("read", { path: "a.txt" })).text).toContain("plain");
});

test("a glob does not lead a search from an allowed folder into a denied one", async () => {
  const root = folderWith({ "secrets/key": "hunter2", "src/a": "plain" });
  const policy = { deny: [{ tool: "grep", paths: { path: "secrets" } }] };
  const { call } = await startPair({ tools: osTools({ root }), server: { policy } });
  for (const glob of ["../secrets/*", `${root}/secrets/*`, `${root}/**`, "../**", "{..,x}/secrets/*"]) {
    for (const path of ["src", undefined]) {
      expect((await call("grep", { pattern: "hunter", glob, path })).text, glob).not.toContain("hunter2");
    }
  }
  expect((await call("grep", { pattern: "plain", glob: `${root}/**`, path: "src" })).text).toBe("src/a:1:plain");
});
