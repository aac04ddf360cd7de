import { ToolferryError } from "../../../protocol/errors.js";
import type { ToolResult } from "../../../protocol/frames.js";
import type { Series } from "../../seen-tickets.js";
import type { RecordFile } from "./record-file.js";

/** What a listener was registered with, and a second `Listen` cannot change. */
export interface SavedListener {
  conversationId: string;
  name?: string | undefined;
  watch: boolean;
  approves: boolean;
  acceptsRemoteApprovals: boolean;
  /** Whether it is a device's, and if so the `context` of its invitation. */
  invited: boolean;
  context: unknown;
}

/** A call that a new process must not treat as new. */
export interface SavedCall {
  conversationId: string;
  listenerId?: number | undefined;
  callId: string;
  /** `asked` means that the server was told of a prompt, and so believes that the call waits for `ToolCallProceed`. */
  stage: "asked" | "started" | "finished";
  result?: ToolResult;
}

/** The records of `calls.state`, by the first part of their keys. */
interface Records {
  session: { url: string; clientId: string; secret: string };
  /** The tickets that have left the ledger. */
  settled: [name: string, series: Series][];
  /** The `seq` of the last numbered frame that was delivered. */
  received: number;
  /** The next `listenerId`. */
  listenersMade: number;
  /** By `listenerId`. */
  listener: SavedListener;
  /** By ticket. */
  call: SavedCall;
}

type Kind = keyof Records;

const keyOf = (kind: Kind, id: string): string => JSON.stringify([kind, id]);

/** The saved session. Without its `session` record nothing can be resumed, so no call can be sent a second time. */
export class CallFile {
  /** Records that could not be written. No call starts until they have been. */
  readonly #unsaved = new Map<string, unknown>();

  constructor(
    private readonly file: RecordFile,
    readonly report: (error: ToolferryError) => void,
  ) {}

  get<K extends Kind>(kind: K, id = ""): Records[K] | undefined {
    return this.file.get(keyOf(kind, id)) as Records[K] | undefined;
  }

  has(kind: Kind, id: string): boolean {
    return this.file.has(keyOf(kind, id));
  }

  /** The ids of a kind's records, in the order of their last writes. */
  ids(kind: Kind): string[] {
    return this.file.keys().flatMap((key) => {
      const [itsKind, id] = JSON.parse(key) as [string, string];
      return itsKind === kind ? [id] : [];
    });
  }

  /** @throws ToolferryError unless this record, and every record before it, has been written. */
  writeCall(ticket: string, call: SavedCall): void {
    for (const [key, value] of this.#unsaved) {
      this.file.set(key, value);
      this.#unsaved.delete(key);
    }
    this.file.set(keyOf("call", ticket), call);
  }

  /** Writes a record now if it can, and otherwise before the next call's. Returns whether it was written now. */
  note<K extends Exclude<Kind, "call">>(kind: K, value: Records[K], id = ""): boolean {
    const key = keyOf(kind, id);
    this.#unsaved.delete(key);
    if (this.attempt(() => this.file.set(key, value))) return true;
    this.#unsaved.set(key, value);
    return false;
  }

  /** Keeps the next process from resuming, until the unsaved records have been written. Returns whether it could. */
  suspendSession(): boolean {
    const key = keyOf("session", "");
    return this.attempt(() => {
      const session = this.#unsaved.get(key) ?? this.file.get(key);
      this.#unsaved.delete(key);
      this.file.delete(key);
      if (session) this.#unsaved.set(key, session);
    });
  }

  delete(kind: Kind, id = ""): void {
    this.#unsaved.delete(keyOf(kind, id));
    this.attempt(() => this.file.delete(keyOf(kind, id)));
  }

  /** Forgets the session and its calls. The session goes first, so that a crash leaves no session with part of a ledger. */
  endSession(): void {
    if (!this.suspendSession()) return;
    for (const kind of ["session", "settled", "received"] as const) this.delete(kind);
    for (const ticket of this.ids("call")) this.delete("call", ticket);
  }

  flush(): Promise<void> {
    return this.file.flush();
  }

  /** Runs `task`, and reports a failure of the file in place of throwing it. */
  attempt(task: () => void): boolean {
    try {
      task();
      return true;
    } catch (error) {
      if (!(error instanceof ToolferryError)) throw error;
      this.report(error);
      return false;
    }
  }
}
