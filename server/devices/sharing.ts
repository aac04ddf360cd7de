import { ToolferryError } from "../../protocol/errors.js";
import type { Value } from "../../protocol/value.js";
import type { Listener } from "../hook/listener.js";

/** Small records of a conversation, which every server that uses the conversation has at hand. */
export interface Notes {
  /** Resolves once `read` knows the conversation. Returns nothing if it does already. */
  follow(conversationId: string): Promise<void> | undefined;
  read(conversationId: string): ReadonlyMap<string, Value> | undefined;
  /** Reads the notes without following the conversation, for a client that may have no business there. */
  peek(conversationId: string): Promise<ReadonlyMap<string, Value> | undefined>;
  /** Sets notes, or with `undefined` deletes them. Resolves when every server has seen that. */
  write(conversationId: string, changes: ReadonlyMap<string, Value | undefined>): Promise<void>;
  /** Calls `handler` when a conversation's notes have changed, here or on another server. */
  onChange(handler: (conversationId: string) => void): void;
}

/** What servers say to each other about devices. */
export type DeviceLetter =
  | { kind: "arrived"; subject: string; name: string; session: string }
  | { kind: "dismissed"; conversationId: string; subject: string; device?: string | undefined }
  | { kind: "summon"; conversationId: string; subject: string; name: string; context: unknown };

/** What devices need of the other servers. The cluster implements it, and `alone` stands in where there is none. */
export interface Sharing {
  readonly notes: Notes;
  /** This server's id. */
  readonly node: string;
  isAlive(node: string): Promise<boolean>;
  /** Resolves with the answer of that server's handler, or with nothing after `ms`. */
  ask(node: string, letter: DeviceLetter, ms: number): Promise<unknown>;
  /** Resolves when the other servers have handled the letter. */
  tellAll(letter: DeviceLetter): Promise<unknown>;
  onLetter(handler: (letter: DeviceLetter) => unknown): void;
  /** Calls `handler` when this server's records should be written again. */
  onRepublish(handler: () => void): void;
  /** Resolves when a dispatch on any server would find the listener. */
  published(listener: Listener): Promise<void>;
  /** Runs a write now, and again later if it fails. */
  persist<T>(key: string, write: () => Promise<T>): Promise<T>;
}

/** Invitations are never dropped to make room. */
const MAX_CONVERSATIONS = 1_000_000;

/** For a server without a durable store. */
export function alone(): Sharing {
  const byConversation = new Map<string, Map<string, Value>>();
  const handlers: ((conversationId: string) => void)[] = [];
  const read = (id: string) => (byConversation.size === 0 ? undefined : byConversation.get(id));
  const nothing = async (): Promise<void> => {};
  const notes: Notes = {
    follow: () => undefined,
    read,
    peek: async (conversationId) => read(conversationId),
    async write(conversationId, changes) {
      const own = read(conversationId) ?? new Map<string, Value>();
      const isNew = own.size === 0;
      for (const [key, value] of changes) {
        if (value === undefined) own.delete(key);
        else own.set(key, value);
      }
      if (isNew && own.size > 0 && byConversation.size >= MAX_CONVERSATIONS) {
        const message = `${MAX_CONVERSATIONS} conversations have invitations. Call forget() on those that have ended.`;
        throw new ToolferryError("limit_reached", message);
      }
      if (own.size > 0) byConversation.set(conversationId, own);
      else byConversation.delete(conversationId);
      for (const handler of handlers) handler(conversationId);
    },
    onChange: (handler) => void handlers.push(handler),
  };
  return {
    notes,
    node: "",
    isAlive: async () => false,
    ask: nothing,
    tellAll: nothing,
    onLetter() {},
    onRepublish() {},
    published: nothing,
    persist: (_key, write) => write(),
  };
}
