import { basename } from "node:path";
import type { Streams } from "../output.js";
import type { Layout } from "./layout.js";

const FILE_ERROR =
  /read-only file ?system|permission denied|not permitted|resource busy|\b(EROFS|EACCES|EPERM|EBUSY)\b/i;
const NETWORK_ERROR =
  /unreachable|connection refused|(could ?n[o']t|cannot|failed to|unable to) (connect|resolve)|name resolution|\b(ECONNREFUSED|ENETUNREACH|ENOTFOUND|EAI_AGAIN)\b/i;
/** A failure that prints no cause may still be the sandbox's, if it involves the network or the host's /tmp or /run. */
const OUT_OF_REACH = /\b(curl|wget|ssh|scp|nc|docker|sudo)\b|:\/\/|\/(tmp|run)\//;
/** Errors come last, so only the end of a long output is searched. */
const TAIL_CHARS = 4000;

/** What a model is told when the sandbox may have stopped a command. Programs report that in words of their own. */
export function stoppedNote(command: string, shown: Streams, exitCode: number | null, layout: Layout): string[] {
  const failed = exitCode !== null && exitCode !== 0;
  const printed = [shown.stdout, shown.stderr].map((text) => text.slice(-TAIL_CHARS)).join("\n");
  const hasError = FILE_ERROR.test(printed) || NETWORK_ERROR.test(printed);
  const namesHidden = layout.hidden.some((path) =>
    [command, printed].some((text) => text.includes(`/${basename(path)}`)),
  );
  const missesFile = /no such file|ENOENT/i.test(printed) && /\/(tmp|run)\//.test(printed);
  if (!hasError && !namesHidden && !(failed && (OUT_OF_REACH.test(command) || missesFile))) return [];
  const network = layout.network ? "" : ", and has no network beyond the servers that sandboxed commands started";
  return [
    `The sandbox may have stopped this command. A sandboxed command can write only to the project and its own $TMPDIR, cannot change git's hooks or configuration, cannot see credentials or the host's sockets${network}. If the work needs more, run it again with unsandboxed: true, which asks the user`,
  ];
}

export const undoneNote = (path: string): string =>
  `The sandbox took back a change to ${path}, which decides what runs outside it. If the work needs that change, ask with unsandboxed: true`;
