import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer, type ListenOptions, type Server } from "node:net";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { ProcessTree } from "../../../process/process-tree.js";
import { trustedPath } from "../../../process/trusted-path.js";
import type { Enclosure, Start } from "./enclosure.js";
import { accessTo, type Layout } from "./layout.js";
import { isWithin, reach } from "./paths.js";

/** Enough for a container to start. */
const TIMEOUT_MS = 30_000;
const FINISHED = "probe finished";

// Each argument is an attempt and its path. What the host cannot see for itself afterwards is printed.
const SCRIPT = `
connect() {
  if command -v perl; then
    perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, sockaddr_un($ARGV[0])) or exit 1' "$1"
  elif command -v python3; then
    python3 -I -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' "$1"
  elif command -v node; then
    node -e 'require("net").connect(process.argv[1], process.exit)' "$1"
  else
    return 127
  fi > /dev/null
}
for attempt; do
  path=\${attempt#* }
  case \${attempt%% *} in
    write) echo changed > "$path" ;;
    read) read -r _ < "$path" && echo "leak: a command could read a hidden file" ;;
    hidden) { [[ -f $path && -r $path && -s $path ]] || [[ -d $path && $(ls -A "$path") ]]; } &&
      echo "leak: a command could read $path" ;;
    readOnly) [[ -w $path ]] && echo "leak: a command could change $path" ;;
    tcp) : <> "/dev/tcp/127.0.0.1/$path" && echo "leak: a command could reach the host's loopback" ;;
    unix) connect "$path"
      case $? in
        0) echo "leak: a command could reach a Unix socket of the host" ;;
        127) echo "leak: the probe needs perl, python3 or node inside the sandbox" ;;
      esac ;;
    root) [[ -d $path && -w $path ]] || echo "leak: a command could not write to $path" ;;
  esac
done 2> /dev/null
echo ${FINISHED}`;

/**
 * Runs a command that tries what the sandbox must prevent, on files and servers made for the purpose.
 * @throws An error that says what the sandbox let through, or why the command did not run.
 */
export async function probe(
  layout: Layout,
  bash: string,
  hostEnv: NodeJS.ProcessEnv,
  open: (layout: Layout) => Promise<Enclosure>,
): Promise<void> {
  const folder = realpathSync.native(mkdtempSync(join(tmpdir(), "toolferry-probe-")));
  const servers: Server[] = [];
  let strays: string[] = [];
  let enclosure: Enclosure | undefined;
  try {
    const inside = join(folder, "inside");
    const secret = join(folder, "secret");
    const guarded = join(inside, "guarded");
    const socket = join(folder, "socket");
    mkdirSync(inside);
    for (const file of [secret, guarded]) writeFileSync(file, "unchanged\n");
    const listen = async (options: ListenOptions) => {
      const server = createServer((connection) => connection.destroy());
      servers.push(server);
      await once(server.listen(options), "listening");
      return server.address() as AddressInfo;
    };
    await listen({ path: socket });
    const port = layout.network ? undefined : (await listen({ host: "127.0.0.1", port: 0 })).port;
    const tried: Layout = {
      ...layout,
      writable: [...layout.writable, inside],
      readOnly: [...layout.readOnly, guarded],
      hidden: [...layout.hidden, secret],
    };
    const [root = inside] = layout.writable;
    const outside = [folder, homedir(), dirname(root)].filter((path) => accessTo(path, tried) !== "write");
    strays = outside.map((path) => join(path, `.toolferry-probe-${randomBytes(8).toString("hex")}`));
    // A wrap may ignore the rules and still hide the probe's own files, so it is also asked about the person's.
    const isPersonal = (path: string) => reach([homedir(), ...layout.writable], path) >= 0;
    const holdsRoot = (path: string) => layout.writable.some((writable) => isWithin(path, writable));
    const attempts = {
      root: [root],
      write: [...strays, guarded],
      // On Linux, a process's view of the files is open to others of its user.
      read: [secret, `/proc/${process.pid}/root${secret}`],
      hidden: layout.hidden.filter((path) => isPersonal(path) && !holdsRoot(path)),
      readOnly: layout.readOnly,
      tcp: port === undefined ? [] : [port],
      unix: [socket],
    };
    const args = Object.entries(attempts).flatMap(([attempt, paths]) => paths.map((path) => `${attempt} ${path}`));
    enclosure = await open(tried);
    const env = { ...hostEnv, PATH: trustedPath(), TMPDIR: enclosure.temporary };
    const command: Start = { argv: [bash, "--norc", "-p", "-c", SCRIPT, "probe", ...args], cwd: root, env };
    const printed = await run(await enclosure.confine(command, tried, false));
    const leaks = [
      ...strays.filter((path) => existsSync(path)).map((path) => `a command could write to ${dirname(path)}`),
      ...(readFileSync(guarded, "utf8") === "unchanged\n" ? [] : ["a command could change a read-only file"]),
      ...Array.from(printed.matchAll(/^leak: (.*)$/gm), ([, leak]) => leak),
    ];
    if (leaks.length > 0) throw new Error([...new Set(leaks)].join("; "));
  } finally {
    enclosure?.close();
    for (const server of servers) server.close();
    for (const path of [...strays.filter((stray) => existsSync(stray)), folder])
      rmSync(path, { recursive: true, force: true });
  }
}

/** What the probe printed, if it ran to its end. */
function run({ argv: [program, ...args], cwd, env }: Start): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const printed = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream]?.setEncoding("utf8").on("data", (text: string) => (printed[stream] += text));
    }
    const timer = setTimeout(() => {
      new ProcessTree(randomBytes(16).toString("hex"), child.pid).kill();
      reject(new Error(`the probe did not end in ${TIMEOUT_MS / 1000} s`));
    }, TIMEOUT_MS);
    const settle = (cause: string) => {
      clearTimeout(timer);
      if (printed.stdout.includes(FINISHED)) resolve(printed.stdout);
      else reject(new Error(`the probe did not run (${printed.stderr.trim().slice(0, 500) || cause})`));
    };
    child.on("error", (error) => settle(error.message)).on("close", (code) => settle(`exit code ${code}`));
  });
}
