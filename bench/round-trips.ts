import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect, type ListenOptions } from "toolferry/client";
import { osTools } from "toolferry/os";
import { createToolServer, type Policy } from "toolferry/server";
import { printTable, target, whole } from "./report.js";
import { SLOW_LINK, startSlowProxy } from "./slow-proxy.js";

/** So long that the tools' own work is a fraction of one round trip, and the time taken gives their number. */
const LINK = { ...SLOW_LINK, roundTripMs: 500 };

const approve = () => ({ decision: "allow" }) as const;
const EDIT = [{ name: "edit", args: { path: "notes.txt", old_string: "old", new_string: "new" } }];
const FIVE_LS = Array.from({ length: 5 }, () => ({ name: "bash", args: { command: "ls" } }));

interface Scene {
  policy: Policy;
  calls: { name: string; args: unknown }[];
  host?: Partial<ListenOptions>;
  /** A second device, on a link like the host's. */
  phone?: ListenOptions;
  /** The target. */
  most: number;
}

const SCENES: Record<string, Scene> = {
  "an edit that the policy allows": { policy: { trust: "auto" }, calls: EDIT, most: 1 },
  "an edit that the host asks about": {
    policy: { trust: "auto" },
    calls: EDIT,
    host: { trust: "ask", approve },
    most: 2,
  },
  "an edit that the policy asks about, approved on the host": {
    policy: { trust: "ask" },
    calls: EDIT,
    host: { trust: "ask", approve },
    most: 3,
  },
  "an edit that the policy asks about, approved on another device": {
    policy: { trust: "ask" },
    calls: EDIT,
    host: { acceptRemoteApprovals: true },
    phone: { approve },
    most: 3,
  },
  "five ls in a batch, under a policy": { policy: { trust: "auto" }, calls: FIVE_LS, most: 6 },
};

async function msFor({ policy, calls, host, phone }: Scene): Promise<number> {
  const root = mkdtempSync(join(tmpdir(), "toolferry-bench-"));
  writeFileSync(join(root, "notes.txt"), "old\n");
  const server = createToolServer({ policy, resumeWindowMs: 30_000 });
  const proxy = await startSlowProxy((await server.listen()).port, LINK);
  const devices = [{ tools: osTools({ root }), trust: "auto" as const, ...host }, ...(phone ? [phone] : [])];
  const clients = await Promise.all(
    devices.map(async (options) => {
      const client = await connect({ url: proxy.url });
      await client.listen("c1", options);
      return client;
    }),
  );
  try {
    const conversation = server.conversation("c1");
    // Only a file that has been read can be edited.
    await conversation.dispatch({ id: "read", name: "read", args: { path: "notes.txt" } });
    const batch = calls.map((call, i) => ({ id: `call_${i}`, ...call }));
    const start = performance.now();
    const outcomes = await conversation.dispatchBatch(batch, { turnId: "turn_1" });
    for (const outcome of outcomes) if (!outcome.ok) throw new Error(outcome.text);
    return performance.now() - start;
  } finally {
    await Promise.all(clients.map((client) => client.close()));
    await Promise.all([server.close(), proxy.close()]);
    rmSync(root, { recursive: true });
  }
}

/** How many round trips a turn takes, with the real file and shell tools and a person who answers at once. */
export async function roundTrips(): Promise<void> {
  const rows = [];
  for (const [name, scene] of Object.entries(SCENES)) {
    const ms = await msFor(scene);
    const trips = Math.floor(ms / LINK.roundTripMs);
    rows.push([name, trips, whole(ms)]);
    target(`Round trips for ${name}`, trips, "", "≤", scene.most);
  }
  printTable(`Round trips of ${LINK.roundTripMs} ms each`, ["Turn", "Round trips", "ms"], rows);
}
