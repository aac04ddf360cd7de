import { existsSync, mkdirSync, readFileSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { git, madeUpHome, noBubblewrap, put, repository, STOPPED, startSandbox } from "./start-sandbox.js";

const COMMIT = "echo two >> a.txt && git add . && git commit -qm Second && git checkout -qb topic";

describe.skipIf(noBubblewrap)("git in the sandbox", () => {
  async function expectRefused(bash, commands: string[]) {
    for (const command of commands) {
      const { output, text } = await bash(command);
      expect(output.exit_code, command).not.toBe(0);
      expect(text, command).toMatch(STOPPED);
    }
  }

  test("a commit works and leaves nothing else, and hooks and configuration cannot be changed", async () => {
    const root = repository(madeUpHome().root);
    rmSync(join(root, ".git/hooks"), { recursive: true });
    const { bash } = await startSandbox(root);
    expect((await bash(COMMIT)).output.exit_code).toBe(0);
    expect(git(root, "log", "--format=%s", "--name-only", "-1")).toBe("Second\n\na.txt");
    await expectRefused(bash, [
      "echo x > .git/hooks/pre-commit",
      "git config core.hooksPath mine",
      "echo x >> .git/config",
      "mv .git/hooks .git/old",
      "mv .git old",
      "git config --global core.fsmonitor x",
    ]);
  });

  test("a commit works in a worktree, whose main repository is guarded and not writable", async () => {
    const { home, root } = madeUpHome();
    const main = repository(join(home, "main"));
    git(main, "worktree", "add", "-b", "work", root);
    const { bash } = await startSandbox(root);
    expect((await bash(COMMIT)).output).toMatchObject({ exit_code: 0, stderr: "" });
    expect(git(main, "log", "--format=%s", "-1", "topic")).toBe("Second");
    const files = ["a.txt", ".git/hooks/pre-commit", ".git/config", ".git/worktrees/project/commondir"];
    await expectRefused(bash, ["echo x > .git", ...files.map((file) => `echo x > ${main}/${file}`)]);
  });

  test("a .git file that a command wrote opens no other repository", async () => {
    const { home, root } = madeUpHome();
    const other = repository(join(home, "other"));
    git(other, "worktree", "add", join(home, "linked"));
    const { bash } = await startSandbox(root);
    for (const target of [".git", ".git/worktrees/linked"]) {
      await bash(`echo "gitdir: ${other}/${target}" > .git`, { unsandboxed: true });
      await expectRefused(bash, [`touch ${other}/${target}/new`]);
    }
  });

  test("hooks and configuration are guarded wherever git finds them", async () => {
    const { home, root } = madeUpHome();
    repository(root);
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", repository(join(home, "library")), "lib");
    repository(join(root, "vendor/nested"));
    git(root, "config", "include.path", put(join(root, "shared.conf"), ""));
    symlinkSync(put(join(root, "scripts/check"), ""), join(root, ".git/hooks/pre-push"));
    const { bash } = await startSandbox(root);
    await bash("true");
    git(root, "config", "core.hooksPath", ".husky/_");
    const files = [".husky/_/pre-commit", ".husky/pre-commit", "shared.conf", "scripts/check", "lib/.git"];
    files.push(".git/modules/lib/config", ".git/modules/lib/hooks/pre-commit", "vendor/nested/.git/hooks/pre-commit");
    await expectRefused(bash, ["mv scripts old", ...files.map((file) => `echo x > ${file}`)]);
    expect((await bash("touch scripts/other && cd lib && git commit -q --allow-empty -m More")).output.exit_code).toBe(
      0,
    );
  });

  test("a repository that a command makes is guarded from the next command on, if it is the root", async () => {
    const { bash } = await startSandbox(madeUpHome().root);
    expect((await bash("git init -q . && git init -q scratch")).output.exit_code).toBe(0);
    await expectRefused(bash, ["echo x > .git/hooks/pre-commit"]);
    expect((await bash("rm -rf scratch")).output.exit_code).toBe(0);
  });

  test("what cannot be made read-only is put back, and the model is told", async () => {
    const root = repository(madeUpHome().root);
    rmSync(join(root, ".git/hooks"), { recursive: true });
    mkdirSync(join(root, "hooks"));
    symlinkSync("../hooks", join(root, ".git/hooks"));
    const { bash } = await startSandbox(root);
    expect((await bash("echo ../mine > .git/commondir")).text).toContain(
      `took back a change to ${root}/.git/commondir`,
    );
    expect((await bash("ln -sfn ../mine .git/hooks")).text).toContain("took back");
    expect(readlinkSync(join(root, ".git/hooks"))).toBe("../hooks");
    await bash("(until [ -e go ]; do sleep 0.01; done; echo x > .git/commondir; touch done) &");
    put(join(root, "go"), "");
    await expect.poll(() => existsSync(join(root, "done")) && !existsSync(join(root, ".git/commondir"))).toBe(true);
  });

  test("with the home folder as root, startup files can be neither changed nor added", async () => {
    const { home } = madeUpHome();
    for (const name of [".bashrc", ".envrc"]) put(join(home, name), "# mine\n");
    const { bash } = await startSandbox(home);
    await expectRefused(bash, ["echo x >> .bashrc", "rm .bashrc", "echo x >> .envrc", "echo x >> .gitconfig"]);
    await bash("echo x > .zshrc; mkdir -p .config/fish .config/other; touch notes");
    const there = [".zshrc", ".config/fish", ".config/other", "notes"].filter((name) => existsSync(join(home, name)));
    expect(there).toEqual([".config/other", "notes"]);
    expect(readFileSync(join(home, ".bashrc"), "utf8")).toBe("# mine\n");
  });
});
