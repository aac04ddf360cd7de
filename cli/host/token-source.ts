import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { decodeConfig } from "../../base/jsonc.js";
import { ProcessTree } from "../../client/process/process-tree.js";
import { trustedPath } from "../../client/process/trusted-path.js";
import { describeThrown } from "../../protocol/errors.js";
import type { HostOptions } from "./options.js";

/** Where the host gets its token. */
export interface HostToken {
  /** The token of `TOOLFERRY_TOKEN`, or a function that gets a fresh one from a file or a command. */
  source: string | undefined | (() => Promise<string>);
  /** What to do when the server refuses the token. */
  advice: string;
}

/** Far above any token, so that a wrong file or a runaway command is refused quickly. */
const MAX_BYTES = 64 * 1024;
/** Below the 15 s that an attempt to connect may take, so that the message names the command as the cause. */
const COMMAND_TIMEOUT_MS = 10_000;
/** The variable by which the processes of one run of the command are found. */
const MARKER = "TOOLFERRY_TOKEN_RUN";

/** `signal` ends a command that is running. */
export function hostToken({ tokenFile, tokenCommand }: HostOptions, signal: AbortSignal): HostToken {
  if (tokenFile !== undefined) {
    const source = () => readToken(`The token file ${tokenFile}`, fileBytes(tokenFile));
    return { source, advice: `Put a new token in ${tokenFile}.` };
  }
  if (tokenCommand !== undefined) {
    // The command's text is never shown, since it may hold a key.
    const source = () => readToken("The token command", commandOutput(tokenCommand, signal));
    return { source, advice: "Check what --token-command prints." };
  }
  const source = process.env.TOOLFERRY_TOKEN?.trim() || undefined;
  return { source, advice: source ? "Put a new token in TOOLFERRY_TOKEN." : "TOOLFERRY_TOKEN is not set." };
}

async function readToken(origin: string, bytes: Promise<Uint8Array>): Promise<string> {
  try {
    const token = decodeConfig(await bytes).trim();
    if (token === "") throw new Error("it is empty");
    if (/\p{Cc}|^[{"]|^(export )?TOOLFERRY_TOKEN=/u.test(token)) throw new Error("it must be the token alone");
    return token;
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new Error(`${origin} gave no token: ${missing ? "there is no such file" : describeThrown(error)}.`);
  }
}

async function fileBytes(path: string): Promise<Uint8Array> {
  const found = await stat(path);
  if (!found.isFile()) throw new Error("it is not a file that can be read again");
  if (found.size > MAX_BYTES) throw new Error(`it is over ${MAX_BYTES} bytes`);
  return readFile(path);
}

function commandOutput(command: string, signal: AbortSignal): Promise<Uint8Array> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    // In a session of its own, the command can be ended together with all that it started.
    const detached = process.platform !== "win32";
    const env = { ...process.env, PATH: trustedPath(), [MARKER]: randomUUID() };
    const child = spawn(command, { shell: true, detached, env, stdio: ["ignore", "pipe", "pipe"], windowsHide: true });
    let stdout = Buffer.alloc(0);
    let stderr = "";
    const release = (): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", stop);
    };
    const giveUp = (problem: string): void => {
      release();
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
      new ProcessTree(`${MARKER}=${env[MARKER]}`, child.pid).kill();
      reject(new Error(problem));
    };
    const stop = (): void => giveUp("the host is stopping");
    const timer = setTimeout(giveUp, COMMAND_TIMEOUT_MS, `it ran for over ${COMMAND_TIMEOUT_MS / 1000} s`);
    signal.addEventListener("abort", stop);
    child.on("error", (error) => giveUp(error.message));
    child.stdout.on("data", (data: Buffer) => {
      stdout = Buffer.concat([stdout, data]);
      if (stdout.length > MAX_BYTES) giveUp(`it printed over ${MAX_BYTES} bytes`);
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-500)));
    child.on("close", (code, killedBy) => {
      release();
      if (code === 0) return resolve(stdout);
      const lastLine = stderr.trim().split("\n").at(-1);
      reject(new Error(`it exited with ${code ?? killedBy}${lastLine ? ` (${lastLine})` : ""}`));
    });
  });
}
