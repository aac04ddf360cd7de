import { decodeJwt, errors, jwtVerify, SignJWT } from "jose";
import { nanoid } from "nanoid";
import { checkKeys, checkRange } from "../../base/options.js";
import { ToolferryError } from "../../protocol/errors.js";
import { defaultLimits, type Limits, overLimit } from "../../protocol/limits.js";
import { PERMISSIONS, type Permission } from "../hook/peer.js";
import { type Access, checkAccess, type Grant } from "./access.js";

/** What a token says. */
export interface TokenOptions {
  /** Who it is for, such as a user's id. */
  subject: string;
  /** The conversations it may join, or `"*"` for all. A device needs none, since it joins by invitation. */
  conversations?: readonly string[] | "*";
  /** `host`, `answer`, `watch` and `send` by default. */
  can?: readonly Permission[];
  /** One hour by default, and 30 days at most. */
  ttlMs?: number;
  /** Its holder's resume window, in place of the server's: for a page that may be reloaded, say. */
  resumeWindowMs?: number;
}

/** A revocation need be remembered only as long as a token can live. */
export const MAX_TOKEN_TTL_MS = 30 * 24 * 3_600_000;
const AUDIENCE = "toolferry";
/** The most that a `Hello` holds besides its token: its features, and what it takes to resume. */
const HELLO_BYTES = 512;

/** Signs and verifies tokens: JWTs under HS256. */
export class Tokens {
  readonly #key: Uint8Array;

  constructor(secret: string | Uint8Array) {
    this.#key = typeof secret === "string" ? new TextEncoder().encode(secret) : secret;
    if (!(this.#key instanceof Uint8Array) || this.#key.length === 0) {
      throw new TypeError("secret must be a string or bytes, and not empty.");
    }
  }

  /** RFC 7518 asks for a key as long as the hash. */
  get weak(): boolean {
    return this.#key.length < 32;
  }

  /** @throws ToolferryError with the code `too_large`, for a token with which nobody could connect. */
  async issue(options: TokenOptions, issuedAt = Date.now(), limits: Limits = defaultLimits): Promise<string> {
    checkKeys("issueToken", options, ["subject", "conversations", "can", "ttlMs", "resumeWindowMs"]);
    checkAccess("issueToken", options);
    if (typeof options.conversations === "function") throw new TypeError("issueToken: a token cannot hold a function.");
    const { subject, conversations = [], can, resumeWindowMs, ttlMs = 3_600_000 } = options;
    checkRange("ttlMs", ttlMs, 1, MAX_TOKEN_TTL_MS);
    // Fractions of a second are kept, so that a token issued just after a revocation is not caught by it.
    const times = { iat: issuedAt / 1000, exp: (issuedAt + ttlMs) / 1000 };
    const claims = { sub: subject, aud: AUDIENCE, jti: nanoid(), ...times, conversations, can, resumeWindowMs };
    const token = await new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(this.#key);
    if (token.length + Math.min(HELLO_BYTES, limits.maxHelloBytes / 4) <= limits.maxHelloBytes) return token;
    const size = overLimit(`A Hello with this token of ${token.length} bytes`, "maxHelloBytes", limits);
    const advice =
      "List fewer conversations, raise that limit, or test conversation ids with a function in authenticate.";
    throw new ToolferryError("too_large", `issueToken: ${size}. ${advice}`);
  }

  /** @throws ToolferryError with the code `unauthorized` or `token_expired`. */
  async verify(token: string | undefined): Promise<Access> {
    if (!token) throw new ToolferryError("unauthorized", "This server needs a token.");
    try {
      const options = { algorithms: ["HS256"], audience: AUDIENCE, requiredClaims: ["sub", "iat", "exp"] };
      const { payload } = await jwtVerify<Pick<Grant, "conversations" | "can" | "resumeWindowMs">>(
        token,
        this.#key,
        options,
      );
      const { sub: subject = "", conversations, can = PERMISSIONS, jti: tokenId, iat = 0, exp = 0 } = payload;
      const [issuedAt, expiresAt] = [Math.round(iat * 1000), Math.round(exp * 1000)];
      const access = {
        subject,
        conversations,
        can,
        tokenId,
        issuedAt,
        expiresAt,
        resumeWindowMs: payload.resumeWindowMs,
      };
      checkAccess("token", access);
      if (expiresAt - issuedAt > MAX_TOKEN_TTL_MS) throw new RangeError("The token lives too long.");
      return access;
    } catch (error) {
      if (error instanceof errors.JWTExpired) throw new ToolferryError("token_expired", "The token has expired.");
      throw new ToolferryError("unauthorized", "The token is not valid for this server.");
    }
  }
}

export function tokenIdOf(token: string): string {
  try {
    const { jti } = decodeJwt(token);
    if (jti) return jti;
  } catch {
    // The message below says all that the caller needs.
  }
  throw new TypeError("revoke: token must be one that issueToken made.");
}
