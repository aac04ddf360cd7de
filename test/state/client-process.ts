// A client with a state folder, for tests to kill. Its one argument is a `Script` as JSON.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { connect } from "toolferry/client";
import { diskState, osTools } from "toolferry/os";
import { markTool } from "./mark-tool.js";

export interface Script {
  url: string;
  folder: string;
  /** The file to which each run of `mark` adds its `id`. */
  runs: string;
  /** The conversations to listen to, as "laptop". */
  listen?: string[];
  /** Stand by as "laptop" instead, and lend the OS tools on the root that the invitation's context names. */
  standBy?: boolean;
  token?: string;
  /** Ask before each call, and answer yes. */
  asks?: boolean;
  watch?: boolean;
  /** Where to kill itself: at a step of a call, or at the nth record that it writes or deletes after it has listened. */
  die?: "prepare" | "prompt" | "approved" | "handler" | { write: number; bytes: "none" | "half" | "all" };
}

const script: Script = JSON.parse(process.argv[2] ?? "");
const { die } = script;
const kill = (): void => void process.kill(process.pid, "SIGKILL");

function dieAtWrite({ write, bytes }: Extract<Script["die"], object>): void {
  const { writeSync } = fs;
  let writes = 0;
  fs.writeSync = ((fd: number, data: Buffer, start: number, length: number, position?: number) => {
    // Writes of a header, at position 0, are not counted, since a timer makes some of them.
    if (!position || ++writes !== write) return writeSync(fd, data, start, length, position);
    writeSync(fd, data, start, { none: 0, half: length >> 1, all: length }[bytes], position);
    return kill();
  }) as typeof fs.writeSync;
  syncBuiltinESMExports();
}

let prepared = 0;
const tool = markTool(script.runs, {
  prepare() {
    if (die === (++prepared === 1 ? "prepare" : "approved")) kill();
  },
  run() {
    if (die === "handler") kill();
  },
});
function approve() {
  if (die === "prompt") kill();
  return { decision: "allow", scope: "conversation" } as const;
}

const state = diskState(script.folder);
const client = await connect({ url: script.url, token: script.token, state });
client.on("error", ({ code, message }) => process.send?.({ code, message }));
const options = { tools: [tool], approve, trust: script.asks ? "ask" : "full", watch: script.watch } as const;
for (const conversationId of script.listen ?? ["c1"]) {
  const listener = await client.listen(conversationId, { name: "laptop", info: "first", ...options });
  listener.on("message", (data) => listener.send({ echo: data }));
}
if (script.standBy) {
  await client.standBy({
    name: "laptop",
    join: ({ context }) => ({ ...options, tools: [tool, ...osTools({ ...(context as { root: string }), state })] }),
  });
}
if (typeof die === "object") dieAtWrite(die);
process.send?.("ready");
