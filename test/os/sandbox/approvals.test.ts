import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { denial, FOR_CONVERSATION, person } from "../../support/approvals.js";
import { startShell, startTask } from "../shell/start-shell.js";
import { madeUpHome, noBubblewrap, put, repository, startSandbox } from "./start-sandbox.js";

const unsandboxed = true;

describe.skipIf(noBubblewrap)("approvals with a sandbox", () => {
  test("auto asks only about what the sandbox does not prevent", async () => {
    const { home, root } = madeUpHome();
    repository(root);
    for (const name of [".ssh/id_test", "letter.txt"]) put(join(home, name), "made up");
    const asked: string[] = [];
    const approve = ({ args }) => asked.push(args.command) < 0;
    const { bash } = await startSandbox(root, {}, { listen: { trust: "auto", approve } });
    const unasked = [
      "echo x > ~/letter.txt",
      "cp a.txt /tmp/toolferry-copy; cat /tmp/toolferry-copy",
      'file=$(mktemp); echo x > "$file"; cat "$file"',
      "cat ~/.ssh/id_test",
      "ls /usr/bin | head -1",
      "echo x > .git/hooks/pre-commit",
      'mkdir -p "$(echo out)"',
    ];
    const risky = [
      "rm a.txt",
      "echo x > a.txt",
      "mv a.txt /tmp/",
      "echo x >> .env",
      "cat ~/letter.txt",
      "git reset --hard",
    ];
    for (const command of [...unasked, ...risky]) await bash(command);
    expect(asked).toEqual(risky);
  });

  test.each(["plan", "ask", "auto"])("in %s, even a read asks before it leaves the sandbox", async (trust) => {
    const someone = person(false);
    const { bash } = await startSandbox(madeUpHome().root, {}, { listen: { trust, approve: someone.approve } });
    expect((await bash("ls")).ok).toBe(true);
    expect(await bash("ls", { unsandboxed })).toMatchObject(denial("refused"));
    expect(someone.asked).toMatchObject([
      { summary: "Run outside the sandbox: ls", reason: expect.stringContaining("outside the sandbox") },
    ]);
  });

  test.each([
    ["the client's", (approve) => ({ listen: { approve } })],
    [
      "the server's",
      (approve) => ({ server: { approve, policy: { trust: "ask" } }, listen: { acceptRemoteApprovals: true } }),
    ],
  ])("%s grant for a confined command does not cover it outside", async (_whose, options) => {
    const someone = person(FOR_CONVERSATION, false, true);
    const { home, root } = madeUpHome();
    const { bash } = await startSandbox(root, {}, options(someone.approve));
    put(join(root, "script"), "touch ~/out", 0o755);
    for (const _ of [1, 2]) expect((await bash("./script")).output.exit_code).toBe(1);
    expect(await bash("./script", { unsandboxed })).toMatchObject(denial("refused"));
    expect(existsSync(join(home, "out"))).toBe(false);
    expect((await bash("./script", { unsandboxed })).output.exit_code).toBe(0);
    expect(existsSync(join(home, "out"))).toBe(true);
  });

  test("each input to a task outside the sandbox is asked about", async () => {
    const someone = person(true, false);
    const shell = await startSandbox(madeUpHome().root, {}, { listen: { trust: "auto", approve: someone.approve } });
    expect((await (await startTask(shell, "cat")).type("y\n")).ok).toBe(true);
    expect(await (await startTask(shell, "cat", { unsandboxed })).type("y\n")).toMatchObject(denial("refused"));
    expect(someone.asked[1].reason).toContain("outside the sandbox");
  });
});

test("without a sandbox, unsandboxed changes nothing", async () => {
  const { bash } = await startShell({}, { listen: { trust: "auto" } });
  expect((await bash("echo hi", { unsandboxed })).text).toBe("hi");
});
