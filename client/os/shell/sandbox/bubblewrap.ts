import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { locateProgram } from "../launch-checks.js";
import { type Enclosure, withoutInheritedFiles } from "./enclosure.js";
import type { Layout } from "./layout.js";
import { TEMPORARY, views } from "./mounts.js";
import { entryAt } from "./paths.js";

const START_TIMEOUT_MS = 10_000;
const READY = "toolferry-ready";
// The first process of the namespaces, which reaps orphans. When its stdin closes, as it does however the host ends,
// it exits, and the kernel kills every process of the sandbox.
const HOLD = `trap '' HUP INT QUIT TERM; echo ${READY} >&2; read -r`;

/**
 * Opens the namespaces that one listener's commands share, so that a server started by one can be reached, and ended,
 * by the next. Each command enters them, and nests a user namespace of its own, from which it has no power over them.
 */
export async function openBubblewrap(layout: Layout, bash: string): Promise<Enclosure> {
  if (process.platform !== "linux") throw new Error("bubblewrap needs Linux, and the sandbox has no wrap option");
  const bwrap = program("bwrap", "bubblewrap");
  const nsenter = program("nsenter", "util-linux");
  const spaces = ["user", "pid", "ipc", ...(layout.network ? [] : ["net"])];
  const flags = [
    ...spaces.map((space) => `--unshare-${space}`),
    "--as-pid-1",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
  ];
  const { shared, forCommand } = views(layout);
  const hold = [bash, "--norc", "-c", HOLD, "toolferry-sandbox"];
  const [file, ...args] = withoutInheritedFiles(bash, [bwrap, ...flags, "--info-fd", "1", ...shared, ...hold]);
  const holder = spawn(file, args, { cwd: "/", env: {}, detached: true });
  const close = () => {
    holder.stdin?.destroy();
    holder.kill("SIGKILL");
  };
  const pid = await firstProcess(holder).catch((thrown) => {
    close();
    throw thrown;
  });
  holder.unref();
  for (const stream of holder.stdio) (stream as Partial<Socket> | null)?.unref?.();

  const enter = [
    nsenter,
    "--preserve-credentials",
    "--mount",
    ...spaces.map((space) => `--${space}`),
    `--target=${pid}`,
  ];
  const opened = identify(layout);
  return {
    temporary: TEMPORARY,
    serves: (now) => holder.exitCode === null && holder.signalCode === null && identify(now) === opened,
    async confine({ argv, cwd, env }, now, tty) {
      const nest = [bwrap, "--unshare-user", "--cap-drop", "ALL", ...forCommand(now), "--chdir", cwd, "--"];
      // A terminal sends Ctrl-C to nsenter and bubblewrap too, and only the command may act on it.
      const [ignore, restore] = tty ? ["trap '' INT QUIT", ["/usr/bin/env", "--default-signal=INT,QUIT"]] : [":", []];
      return { argv: withoutInheritedFiles(bash, [...enter, ...nest, ...restore, ...argv], ignore), cwd: "/", env };
    },
    close,
  };
}

/** A mount stays with the folder that it was made from, even if another takes that folder's place. */
const identify = ({ writable }: Layout): string => writable.map((path) => `${entryAt(path)?.ino} ${path}`).join("\0");

function program(name: string, inPackage: string): string {
  const path = locateProgram(name);
  if (path) return path;
  throw new Error(`${name} is not on the PATH. It is in the system's ${inPackage} package`);
}

/** The host's pid for the first process of the namespaces, once they are ready. */
function firstProcess(holder: ChildProcess): Promise<number> {
  let timer: NodeJS.Timeout;
  return new Promise<number>((resolve, reject) => {
    const printed = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      holder[stream]?.setEncoding("utf8").on("data", (text: string) => {
        printed[stream] += text;
        const pid = /"child-pid": *(\d+)\D/.exec(printed.stdout)?.[1];
        if (pid && printed.stderr.includes(READY)) resolve(Number(pid));
      });
    }
    timer = setTimeout(
      () => reject(new Error(`bubblewrap did not start in ${START_TIMEOUT_MS / 1000} s`)),
      START_TIMEOUT_MS,
    );
    holder.on("error", reject).on("close", () => {
      const said = printed.stderr.trim() || "no message";
      const forbidden = /namespace|uid map|not permitted/i.test(said)
        ? ". This system seems to forbid user namespaces"
        : "";
      reject(new Error(`bubblewrap could not start (${said})${forbidden}`));
    });
  }).finally(() => clearTimeout(timer));
}
