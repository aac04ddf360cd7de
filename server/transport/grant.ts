import type { IncomingHttpHeaders } from "node:http";
import { checkDuration, isId } from "../../base/options.js";
import { PERMISSIONS, type Permission } from "../hook/listener.js";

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

/** What a client presents. */
export interface Credentials {
  token: string | undefined;
  /** Of the upgrade request. If you trust its cookies, also set `allowedOrigins`. */
  headers: IncomingHttpHeaders;
  remoteAddress: string | undefined;
}

/** Returns the client's grant, or nothing to refuse it. If it throws, the client tries again later. */
export type Authenticate = (credentials: Credentials) => Grant | null | undefined | Promise<Grant | null | undefined>;

/** A grant as the server holds it. */
export interface Admitted extends Grant {
  can: readonly Permission[];
  /** For a signed token, what revoking goes by. */
  tokenId?: string;
  issuedAt?: number;
}

const GRANTABLE: readonly Permission[] = [...PERMISSIONS, "dispatch"];

export const ANONYMOUS: Admitted = { subject: "anonymous", conversations: "*", can: PERMISSIONS };

export function mayJoin({ conversations }: Grant, conversationId: string): boolean {
  if (typeof conversations !== "function") return conversations === "*" || conversations.includes(conversationId);
  try {
    return conversations(conversationId) === true;
  } catch {
    return false;
  }
}

/** Refuses a grant that is not of the stated shape: a string of ids, say, would match every part of itself. */
export function checkGrant(owner: string, { subject, conversations, can, expiresAt, resumeWindowMs }: Grant): void {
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
