import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { osTools } from "toolferry/os";
import { onTestFinished, vi } from "vitest";
import { needs } from "../../support/needs.js";
import { startPair } from "../../support/pair.js";

/** Whether bubblewrap works here. Where it does not, this says why, and under CI=true it throws. */
function bubblewrapWorks(): boolean {
  const bwrap = needs("bwrap");
  if (!bwrap) return false;
  const { status, stderr } = spawnSync(bwrap, "--unshare-user --unshare-net --ro-bind / / true".split(" "));
  if (status === 0) return true;
  const problem = `This machine forbids the user namespaces that bubblewrap needs (${String(stderr).trim()})`;
  if (process.env.CI === "true") throw new Error(`${problem}, and CI=true allows no skipped test.`);
  process.stderr.write(`SKIPPED: ${problem}, so the sandbox's tests do not run.\n`);
  return false;
}

export const noBubblewrap = !bubblewrapWorks();

export function put(path: string, text: string, mode?: number): string {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
  return path;
}

/**
 * A made-up home folder with a project in it, which is this process's home until the test ends. It is outside /tmp,
 * since the sandbox's own /tmp would hide it whatever else failed.
 */
export function madeUpHome(parent = "/var/tmp") {
  const home = realpathSync(mkdtempSync(join(parent, "toolferry-home-")));
  const root = join(home, "project");
  mkdirSync(root);
  put(join(home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
  vi.stubEnv("HOME", home);
  for (const name of ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"]) vi.stubEnv(name, undefined);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(home, { recursive: true, force: true });
  });
  return { home, root };
}

export const git = (cwd: string, ...args: string[]): string =>
  execFileSync("git", args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();

export function repository(folder: string): string {
  put(join(folder, "a.txt"), "one\n");
  for (const args of [["init"], ["add", "."], ["commit", "-m", "First"]]) git(folder, ...args);
  return folder;
}

/** A connected pair whose commands are confined to `root`. */
export async function startSandbox(root: string, options: object = {}, pairOptions: object = {}) {
  const tools = osTools({ root, sandbox: true, ...options });
  const pair = await startPair({ tools, listen: { trust: "full" }, ...pairOptions });
  const bash = (command, args = {}, dispatch = {}) => pair.call("bash", { command, ...args }, dispatch);
  return { ...pair, tools, bash };
}

/** A server of the test's own, on a Unix socket or on loopback, which counts its connections. */
export async function ownServer(path?: string) {
  const seen = { connections: 0, url: "" };
  const server = createServer((socket) => {
    seen.connections++;
    socket.on("error", () => {}).once("data", () => socket.end("HTTP/1.0 200 OK\r\n\r\nreached"));
  });
  await once(server.listen(path ? { path } : { host: "127.0.0.1", port: 0 }), "listening");
  onTestFinished(() => void server.close());
  seen.url = `http://127.0.0.1:${(server.address() as any).port}/`;
  return seen;
}

export const CURL = "curl -sS --noproxy '*' --max-time 10";
export const STOPPED = /The sandbox may have stopped this command.*unsandboxed: true/;
