import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { emptyFolder, startShell } from "../shell/start-shell.js";

async function start(trust, answer: unknown = false, options = {}) {
  const asked: any[] = [];
  const approve = (request) => {
    asked.push(request);
    return answer;
  };
  const shell = await startShell(options, { listen: { trust, approve } });
  writeFileSync(join(shell.root, "notes.txt"), "b\na\n");
  return { ...shell, asked };
}

test.each(["plan", "ask", "auto"])("in %s, a command that only reads runs unasked", async (trust) => {
  const { bash, asked } = await start(trust);
  expect((await bash("sort *.txt | head -1 2>/dev/null")).text).toBe("a");
  expect(asked).toEqual([]);
});

test("plan refuses a write, and a read with env", async () => {
  const { bash, root, asked } = await start("plan", true);
  expect((await bash("echo x > made")).error).toMatchObject({ code: "denied", ran: "no" });
  expect((await bash("ls", { env: { A: "1" } })).error).toMatchObject({ code: "denied", ran: "no" });
  expect([readdirSync(root), asked]).toEqual([["notes.txt"], []]);
});

test("auto runs a write, and asks before a deletion or a dotfile", async () => {
  const { bash, root, asked } = await start("auto");
  for (const command of ["touch made", "ls; rm notes.txt", "touch .env"]) await bash(command);
  expect(readdirSync(root).sort()).toEqual(["made", "notes.txt"]);
  expect(asked).toMatchObject([
    { effect: "destructive", summary: "Run: ls; rm notes.txt" },
    { effect: "write", reason: expect.stringContaining(".env") },
  ]);
});

test("a read outside the roots asks, and one in an extra root does not", async () => {
  const [extra, other] = [emptyFolder(), emptyFolder()];
  const { bash, asked } = await start("ask", false, { extraRoots: [extra] });
  expect((await bash(`ls ${extra}`)).ok).toBe(true);
  expect((await bash(`ls ${other}`)).error.code).toBe("denied");
  expect(asked).toMatchObject([{ effect: "read", reason: expect.stringContaining(other) }]);
});

test("a grant for the conversation covers its kind and no other", async () => {
  const { bash, root, asked } = await start("ask", { decision: "allow", scope: "conversation" });
  for (const command of ["mkdir a", "mkdir -p b/c && ls", "touch d"]) await bash(command);
  expect(existsSync(join(root, "b/c"))).toBe(true);
  expect(asked.map(({ covers }) => /\((.*)\)/.exec(covers)?.[1])).toEqual(["runs mkdir", "runs touch"]);
});
