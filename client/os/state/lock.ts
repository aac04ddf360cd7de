// Keeps a state folder to one process. Node has no `flock`, so each system uses what it does have.

import { closeSync, constants, fstatSync, openSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ToolferryError } from "../../../protocol/errors.js";
import { startTimeOf } from "../../process/process-table.js";
import { errorCode } from "../files/refusals.js";

export interface Lock {
  /** Throws if the lock file has been removed, since another process may then hold the folder. */
  check(): void;
  release(): void;
}

/** `O_EXLOCK` of macOS and the BSDs, and libuv's flag for an unshared file on Windows. Node names neither. */
const EXCLUSIVE = process.platform === "win32" ? 0x1000_0000 : 0x20 | constants.O_NONBLOCK;
const HAS_EXCLUSIVE_OPEN = ["win32", "darwin", "freebsd", "openbsd", "netbsd"].includes(process.platform);

/** Two processes that claim at the same moment both step back, and try again after a random pause. */
const MAX_CLAIMS = 5;
const MAX_PAUSE_MS = 20;

/** Takes the folder, unless a living process holds it. */
export function lockFolder(folder: string): Lock {
  const { fd, claim } = HAS_EXCLUSIVE_OPEN ? openExclusively(folder) : claimByName(folder);
  return {
    check() {
      if (fstatSync(fd).nlink > 0) return;
      const message = `The state folder ${folder} has been deleted, or taken by another process. Restart this program.`;
      throw new ToolferryError("state_unavailable", message);
    },
    release() {
      if (claim) rmSync(claim, { force: true });
      closeSync(fd);
    },
  };
}

interface Held {
  fd: number;
  /** The file to remove on release. */
  claim?: string;
}

/** The system drops this lock when its process ends. */
function openExclusively(folder: string): Held {
  try {
    return { fd: openSync(join(folder, "lock"), constants.O_RDWR | constants.O_CREAT | EXCLUSIVE, 0o600) };
  } catch (error) {
    throw errorCode(error) === "EAGAIN" || errorCode(error) === "EBUSY" ? inUse(folder, "another process") : error;
  }
}

/** Each contender makes a file that names its process, and then looks for the files of others that are alive. */
function claimByName(folder: string): Held {
  const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").slice(0, 8);
  // A pid is reused, and after a reboot a start time is too.
  const nameOf = (pid: number): string => `lock-${pid}-${startTimeOf(pid)}-${boot}`;
  const pidOf = (name: string): number => Number(name.split("-")[1]);
  const own = nameOf(process.pid);
  const claim = join(folder, own);
  for (let claims = 1; ; claims++) {
    let fd: number;
    try {
      fd = openSync(claim, "wx", 0o600);
    } catch (error) {
      throw errorCode(error) === "EEXIST" ? inUse(folder, "another thread of this process") : error;
    }
    const others = readdirSync(folder).filter((name) => /^lock-\d+-/.test(name) && name !== own);
    const living = others.find((name) => name === nameOf(pidOf(name)));
    if (!living) {
      for (const dead of others) rmSync(join(folder, dead), { force: true });
      return { fd, claim };
    }
    closeSync(fd);
    rmSync(claim);
    if (claims === MAX_CLAIMS) throw inUse(folder, `process ${pidOf(living)}`);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Math.random() * MAX_PAUSE_MS);
  }
}

export function inUse(folder: string, holder: string): ToolferryError {
  const message = `The state folder ${folder} is in use by ${holder}. End that first, or use another folder.`;
  return new ToolferryError("state_in_use", message);
}
