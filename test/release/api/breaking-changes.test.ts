// The comparison of types can fail: each case edits a copy of the release's declarations.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { RELEASED_ROOT } from "../released.js";
import { breakingChanges } from "./breaking-changes.js";
import { scratchPackage } from "./scratch-package.js";

type Edit = [file: string, from: string, to: string];

function breaksAfter(edits: Edit[]): string[] {
  const { root, remove } = scratchPackage();
  onTestFinished(remove);
  for (const name of ["package.json", "dist"]) cpSync(join(RELEASED_ROOT, name), join(root, name), { recursive: true });
  for (const [file, from, to] of edits) {
    const path = join(root, "dist", `${file}.d.ts`);
    const text = readFileSync(path, "utf8");
    expect(text).toContain(from);
    writeFileSync(path, text.replace(from, to));
  }
  return breakingChanges(RELEASED_ROOT, root);
}

const SERVER = "server/tool-server";
const SQLITE = "server/store/sqlite/index";
const CONVERSATION = "server/conversation";

const BREAKS: [Edit, string][] = [
  [
    ["server/store/redis/index", "export declare function redisStore", "export {}; declare function redisStore"],
    "redis.redisStore: removed",
  ],
  [
    ["server/store/redis/index", "export interface RedisStoreOptions", "interface RedisStoreOptions"],
    "redis.RedisStoreOptions: removed",
  ],
  [[SERVER, "heartbeatMs?:", "beatMs?:"], "server.createToolServer(options).heartbeatMs: removed"],
  [
    [SERVER, "secret?: string | Uint8Array", "secret?: string"],
    "server.createToolServer(options).secret: no longer has Uint8Array<ArrayBufferLike>",
  ],
  [
    [SERVER, "conversation(id: string)", 'conversation(id: "c1")'],
    'server.ToolServer.conversation(id): was string, is "c1"',
  ],
  [
    [SERVER, "use(hooks: Hooks)", "use(hooks: Hooks, name: string)"],
    "server.ToolServer.use(name): is new and required",
  ],
  [
    [SERVER, "stats(): ServerStats", "stats(): ServerStats | undefined"],
    "server.ToolServer.stats(): may now be undefined",
  ],
  [[SQLITE, "path: string;", "path: string; mode: number;"], "sqlite.sqliteStore(options).mode: is new and required"],
  [[SQLITE, "ttlMs?:", "ttlMs:"], "sqlite.sqliteStore(options).ttlMs: is now required"],
  [[CONVERSATION, "forget(): Promise<void>;", ""], "server.Conversation.forget: removed"],
  [[CONVERSATION, "reroute(listener?:", "reroute(listener:"], "server.Conversation.reroute(listener): is now required"],
  [
    [CONVERSATION, "calls: readonly BatchCall[]", "calls: BatchCall[]"],
    "server.Conversation.dispatchBatch(calls): no longer takes a readonly array",
  ],
  [["protocol/outcome", '| "circuit_open"', ""], 'protocol.ErrorCode: no longer has "circuit_open"'],
  [
    ["protocol/outcome", "retryable: boolean", "retryable?: boolean"],
    "server.Conversation.dispatch().error.retryable: may now be undefined",
  ],
  [
    ["client/listener", "peers: Peer[];", "peers?: Peer[];"],
    "client.Listener.on(handler)(event).peers: may now be undefined",
  ],
  [
    ["protocol/approval", "covers: string;", "covers: string; changes: string[];"],
    "os.terminalPrompts().approve(request).changes: is new and required",
  ],
];

test("what is removed, narrowed or newly required is found", () => {
  const found = breaksAfter(BREAKS.map(([edit]) => edit));
  expect(BREAKS.map(([, message]) => message).filter((message) => !found.includes(message))).toEqual([]);
});

test("what is added or widened is no break", () => {
  const additions: Edit[] = [
    [SQLITE, "path: string;", "path: string | URL; mode?: number;"],
    [SQLITE, "export interface", "export declare const FORMAT: 1; export interface"],
    [SERVER, "use(hooks: Hooks): void", "use(hooks: Hooks, name?: string): () => void"],
    [SERVER, "stats(): ServerStats", "stats(): ServerStats & { devices: number }"],
    [CONVERSATION, "forget(): Promise<void>;", "forget(): Promise<void>; invite(): void; private inner;"],
    ["protocol/outcome", '| "circuit_open"', '| "circuit_open" | "newer"'],
  ];
  expect(breaksAfter(additions)).toEqual([]);
});
