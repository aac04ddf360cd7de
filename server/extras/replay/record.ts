import { appendFileSync, closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { checkFlag, checkOptions, checkString, countUpTo } from "../../../base/options.js";
import { type Hooks, ToolferryError } from "../../index.js";
import { ConversationTable } from "../conversation-table.js";
import { encodeLine, type Line, MAX_RECORDING_MIB } from "./recording.js";

/** What {@link record} takes besides the path. */
export interface RecordOptions {
  /** Record only this conversation. All are recorded by default. */
  conversationId?: string;
  /** Replace a file that is already there. Without it, that is an error. */
  overwrite?: boolean;
  /** The most that one conversation may write: 256 MiB by default. */
  maxBytes?: number;
}

interface Progress {
  tools: Set<string>;
  bytes: number;
  /** Set once a line has been lost. Nothing more is written then, or a replay would silently skip a call. */
  stopped: boolean;
}

const OPTION_CHECKS = {
  conversationId: checkString,
  overwrite: checkFlag,
  maxBytes: countUpTo(MAX_RECORDING_MIB * 2 ** 20),
};

function create(path: string, overwrite: boolean): number {
  mkdirSync(dirname(path), { recursive: true });
  try {
    // Only the owner may read the file, since arguments and results may be secret.
    return openSync(path, overwrite ? "w" : "wx", 0o600);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "EEXIST") throw cause;
    throw new ToolferryError("exists", `record: ${path} already exists. Pass overwrite: true to replace it.`, {
      cause,
    });
  }
}

/**
 * Writes the tools on offer, and each call with its outcome, to a JSON Lines file for {@link replay}. A call's line is
 * in the file by the time its dispatch resolves. A failure to write is a process warning, and changes no outcome.
 * @example
 * server.use(record("test/fixtures/refund.jsonl"));
 */
export function record(path: string, options: RecordOptions = {}): Hooks {
  checkOptions("record", options, OPTION_CHECKS);
  const { conversationId: only, overwrite = false, maxBytes = 256 * 2 ** 20 } = options;
  let file: number | undefined = create(path, overwrite);
  const conversations = new ConversationTable<Progress>(() => ({ tools: new Set(), bytes: 0, stopped: false }));
  const progressOf = (id: string): Progress | undefined =>
    file !== undefined && (only ?? id) === id ? conversations.open(id, undefined) : undefined;
  let seq = 0;

  const closeFile = (): void => {
    const open = file;
    file = undefined;
    if (open !== undefined) closeSync(open);
  };
  const warn = (cause: string): void =>
    process.emitWarning(`The recording ${path} is incomplete: ${cause}.`, "ToolferryWarning");
  const write = (progress: Progress, line: Line): void => {
    if (file === undefined || progress.stopped) return;
    const text = encodeLine(line);
    progress.bytes += Buffer.byteLength(text);
    progress.stopped = progress.bytes > maxBytes;
    if (progress.stopped) return warn(`conversation "${line.conversationId}" is over maxBytes (${maxBytes})`);
    try {
      appendFileSync(file, text);
    } catch (error) {
      warn((error as Error).message);
      closeFile();
    }
  };

  return {
    name: "record",
    offer(tool, { conversationId }) {
      const progress = progressOf(conversationId);
      if (!progress || progress.stopped || progress.tools.has(tool.name)) return undefined;
      progress.tools.add(tool.name);
      write(progress, { type: "tool", conversationId, tool });
      return undefined;
    },
    async aroundCall({ conversationId, childId, nested, name, args }, next) {
      const progress = progressOf(conversationId);
      if (!progress) return next();
      const call = { conversationId, seq: ++seq, childId, nested: nested || undefined, name, args };
      const outcome = await next();
      const { ok, error, content, output, attempts, reused } = outcome;
      const alias = outcome.name === name ? undefined : outcome.name;
      write(progress, { type: "call", ...call, alias, outcome: { ok, error, content, output, attempts, reused } });
      return outcome;
    },
    forget: conversations.forget,
    close() {
      conversations.clear();
      closeFile();
    },
  };
}
