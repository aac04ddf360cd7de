// bubblewrap's arguments for the two views of the file system: the one that a listener's commands share, and each
// command's own, which is made from the shared one. Whatever a command swaps for a symlink while the next one's mounts
// are made can thus lead only to what is confined already.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import type { Layout } from "./layout.js";
import { entryAt, isWithin, reach, realPath } from "./paths.js";

export const TEMPORARY = "/tmp";
/** Where services keep their sockets. */
const RUNTIME = "/run";

/** In the order in which mounts on one path are made, so that the strictest is on top. */
const KINDS = ["private", "shown", "writable", "pinned", "readOnly", "hidden"] as const;
type Mount = { kind: (typeof KINDS)[number]; path: string };

/** The arguments for the shared view, and a function that gives those for a command's view of a later layout. */
export function views(first: Layout): { shared: string[]; forCommand(layout: Layout): string[] } {
  // With --dev, bubblewrap would nest a second user namespace, and only root could then enter the first.
  const special = ["--proc", "/proc", "--dev-bind", "/dev", "/dev", "--tmpfs", "/dev/shm"];
  const mounts = mountsOf(first).filter(({ kind, path }) => kind !== "pinned" && kind !== "readOnly" && path !== "/");
  // A mount goes when the host replaces the file under it, and a replacement has another change time.
  const version = (path: string) => `${entryAt(path)?.ctimeMs} ${path}`;
  const covered = new Set(mounts.filter(({ kind }) => kind === "hidden").map(({ path }) => version(path)));
  return {
    shared: [first.writable.includes("/") ? "--bind" : "--ro-bind", "/", "/", ...special, ...argumentsFor(mounts)],
    forCommand(layout) {
      const isOwn = ({ kind, path }: Mount) => {
        if (kind === "hidden") return !covered.has(version(path));
        if (kind === "writable") return reach([...layout.hidden, ...layout.readOnly], path) >= 0;
        return kind === "pinned" || kind === "readOnly";
      };
      return ["--bind", "/", "/", "--dev", "/dev", ...argumentsFor(mountsOf(layout).filter(isOwn))];
    },
  };
}

/** The mounts, outermost first, without those that the mount around them makes needless. */
function mountsOf(layout: Layout): Mount[] {
  const paths = {
    ...layout,
    private: [TEMPORARY, RUNTIME].filter(entryAt),
    shown: shownPaths(layout),
    hidden: [...layout.hidden, ...hostSockets()],
  };
  const all = KINDS.flatMap((kind) => Array.from(new Set(paths[kind]), (path) => ({ kind, path })));
  const mounts: Mount[] = [];
  for (const mount of all.sort((a, b) => a.path.length - b.path.length)) {
    const around = mounts.findLast(({ path }) => isWithin(path, mount.path))?.kind;
    const needed = {
      private: true,
      shown: around === "private",
      writable: around !== "writable",
      pinned: true,
      readOnly: true,
      hidden: around !== "private" && around !== "hidden",
    };
    if (needed[mount.kind]) mounts.push(mount);
  }
  return mounts;
}

/** What stays readable of the host's own /tmp and /run. */
function shownPaths({ writable, network }: Layout): string[] {
  // Without the folder around a project in /tmp, a write beside the project would seem to succeed.
  const inTemporary = [...writable, homedir()].flatMap((path) => /^\/tmp\/[^/]+/.exec(path)?.[0] ?? []);
  // NixOS keeps its programs under /run, and systemd the file that names the DNS servers.
  const inRuntime = ["/run/current-system", ...(network ? [realPath("/etc/resolv.conf") ?? ""] : [])];
  return [...inTemporary, ...inRuntime].filter(entryAt);
}

/** The Unix sockets that the host's programs have bound. A read-only mount does not stop a connection to one. */
function hostSockets(): string[] {
  const bound = readFileSync("/proc/net/unix", "utf8").matchAll(/^\S+:(?: +\S+){6} (\/.*)$/gm);
  const paths = new Set(Array.from(bound, ([, path = ""]) => path));
  const real = [...paths].flatMap((path) => (entryAt(path)?.isSocket() && realPath(path)) || []);
  return real.filter((path) => !isWithin("/dev", path));
}

function argumentsFor(mounts: Mount[]): string[] {
  const emptied: string[] = [];
  const args = mounts.flatMap(({ kind, path }) => {
    if (kind === "writable" || kind === "pinned") return ["--bind", path, path];
    if (kind === "shown" || kind === "readOnly") return ["--ro-bind", path, path];
    // The mount forbids devices, so opening the file is refused.
    if (kind === "hidden" && !entryAt(path)?.isDirectory()) return ["--ro-bind", "/dev/null", path];
    if (path !== TEMPORARY && !mounts.some((other) => other.path === path && other.kind === "writable"))
      emptied.push(path);
    return ["--tmpfs", path];
  });
  // An empty folder becomes read-only last, since mounts inside it need their mount points made.
  return [...args, ...emptied.flatMap((path) => ["--remount-ro", path])];
}
