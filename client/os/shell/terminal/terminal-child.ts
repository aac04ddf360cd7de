import { randomBytes } from "node:crypto";
import { constants } from "node:os";
import type { IPty } from "@lydell/node-pty";
import { describeThrown } from "../../../../protocol/errors.js";
import type { Argv, Spawn } from "../launch.js";
import { notStarted } from "../launch-checks.js";
import type { OutputLimits } from "../output.js";
import { Keys } from "./keys.js";
import { COLUMNS, ROWS, ScreenOutput } from "./screen-output.js";

/** The command is paused while this much of its output waits to be drawn, and gets no answers while as much input waits. */
const MAX_BACKLOG = 100_000;

// Node can lose the last output of a terminal that closes. So this script runs the command, prints an invisible mark,
// and keeps the terminal open until the host answers with that mark. Ctrl-C must end the command, and not the script.
const KEEP_OPEN = String.raw`
trap : INT QUIT
"$@"
code=$?
printf '\033]777;%s\007' "$MARK"
while read -rt 5 line && [[ $line != *"$MARK" ]]; do :; done 2> /dev/null
exit $code`;

/** What node-pty's terminals have on Unix, beyond its types. */
interface UnixPty extends IPty {
  fd: number;
  /** The stream that owns `fd`. */
  _socket: { destroyed: boolean };
  on(event: "close", listener: () => void): void;
}

/** How to run one command on a terminal. */
export interface OnTerminal {
  /** Goes around the command's own bash, inside any sandbox. */
  around(bash: Argv): Argv;
  spawn: Spawn;
}

/** @throws ToolError if this host cannot make terminals. */
export async function onTerminal(limits: OutputLimits): Promise<OnTerminal> {
  const { spawnPty, Terminal } = await loadPeers();
  const mark = randomBytes(8).toString("hex");
  const endMark = `\x1b]777;${mark}\x07`;

  const spawn: Spawn = ({ argv: [program, ...args], cwd, env }, marker, onText) => {
    const variables = Object.entries({ ...env, [marker]: "1" }).filter(([, value]) => value !== undefined);
    const pty = spawnPty(program, args, {
      cols: COLUMNS,
      rows: ROWS,
      cwd,
      env: Object.fromEntries(variables),
    }) as UnixPty;
    const keys = new Keys(pty.fd, () => pty._socket.destroyed);
    const output = new ScreenOutput(Terminal, limits, (reply) => keys.unsent < MAX_BACKLOG && keys.send(reply));
    let undrawn = 0;
    let held = "";
    let ended = false;
    const append = (text: string) => {
      if (text === "") return;
      undrawn += text.length;
      if (undrawn > MAX_BACKLOG) pty.pause();
      output.append(text, () => {
        undrawn -= text.length;
        if (undrawn === 0) pty.resume();
      });
      onText("stdout", text);
    };
    pty.onData((piece) => {
      if (ended) return;
      const text = held + piece;
      const markAt = text.indexOf(endMark);
      const lastEscape = text.lastIndexOf("\x1b");
      const mayBeginMark = lastEscape >= 0 && endMark.startsWith(text.slice(lastEscape));
      const cut = markAt >= 0 ? markAt : mayBeginMark ? lastEscape : text.length;
      held = text.slice(cut);
      append(text.slice(0, cut));
      ended = markAt >= 0;
      if (ended) keys.send(`${mark}\n`);
    });
    return {
      pid: pty.pid,
      started: Promise.resolve(),
      onExit: (listener) => pty.onExit(({ exitCode, signal }) => listener(exitCode, signalName(signal))),
      outputClosed: new Promise<void>((resolve) => pty.on("close", resolve)),
      output,
      input: keys,
      finish() {
        ended = true;
        keys.close();
      },
      // node-pty closes the terminal when its first process exits.
      closeOutput() {},
    };
  };
  // With -p, this bash runs no BASH_ENV file, which the command's own bash will.
  return {
    around: (bash) => [bash[0], "--norc", "-p", "-c", KEEP_OPEN.replaceAll("$MARK", mark), "bash", ...bash],
    spawn,
  };
}

function signalName(signal: number | undefined): NodeJS.Signals | null {
  const names = Object.keys(constants.signals) as NodeJS.Signals[];
  return names.find((name) => constants.signals[name] === signal) ?? null;
}

async function loadPeers() {
  const instead = "Run the command without tty, where task_input still reaches its stdin";
  if (process.platform === "win32" || process.versions.bun) {
    throw notStarted(`Not run: tty does not work on Windows or in Bun. ${instead}.`, {});
  }
  try {
    // A bundler lets a missing package pass only where its import is awaited directly in a `try`.
    const pty = await import("@lydell/node-pty");
    const xterm = await import("@xterm/headless");
    // xterm is CommonJS: Node has its exports only under `default`, and tsx only at the top.
    return { spawnPty: pty.spawn, Terminal: xterm.Terminal ?? xterm.default.Terminal };
  } catch (cause) {
    const [why] = describeThrown(cause).split("\n");
    const install = "ask the user to install them beside toolferry: npm install @lydell/node-pty @xterm/headless";
    const message = `Not run: tty needs two optional packages, which this host could not load (${why}). ${instead}, or ${install}`;
    throw notStarted(message, { category: "not_found", cause });
  }
}
