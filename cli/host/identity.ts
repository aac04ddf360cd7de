// What stays the same from one run of a host to the next. A change here would cut hosts off from their chats and state.

import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { basename, posix, win32 } from "node:path";
import { decodeJwt } from "jose";
import type { Environment } from "../../client/os/describe-environment.js";
import { MAX_ID_LENGTH } from "../../protocol/limits.js";

const digest = (...parts: string[]): string =>
  createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 16);

/** `laptop:/home/ada/site`. The machine's domain is left out, since it changes with the network. */
export function defaultName({ machine, root }: Pick<Environment, "machine" | "root">): string {
  const name = `${machine.split(".")[0]}:${root}`;
  return name.length <= MAX_ID_LENGTH ? name : `${name.slice(0, 200)}…${digest(name)}`.toWellFormed();
}

/** The subject that a token claims, if it is a JWT. An application's own kind of token need not say. */
export function subjectOf(token: string | undefined): string | undefined {
  try {
    const { sub } = decodeJwt(token ?? "");
    return typeof sub === "string" ? sub : undefined;
  } catch {
    return undefined;
  }
}

/** The server's address without credentials and query, which may hold a password or a key. */
export const serverOf = ({ protocol, host, pathname }: URL): string =>
  `${protocol}//${host}${pathname.replace(/^\/$/, "")}`;

/** The name of the state folder for one server, subject and root. It starts with the root's name, for people to read. */
export function stateName(url: URL, subject: string | undefined, root: string): string {
  const server = serverOf(url).replace(/^http/, "ws").replace(/\/$/, "");
  const label = basename(root).replace(/\W+/g, "-").replace(/^-|-$/g, "").slice(0, 40);
  return `${label || "root"}-${digest(server, subject ?? "", root)}`;
}

/** The folder that holds this user's state folders, in the system's usual place. */
export function statesFolder(platform = process.platform, env = process.env, home = homedir()): string {
  const { join, isAbsolute } = platform === "win32" ? win32 : posix;
  // The XDG specification says to ignore a relative path.
  const chosen = (path: string | undefined): string | undefined => (path && isAbsolute(path) ? path : undefined);
  const base =
    platform === "win32"
      ? (chosen(env.LOCALAPPDATA) ?? join(home, "AppData", "Local"))
      : (chosen(env.XDG_STATE_HOME) ??
        join(home, platform === "darwin" ? "Library/Application Support" : ".local/state"));
  return join(base, "toolferry", "hosts");
}
