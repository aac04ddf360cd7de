import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

/** A living process. */
export interface ProcessEntry {
  pid: number;
  parent: number;
  /** The leader of its session, or of its process group where the system does not tell the session. */
  leader: number;
  /** The process's start time. Pids are reused, so a process is identified by its pid and start time together. */
  started: string;
  /** Whether `text` is in the process's initial environment or, on Linux, in the path of its stdout or stderr. */
  inherits(text: string): boolean;
}

/** The arguments with which `ps` lists every process, with the environment after the command. */
export const PS_ALL = process.platform === "darwin" ? "-axEww" : "axeww";

/** The living processes that the current process may have started. Empty on Windows. */
export function listProcesses(): ProcessEntry[] {
  if (process.platform === "win32") return [];
  return process.platform === "linux" ? listFromProc() : listFromPs();
}

function listFromProc(): ProcessEntry[] {
  const host = readEntry(process.pid);
  if (!host) return [];
  return readdirSync("/proc").flatMap((name) => {
    const entry = /^\d+$/.test(name) ? readEntry(Number(name)) : undefined;
    return entry && Number(entry.started) >= Number(host.started) ? [entry] : [];
  });
}

/** On Linux, when a process started. Undefined if it has ended. */
export function startTimeOf(pid: number): string | undefined {
  return readEntry(pid)?.started;
}

function readEntry(pid: number): ProcessEntry | undefined {
  const stat = readProcFile(pid, "stat");
  // The program's name comes before these fields, and may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const { 0: state, 1: parent, 3: session, 17: threads, 19: started } = fields;
  if (started === undefined || (state === "Z" && Number(threads) <= 1)) return undefined;
  const inherits = (text: string) => ["environ", "fd/1", "fd/2"].some((name) => readProcFile(pid, name).includes(text));
  return { pid, parent: Number(parent), leader: Number(session), started, inherits };
}

/** Reads a file under /proc/PID or, for a file descriptor, the path that it has open. */
function readProcFile(pid: number, name: string): string {
  try {
    const path = `/proc/${pid}/${name}`;
    return name.startsWith("fd/") ? readlinkSync(path) : readFileSync(path, "utf8");
  } catch {
    // The process has just ended, or is another user's.
    return "";
  }
}

export function listFromPs(): ProcessEntry[] {
  const columns = ["pid", "ppid", "pgid", "state", "lstart", "command"].flatMap((column) => ["-o", `${column}=`]);
  const { stdout } = spawnSync("/bin/ps", [PS_ALL, ...columns], {
    encoding: "utf8",
    env: { LC_ALL: "C" },
    maxBuffer: 64 * 1024 * 1024,
    timeout: 5000,
  });
  const rows = (stdout ?? "").matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z\s]\S* +(\w+ \w+ +\d+ [\d:]+ \d+) (.*)$/gm);
  return Array.from(rows, ([, pid, parent, group, started = "", rest = ""]) => ({
    pid: Number(pid),
    parent: Number(parent),
    leader: Number(group),
    started,
    inherits: (text: string) => rest.includes(text),
  }));
}
