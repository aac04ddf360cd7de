import type { IncomingHttpHeaders } from "node:http";
import { checkDuration, isId } from "../../base/options.js";
import { within } from "../../base/within.js";
import { GRANTABLE, PERMISSIONS, type Permission } from "../hook/peer.js";

/** Who a client is and what it may do. */
export interface Grant {
  subject: string;
  /** The conversations it may join: their ids, a test, or `"*"` for all. */
  conversations: readonly string[] | "*" | ((conversationId: string) => boolean);
  /** `host`, `answer`, `watch` and `send` by default. */
  can?: readonly Permission[];
  /** When its connection is closed unless it has refreshed, in milliseconds since the epoch. */
  expiresAt?: number;
  /** This client's resume window, in place of the server's. */
  resumeWindowMs?: number;
}

/** What `authenticate` returns: a `Grant` whose test may be asynchronous, or which leaves `conversations` to invitations. */
export interface GrantOptions extends Omit<Grant, "conversations"> {
  /** None by default. A test that throws, rejects or takes over 10 s counts as a no. */
  conversations?: readonly string[] | "*" | ((conversationId: string) => boolean | Promise<boolean>);
}

/** What a client presents. */
export interface Credentials {
  token: string | undefined;
  /** Of the upgrade request. If you trust its cookies, also set `allowedOrigins`. */
  headers: IncomingHttpHeaders;
  remoteAddress: string | undefined;
}

/** Returns the client's grant, or nothing to refuse it. If it throws, the client tries again later. */
export type Authenticate = (credentials: Credentials) => Grant | null | undefined | Promise<Grant | null | undefined>;

/** An `Authenticate` that may return `GrantOptions`. */
export type AuthenticateOption = (
  credentials: Credentials,
) => GrantOptions | null | undefined | Promise<GrantOptions | null | undefined>;

/** What a token or `authenticate` allows, as the server holds it. */
export interface Access extends GrantOptions {
  can: readonly Permission[];
  /** The id by which the token can be revoked. */
  tokenId?: string;
  issuedAt?: number;
}

export const ANONYMOUS: Access = { subject: "anonymous", conversations: "*", can: PERMISSIONS };

const TEST_TIMEOUT_MS = 10_000;

/** Whether the access itself covers a conversation. An invitation may still let the client in. */
export function mayJoin({ conversations = [] }: GrantOptions, conversationId: string): boolean | Promise<boolean> {
  if (typeof conversations !== "function") return conversations === "*" || conversations.includes(conversationId);
  try {
    const answer = conversations(conversationId);
    return typeof answer === "object" && answer !== null ? settle(answer) : answer === true;
  } catch {
    return false;
  }
}

async function settle(answer: Promise<boolean>): Promise<boolean> {
  let covered = false;
  const read = async (): Promise<unknown> => (covered = (await answer) === true);
  await within(
    TEST_TIMEOUT_MS,
    read().catch(() => {}),
  );
  return covered;
}

/** The access as a `Grant`, whose test must answer at once. An asynchronous test then says no. */
export function grantOf({ subject, conversations = [], can, expiresAt }: Access): Grant & Pick<Access, "can"> {
  const test = (conversationId: string): boolean => mayJoin({ subject, conversations }, conversationId) === true;
  return { subject, conversations: typeof conversations === "function" ? test : conversations, can, expiresAt };
}

/** Refuses a `Grant` of the wrong shape. A string in place of the list of ids, say, would match each of its substrings. */
export function checkAccess(
  owner: string,
  { subject, conversations = [], can, expiresAt, resumeWindowMs }: GrantOptions,
): void {
  checkDuration(`${owner}: resumeWindowMs`, resumeWindowMs, 0);
  if (!isId(subject)) throw new TypeError(`${owner}: subject must be a string that is not empty.`);
  const isList = Array.isArray(conversations) && conversations.every(isId);
  if (!isList && conversations !== "*" && typeof conversations !== "function") {
    throw new TypeError(`${owner}: conversations must be a list of ids, or "*".`);
  }
  if (can !== undefined && !(Array.isArray(can) && can.every((permission) => GRANTABLE.includes(permission)))) {
    throw new TypeError(`${owner}: can must be a list of ${GRANTABLE.join(", ")}.`);
  }
  if (expiresAt !== undefined && !Number.isFinite(expiresAt)) {
    throw new TypeError(`${owner}: expiresAt must be milliseconds since the epoch.`);
  }
}
