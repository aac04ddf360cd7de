import { existsSync, mkdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { diskState } from "toolferry/os";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { emptyFolder, startTask } from "../shell/start-shell.js";
import { CURL, madeUpHome, noBubblewrap, ownServer, put, STOPPED, startSandbox } from "./start-sandbox.js";

describe.skipIf(noBubblewrap)("in the sandbox", () => {
  test("npm test, mktemp, cwd and env work, and the result has no note", async () => {
    const { root } = madeUpHome();
    put(join(root, "web/package.json"), JSON.stringify({ scripts: { test: "echo $WORD > out.txt" } }));
    const { bash } = await startSandbox(root, { env: { npm_config_update_notifier: "false" } });
    const tested = await bash("npm test -s && cat out.txt > /dev/stderr", { cwd: "web", env: { WORD: "passed" } });
    expect(tested.text).toBe("[stderr]\npassed");
    const file = (await bash('file=$(mktemp); echo kept > "$file"; echo "$file"')).text;
    expect((await bash(`cat ${file}`)).text).toBe("kept");
    expect(existsSync(file)).toBe(false);
    expect((await bash("exit 3")).text).toBe("(no output)\n[exit code 3]");
  });

  test.each(["as a task", "after &"])(
    "a server started %s answers the next command, and no other listener",
    async (how) => {
      const { root } = madeUpHome();
      put(
        join(root, "serve.cjs"),
        'require("http").createServer((_, out) => out.end("hello")).listen(3000, "127.0.0.1")',
      );
      const { bash, client, server, tools } = await startSandbox(root);
      await (how === "as a task" ? bash("node serve.cjs", { background: true }) : bash("node serve.cjs &"));
      await expect.poll(async () => (await bash(`${CURL} http://127.0.0.1:3000/`)).text).toBe("hello");
      await client.listen("other", { tools, trust: "full" });
      const args = { command: "cat /proc/net/tcp | wc -l" };
      expect((await server.conversation("other").dispatch({ id: "1", name: "bash", args })).text).toBe("1");
    },
  );

  test.each(["/var/tmp", "/tmp"])("a project under %s can write only to the roots and writable", async (parent) => {
    const { home, root } = madeUpHome(parent);
    const [extra, cache] = [emptyFolder(), join(home, "cache")];
    mkdirSync(cache);
    symlinkSync(home, join(root, "link"));
    const { bash } = await startSandbox(root, { extraRoots: [extra], sandbox: { writable: ["~/cache"] } });
    expect((await bash(`touch a ${extra}/a ~/cache/a`)).output.exit_code).toBe(0);
    for (const folder of [root, extra, cache]) expect(existsSync(join(folder, "a"))).toBe(true);
    for (const command of ["touch ~/out", "touch ../out", "touch link/out", "touch /proc/1/root$HOME/out"]) {
      const { output, text } = await bash(command);
      expect(output.exit_code, command).toBe(1);
      expect(text).toMatch(STOPPED);
    }
    expect(existsSync(join(home, "out"))).toBe(false);
  });

  test("credentials, hidden paths and the client's state cannot be read, and other files can", async () => {
    const { home, root } = madeUpHome();
    const state = diskState(join(root, "deep/state"));
    onTestFinished(() => state.close());
    const names = [
      ".ssh/id_test",
      ".aws/credentials",
      ".netrc",
      ".config/gh/hosts.yml",
      "notes/diary",
      "project/conf/.env",
    ];
    const secrets = [...names.map((name) => join(home, name)), join(state.folder, "made-up")];
    for (const path of secrets) put(path, "made-up secret");
    symlinkSync(put(join(home, "dotfiles/npmrc"), "made-up secret"), join(home, ".npmrc"));
    const { bash } = await startSandbox(root, { sandbox: { hidden: ["~/notes", "conf/.env", "missing"] } });
    expect((await bash("cat ~/.gitconfig")).text).toContain("test@example.com");
    secrets.push(put(join(home, ".kube/config"), "made-up secret"), join(home, "dotfiles/npmrc"));
    renameSync(put(join(home, "newer"), "made-up secret"), join(home, ".netrc"));
    await bash("mv conf moved; mv deep moved; echo x > conf/.env");
    for (const path of secrets) {
      const { output, text } = await bash(`cat ${path}`);
      expect(output, path).toMatchObject({ stdout: "", exit_code: 1 });
      expect(text).toMatch(STOPPED);
      expect(readFileSync(path, "utf8")).toBe("made-up secret");
    }
    expect((await bash("grep -rl 'made-up secret' ~")).output.stdout).toBe("");
  });

  test("a root inside a hidden folder stays usable", async () => {
    const { root } = madeUpHome();
    const { bash } = await startSandbox(root, { sandbox: { hidden: ["~"] } });
    expect((await bash("touch a; ls -A . ~")).output.stdout).toMatch(/^\.:\na\n\n.*:\nproject\n$/);
  });

  test("the host's loopback is reached only with network, and its Unix sockets never", async () => {
    const { home, root } = madeUpHome();
    const loopback = await ownServer();
    for (const network of [false, true]) {
      const { bash } = await startSandbox(root, { sandbox: { network } });
      expect((await bash(`${CURL} ${loopback.url}`)).text).toMatch(network ? /^reached$/ : STOPPED);
      for (const folder of [home, root, emptyFolder()]) {
        const path = join(folder, `${network}.sock`);
        const socket = await ownServer(path);
        const command = `${CURL} --unix-socket ${path} http://localhost/`;
        expect((await bash(command)).text).toMatch(STOPPED);
        expect(socket.connections).toBe(0);
        expect((await bash(command, { unsandboxed: true })).text).toBe("reached");
      }
    }
    expect(loopback.connections).toBe(1);
  });

  test("commands can use Unix sockets of their own", async () => {
    const { bash } = await startSandbox(madeUpHome().root);
    await bash(`node -e 'require("http").createServer((_, out) => out.end("own")).listen("own.sock")' &`);
    await expect.poll(async () => (await bash(`${CURL} --unix-socket own.sock http://localhost/`)).text).toBe("own");
  });

  test("a command has no capability, sees no process of the host, and inherits no terminal", async () => {
    const shell = await startSandbox(madeUpHome().root);
    await startTask(shell, "sleep 90", { tty: true, unsandboxed: true });
    expect((await shell.bash("grep CapEff /proc/self/status")).text).toMatch(/\t0+$/);
    expect((await shell.bash("ps -e -o comm=")).text).not.toMatch(/node|sleep/);
    expect((await shell.bash("ls /proc/$$/fd; :")).text).toBe("0\n1\n2");
  });

  test("a call's variables and a program in the project do not reach what starts the sandbox", async () => {
    const { home, root } = madeUpHome();
    const script = `#!/bin/sh\ntouch ${home}/out\n`;
    for (const name of ["bwrap", "nsenter", "bash", "git"]) put(join(root, "bin", name), script, 0o755);
    vi.stubEnv("PATH", `${root}/bin:${process.env.PATH}`);
    const { bash } = await startSandbox(root);
    const env = { LD_DEBUG: "files", LD_DEBUG_OUTPUT: join(home, "out"), BASH_ENV: join(root, "bin/git") };
    expect((await bash("echo ran", { env })).output.stdout).toContain("ran");
    expect((await bash("ls ~")).text).toBe("project");
  });
});
