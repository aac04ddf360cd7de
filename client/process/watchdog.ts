import { type ChildProcess, spawn } from "node:child_process";
import { PS_ALL } from "./process-table.js";
import type { ProcessTree } from "./process-tree.js";
import { trustedPath } from "./trusted-path.js";

// The script keeps the last line of its input, `marker target...`, and acts on it when the host's death ends the input.
// A target is a process group, as `-pid`, or a process with its start time, as `pid:time`. The search for the marker
// runs three times, to catch children that start during it.
const SCRIPT = `
while read -r line; do last=$line; done
set -- $last
[ $# -gt 0 ] || exit
marker=$1
shift
for target; do
  case $target in
    -*) kill -s KILL -- "$target" ;;
    *) grep -q " \${target#*:} " "/proc/\${target%:*}/stat" && kill -s KILL "\${target%:*}" ;;
  esac
done
for round in 1 2 3; do
  if [ -r /proc/self/environ ]; then
    { grep -lF "$marker" /proc/[0-9]*/environ; find /proc/[0-9]*/fd/[12] -prune -lname "*$marker*"; } |
      while IFS=/ read -r _ _ pid _; do kill -s KILL "$pid"; done
  else
    ps ${PS_ALL} -o pid= -o command= | while read -r pid rest; do
      case $rest in *"$marker"*) kill -s KILL "$pid" ;; esac
    done
  fi
done`;

/**
 * A small process that kills commands if the host dies without running any code: by SIGKILL, a crash, or a signal that
 * it does not handle. A library cannot handle signals itself without changing how its host responds to them.
 */
export class Watchdog {
  #child: ChildProcess | undefined;

  constructor(private readonly marker: string) {}

  /** Tells the watchdog which processes to kill, besides every process that has the marker. */
  guard(trees: ProcessTree[]): void {
    if (process.platform === "win32") return;
    const targets = trees.flatMap(({ shell, known }) => {
      if (shell) return [`-${shell}`];
      return process.platform === "linux" ? Array.from(known, ([pid, started]) => `${pid}:${started}`) : [];
    });
    this.#child ??= this.#start();
    this.#child?.stdin?.write(`${[this.marker, ...targets].join(" ")}\n`);
  }

  dismiss(): void {
    // An empty last line makes the watchdog exit without killing anything.
    this.#child?.stdin?.end("\n");
    this.#child = undefined;
  }

  /** Starts the watchdog. If it cannot start, or is killed, the next `guard` tries again. */
  #start(): ChildProcess | undefined {
    let child: ChildProcess;
    try {
      child = spawn("/bin/sh", ["-c", SCRIPT, "toolferry-watchdog"], {
        cwd: "/",
        env: { PATH: trustedPath() },
        // In a session of its own, the watchdog does not get the Ctrl-C that ends the host.
        detached: true,
        stdio: ["pipe", "ignore", "ignore"],
      });
    } catch {
      return undefined;
    }
    const forget = () => {
      if (this.#child === child) this.#child = undefined;
    };
    child.on("error", forget).on("exit", forget).unref();
    child.stdin?.on("error", forget);
    return child;
  }
}
