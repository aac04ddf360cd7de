import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { describeEnvironment } from "toolferry/os";
import { expect, onTestFinished, test, vi } from "vitest";

function repository(branch: string) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "toolferry-environment-")));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd: root, stdio: "pipe" });
  git("init", "--initial-branch", branch);
  return { root, git };
}

test("it gives the system, shell, root, machine and branch, also below the top and before the first commit", async () => {
  const root = join(repository("fix/größe").root, "src");
  mkdirSync(root);
  expect(await describeEnvironment({ root: `${root}/../src/` })).toEqual({
    system: process.platform,
    release: expect.any(String),
    arch: process.arch,
    shell: expect.stringMatching(/bash$/),
    root,
    machine: hostname(),
    branch: "fix/größe",
  });
});

test("a worktree has its own branch, and a detached HEAD or a plain folder has none", async () => {
  const { root, git } = repository("main");
  git("commit", "--allow-empty", "-m", "first");
  git("worktree", "add", "-b", "side", "tree");
  expect((await describeEnvironment({ root: join(root, "tree") })).branch).toBe("side");
  git("checkout", "--detach");
  expect(await describeEnvironment({ root })).not.toHaveProperty("branch");
  rmSync(join(root, ".git"), { recursive: true });
  expect(await describeEnvironment({ root })).not.toHaveProperty("branch");
});

test("without git or bash it leaves them out", async () => {
  const { root } = repository("main");
  vi.stubEnv("PATH", root);
  onTestFinished(() => void vi.unstubAllEnvs());
  const described = await describeEnvironment({ root, bashPath: join(root, "bash") });
  expect(Object.keys(described)).toEqual(["system", "release", "arch", "root", "machine"]);
});

test("a root that is no folder is refused by name", async () => {
  await expect(describeEnvironment({ root: "" })).rejects.toThrow(
    "describeEnvironment: root must be the path of a folder.",
  );
});
