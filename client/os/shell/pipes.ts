import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";

/** The reading end of a pipe. `unref`, where there is one, lets this process end while the pipe is open. */
export type Reader = Readable & { unref?(): unknown };

declare const Bun: { file(fd: number): { stream(): ReadableStream } };

/** A pipe from a child to this process. Close `writeFd` once the child has it. */
interface Pipe {
  reader: Reader;
  writeFd: number;
}

/** A child's standard streams. Close `stdin.readFd` too once the child has it. */
export interface Pipes {
  stdout: Pipe;
  stderr: Pipe;
  stdin: { readFd: number; writer: Socket } | undefined;
}

/**
 * Real pipes for the standard streams. Node's own "pipes" are sockets, which Linux cannot open by name, so that
 * `echo x > /dev/stderr` would fail. Gives `undefined`, meaning Node's own, off Linux or if none can be made.
 * @param marker Goes in the pipes' names, so that a process that writes to them can be recognised.
 */
export function openPipes(marker: string, withInput: boolean): Pipes | undefined {
  if (process.platform !== "linux") return undefined;
  const opened: number[] = [];
  const open = (path: string, flags: number) => {
    const fd = openSync(path, flags);
    opened.push(fd);
    return fd;
  };
  const ends = (path: string) => ({
    readFd: open(path, constants.O_RDONLY | constants.O_NONBLOCK),
    writeFd: open(path, constants.O_WRONLY),
  });
  const inputEnds = (path: string) => {
    // The child's end must block, and opening such an end waits until the pipe has a writer.
    const first = ends(path);
    const readFd = open(path, constants.O_RDONLY);
    closeSync(first.readFd);
    return { readFd, writer: new Socket({ fd: first.writeFd, readable: false, writable: true }) };
  };
  let folder: string | undefined;
  try {
    folder = mkdtempSync(join(tmpdir(), "toolferry-pipes-"));
    const paths = [join(folder, `${marker}=stdout`), join(folder, `${marker}=stderr`), join(folder, "stdin")] as const;
    execFileSync("mkfifo", paths, { stdio: "ignore", env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" } });
    const [stdout, stderr] = [ends(paths[0]), ends(paths[1])];
    // Bun's `Socket` cannot write to a file descriptor.
    const stdin = withInput && !process.versions.bun ? inputEnds(paths[2]) : undefined;
    return { stdout: toPipe(stdout), stderr: toPipe(stderr), stdin };
  } catch {
    for (const fd of opened) closeSync(fd);
    return undefined;
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true });
  }
}

function toPipe({ readFd, writeFd }: { readFd: number; writeFd: number }): Pipe {
  if (process.versions.bun) {
    // Bun's `Socket` reads nothing from a file descriptor, and its own stream leaves the descriptor open.
    return { reader: Readable.fromWeb(Bun.file(readFd).stream()).once("close", () => closeSync(readFd)), writeFd };
  }
  return { reader: new Socket({ fd: readFd, readable: true, writable: false }), writeFd };
}
