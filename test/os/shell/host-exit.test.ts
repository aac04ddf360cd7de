import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../../support/pair.js";
import { transpiled } from "../../support/transpiled.js";
import { CHILDREN, emptyFolder, living, pidsIn, watchPids } from "./start-shell.js";

const HOST = transpiled("test/os/shell/host.ts");

test.each([
  ["exit", [0, null]],
  ["throw", [1, null]],
  ["close", [0, null]],
  ["SIGINT", [null, "SIGINT"]],
  ["SIGKILL", [null, "SIGKILL"]],
])("no process is left when the host ends by %s", async (way, ending) => {
  const { url, conversation, call } = await startServer();
  const host = spawn(process.execPath, [HOST, url, emptyFolder()], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  onTestFinished(() => void host.kill("SIGKILL"));
  await conversation.waitForListener({ timeoutMs: 50_000 });

  // The watchdog does not follow parents, which is the only way to find the last kind of child.
  const bySignal = way.startsWith("SIG");
  const children = Object.values(CHILDREN).slice(0, bySignal ? -1 : undefined);
  const { onProgress, pids } = watchPids(children.length);
  const left = await call("bash", { command: 'env -i sleep 90 > /dev/null 2>&1 & echo "pid $!"' });
  await call("bash", { command: 'echo "pid $$" > task; sleep 90', background: true });
  const task = await call("bash", { command: "until [ -s task ]; do sleep 0.01; done; cat task" });
  // Last, because the end of another command would show these children to the watchdog.
  const running = call("bash", { command: `${children.join(" ")} sleep 90` }, { onProgress });
  const started = [...(await pids()), ...pidsIn(left.text), ...pidsIn(task.text)];
  expect(living(started)).toHaveLength(children.length + 2);

  // To the whole process group, as a terminal sends Ctrl-C.
  if (bySignal) process.kill(-host.pid, way);
  else host.stdin.write(way);
  expect(await once(host, "exit")).toEqual(ending);
  expect((await running).error.code).toBe("disconnected");
  await expect.poll(() => living(started)).toEqual([]);
});
