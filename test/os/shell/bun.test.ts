import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, onTestFinished, test } from "vitest";
import { BUN } from "../../support/bun.js";
import { startServer } from "../../support/pair.js";
import { startProxy } from "../../support/tcp-proxy.js";
import { transpiled } from "../../support/transpiled.js";
import { emptyFolder, living, pidsIn, SLEEPER } from "./start-shell.js";

async function startOnBun(options = {}, plan = {}) {
  const started = await startServer(options);
  const proxy = await startProxy(started.port, () => plan);
  const host = spawn(BUN, ["--no-install", transpiled("test/os/shell/host.ts"), proxy.url, emptyFolder()], {
    stdio: ["pipe", "ignore", "inherit"],
    env: { ...process.env, DO_NOT_TRACK: "1" },
  });
  onTestFinished(() => void host.kill("SIGKILL"));
  await started.conversation.waitForListener({ timeoutMs: 50_000 });
  const bash = (command, args = {}) => started.call("bash", { command, ...args });
  return { ...started, host, bash };
}

describe.skipIf(!BUN)("a host on Bun", () => {
  test("gives a command's output, also of many at once, and leaves no descriptor open", async () => {
    const { bash } = await startOnBun();
    const { output } = await bash("echo out; sleep 0.05; echo err > /dev/stderr; exit 3");
    expect(output).toEqual({ stdout: "out\n", stderr: "err\n", exit_code: 3 });
    const numbers = Array.from({ length: 20 }, (_, n) => String(n));
    const barrier = "set -- *; while [ $# -lt 20 ]; do sleep 0.05; set -- *; done";
    const outcomes = await Promise.all(numbers.map((n) => bash(`: > ${n}; ${barrier}; echo ${n}`)));
    expect(outcomes.map(({ text }) => text)).toEqual(numbers);
    if (process.platform !== "linux") return;
    const { text } = await bash("ls -l /proc/$PPID/fd | grep -o 'TOOLFERRY_RUN.*' | sort -u | wc -l");
    expect(text).toBe("2");
  });

  test("sends large results over a slow link, between heartbeats", async () => {
    const { bash } = await startOnBun({ heartbeatMs: 1000, maxResultChars: Infinity }, { uploadRate: 2 ** 16 });
    const outcomes = await Promise.all(Array.from({ length: 16 }, () => bash("seq 140000")));
    const whole = Array.from({ length: 140_000 }, (_, n) => n + 1).join("\n");
    expect(outcomes.map(({ text }) => text === whole)).toEqual(Array(16).fill(true));
  });

  test("ends a command at its timeout, and exits with no process left once its client closes", async () => {
    const { bash, host } = await startOnBun();
    const late = await bash(`${SLEEPER} & wait`, { timeout_ms: 1000 });
    const left = await bash('sleep 90 & echo "pid $!"');
    expect([late.error.code, living(pidsIn(left.text)).length]).toEqual(["timeout", 1]);
    host.stdin.write("close");
    expect(await once(host, "exit")).toEqual([0, null]);
    expect(living(pidsIn(`${late.text}\n${left.text}`))).toEqual([]);
  });
});
