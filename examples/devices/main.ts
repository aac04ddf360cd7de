// A schedule starts a chat while the laptop is away. The phone is notified, the laptop wakes, and the phone approves a diff.
// The laptop is killed after the edit and restarted, and the result arrives once. Run it with: npx tsx examples/devices/main.ts
// This file is the server. A script stands in for the model, and the calls of `wake` and `openApp` for the person.
import { type ChildProcess, fork } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Client } from "toolferry/client";
import { createToolServer } from "toolferry/server";
import { openApp } from "./phone.js";

const home = mkdtempSync(join(tmpdir(), "toolferry-devices-"));
const file = join(home, "site", "config.ini");
mkdirSync(join(home, "site"));
writeFileSync(file, "retries = 1\n");

const server = createToolServer({
  secret: randomBytes(32),
  policy: { trust: "ask" },
  waitForClientMs: 3_600_000, // how long a call waits for a device that is away
  resumeWindowMs: 300_000, // how long a device has to restart in the middle of a call
});
const { url } = await server.listen();

// Neither token names a conversation. The laptop runs tools, and only the phone can approve.
const laptopToken = await server.issueToken({ subject: "user-42", can: ["host"] });
const phoneToken = await server.issueToken({ subject: "user-42", can: ["answer"] });
let laptop: ChildProcess | undefined;
let phone: Promise<Client> | undefined;

function wake(...flags: string[]): ChildProcess {
  const env = { ...process.env, TOOLFERRY_TOKEN: laptopToken };
  laptop = fork(new URL("laptop.ts", import.meta.url), [url, home, ...flags], { env });
  return laptop;
}

// A real server would send a push notification here.
server.on("clientNeeded", ({ subjects, name, need }) => {
  console.log(`[push] To ${subjects.join(", ")}: "${name}" is waiting for an ${need}.`);
  if (need === "approval") phone = openApp(url, phoneToken);
  else wake("--crash-after-edit").once("exit", restart);
});

function restart(this: ChildProcess): void {
  if (this.killed) return; // by the clean-up below
  console.log(`[laptop] Killed. The server still has ${server.stats().pendingCalls} open call.`);
  wake().once("exit", (code) => code && process.exit(code));
}

try {
  console.log("[schedule] Starting the nightly chat. No device is connected.");
  const conversation = server.conversation("nightly");
  await conversation.invite({ subject: "user-42", device: "laptop" });
  await conversation.invite({ subject: "user-42", device: "phone" });

  const calls = [
    { id: "call_1", name: "read", args: { path: "config.ini" } },
    { id: "call_2", name: "edit", args: { path: "config.ini", old_string: "retries = 1", new_string: "retries = 3" } },
  ];
  for (const call of calls) {
    const outcome = await conversation.dispatch(call);
    console.log(`[agent] ${call.name}: ${outcome.ok ? "ok" : outcome.text}`);
  }
  console.log(`[disk] config.ini holds: ${readFileSync(file, "utf8").trim()}`);
} finally {
  if (laptop?.kill()) await once(laptop, "exit");
  await (await phone)?.close();
  await server.close();
  rmSync(home, { recursive: true, force: true });
}
