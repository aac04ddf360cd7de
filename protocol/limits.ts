const KiB = 1024;
const MiB = 1024 * KiB;

/** Limits on what is sent over a socket. The server states its limits in `Welcome`, and the client keeps to them. */
export interface WireLimits {
  /** One WebSocket message. Larger frames travel in chunks. */
  maxMessageBytes: number;
  /** One value: a call's arguments, a result, a progress update or a conversation message. */
  maxValueBytes: number;
  /** Array items and object properties in one value, at all depths. */
  maxValueItems: number;
  /** Keys of any one object in a value. A server of release 0.1.0 states none. */
  maxObjectKeys?: number | undefined;
  /** Nesting of one value. */
  maxDepth: number;
}

/** Every bound that a server enforces. Set any of them in the `limits` option. */
export interface Limits extends WireLimits {
  /** Bytes a socket may send before its `Hello` is accepted. */
  maxHelloBytes: number;
  /** How long a new socket may take to have its `Hello` accepted. */
  helloTimeoutMs: number;
  /** Open sockets, and separately, clients inside their resume window. */
  maxConnections: number;
  /** Conversations that one client may listen to at once. */
  maxListenersPerConnection: number;
  /** Tools that one listener may offer. */
  maxToolsPerListener: number;
  /** One listener's tool definitions together, as JSON. */
  maxSchemaBytes: number;
  /** Calls without an outcome, on the whole server. */
  maxPendingCalls: number;
  /** Calls without an outcome, in one conversation. */
  maxPendingCallsPerConversation: number;
  /** Results of `forward` that have arrived before the `dispatch` that collects them, on the whole server. */
  maxEarlyReplies: number;
  /** The total size of the results that wait for their `dispatch`. */
  maxEarlyReplyBytes: number;
  /** How long a result waits for its dispatch. */
  earlyReplyTtlMs: number;
  /**
   * Call ids remembered for a listener that replies without tickets. Beyond this many, the listener must send tickets.
   */
  maxUsedCallIds: number;
  /** Bytes queued for one client that is slow or away. */
  maxUnsentBytes: number;
}

/** The limits of a server that sets none. */
export const defaultLimits: Readonly<Limits> = {
  maxMessageBytes: 4 * MiB,
  maxValueBytes: 32 * MiB,
  maxValueItems: 2_000_000,
  maxObjectKeys: 500_000,
  maxDepth: 128,
  maxHelloBytes: 8 * KiB,
  helloTimeoutMs: 10_000,
  maxConnections: 100_000,
  maxListenersPerConnection: 1024,
  maxToolsPerListener: 1024,
  maxSchemaBytes: 2 * MiB,
  maxPendingCalls: 1_000_000,
  maxPendingCallsPerConversation: 200_000,
  maxEarlyReplies: 10_000,
  maxEarlyReplyBytes: 128 * MiB,
  earlyReplyTtlMs: 300_000,
  maxUsedCallIds: 10_000,
  maxUnsentBytes: 96 * MiB,
};

/** Conversation ids, call ids, turn ids, tickets and listener names are held in tables, so they are short. */
export const MAX_ID_LENGTH = 512;

/** How many large frames may be on their way in pieces at once, in each direction of a socket. */
export const MAX_UNFINISHED_FRAMES = 8;

/** The longest delay that `setTimeout` supports. A longer delay fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** The message for anything that is over a limit, so that every such message names the option and its value. */
export function overLimit<Name extends keyof Limits>(what: string, name: Name, limits: Pick<Limits, Name>): string {
  return `${what} is over the limit (${name} = ${limits[name]})`;
}

/** The `info` of a listener or a device, which is stored and sent to every watcher. */
export const MAX_INFO_BYTES = 8 * KiB;

/** A listener reports this many of its own standing grants to the server, the newest ones. */
export const MAX_REPORTED_GRANTS = 100;
