import type { Argv, Launch } from "../launch.js";
import type { Layout } from "./layout.js";

/** A program, and where and with which variables it starts. */
export type Start = Pick<Launch, "argv" | "cwd" | "env">;

/** The means by which one listener's commands are confined. They share its temporary folder. */
export interface Enclosure {
  /** The temporary folder, as commands see it. */
  readonly temporary: string;
  /** Whether it can run a command under this layout. If not, another must be opened. */
  serves(layout: Layout): boolean;
  /** Turns the start of a command into the start of what confines it. */
  confine(command: Start, layout: Layout, tty: boolean): Promise<Start>;
  close(): void;
}

// node-pty lets later children inherit its terminals, through which a confined command could type into an unconfined one.
const CLOSE_INHERITED = `for fd in /dev/fd/*; do fd=\${fd##*/}; ((fd > 2)) && eval "exec $fd>&-"; done`;

/** Runs `argv` with no open file but its standard streams, after the bash code `first`. */
export function withoutInheritedFiles(bash: string, argv: string[], first = ":"): Argv {
  // With -p, bash runs no BASH_ENV file and imports no functions.
  return [bash, "--norc", "-p", "-c", `${CLOSE_INHERITED}\n${first}\nexec "$@"`, "toolferry-sandbox", ...argv];
}
