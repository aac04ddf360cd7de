import { decodeJwt } from "jose/jwt/decode";
import { customAlphabet } from "nanoid";

/** What this tab joins with. It is kept in sessionStorage, which outlives a reload and not the tab. */
export interface Credentials {
  token: string;
  conversation: string;
  /** The listener's name. It is the same after a reload, so that the new page takes the old one's place. */
  name: string;
}

const USUAL_PERMISSIONS = ["host", "answer", "watch", "send"];
const KEYS = ["token", "conversation", "name"] as const;
const suffix = customAlphabet("abcdefghjkmnpqrstuvwxyz23456789", 6);

export const freshName = (): string => `console-${suffix()}`;

/** A token's claims, unverified. They decide only what the page offers: the server does the checking. */
export function claimsOf(token: string): { can: string[]; conversations: string[] } {
  const strings = (list: unknown): string[] | undefined => (Array.isArray(list) ? list.map(String) : undefined);
  try {
    const { can, conversations } = decodeJwt(token);
    return { can: strings(can) ?? USUAL_PERMISSIONS, conversations: strings(conversations) ?? [] };
  } catch {
    return { can: USUAL_PERMISSIONS, conversations: [] };
  }
}

export function remember(credentials: Credentials): void {
  try {
    for (const key of KEYS) sessionStorage.setItem(`toolferry.${key}`, credentials[key]);
  } catch {
    // Where storage is blocked the console works until a reload.
  }
}

export function recall(): Credentials {
  const read = (key: keyof Credentials): string => {
    try {
      return sessionStorage.getItem(`toolferry.${key}`) ?? "";
    } catch {
      return "";
    }
  };
  return { token: read("token"), conversation: read("conversation"), name: read("name") || freshName() };
}

/**
 * Applies a new token or conversation. A new token gets a new name, since a listener cannot replace one that has more
 * access.
 */
export function changed(
  before: Credentials,
  given: { token?: string | null; conversation?: string | null },
): Credentials {
  const token = given.token || before.token;
  const same = token === before.token;
  const conversation = given.conversation || (!same && claimsOf(token).conversations[0]) || before.conversation;
  return { token, conversation, name: same ? before.name : freshName() };
}

/** Reads `token` and `conversation` from the fragment of a console URL. */
export function readUrl(url: string): { token: string | null; conversation: string | null } {
  const fragment = new URLSearchParams(url.slice(url.indexOf("#") + 1));
  return { token: fragment.get("token"), conversation: fragment.get("conversation") };
}

/** Reads the address bar's fragment and clears it, so that the token is not bookmarked or seen on a shared screen. */
export function takeFromUrl(before: Credentials): Credentials {
  const given = readUrl(location.hash);
  history.replaceState(null, "", location.pathname);
  return changed(before, given);
}
