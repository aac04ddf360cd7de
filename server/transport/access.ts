import type { IncomingHttpHeaders } from "node:http";
import { checkDuration, isId } from "../../base/options.js";
import { PERMISSIONS, type Permission } from "../hook/peer.js";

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

/** What a token or `authenticate` allows, as the server holds it. */
export interface Access extends Grant {
  can: readonly Permission[];
  /** The id by which the token can be revoked. */
  tokenId?: string;
  issuedAt?: number;
}

const GRANTABLE: readonly Permission[] = [...PERMISSIONS, "dispatch"];

export const ANONYMOUS: Access = { subject: "anonymous", conversations: "*", can: PERMISSIONS };

export function mayJoin({ conversations }: Grant, conversationId: string): boolean {
  if (typeof conversations !== "function") return conversations === "*" || conversations.includes(conversationId);
  try {
    return conversations(conversationId) === true;
  } catch {
    return false;
  }
}

/** Refuses a `Grant` of the wrong shape. A string in place of the list of ids, say, would match each of its substrings. */
export function checkAccess(owner: string, { subject, conversations, can, expiresAt, resumeWindowMs }: Grant): void {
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
