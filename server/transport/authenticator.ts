import { errorFields, type Logger } from "../../base/log.js";
import { checkId, checkKeys, isText } from "../../base/options.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";
import { sha256 } from "../hook/fingerprint.js";
import { PERMISSIONS } from "../hook/peer.js";
import { type Access, ANONYMOUS, type AuthenticateOption, type Credentials, checkAccess } from "./access.js";
import { MAX_TOKEN_TTL_MS, type TokenOptions, Tokens, tokenIdOf } from "./tokens.js";

/** What to revoke: every token issued to a subject so far, or one token. */
export type Revocation = { subject: string } | { token: string };

/** Revocations are never dropped early, since that would let their tokens back in. */
const MAX_REVOCATIONS = 1_000_000;

/** Decides who gets in: by signed token, by the application's function, or anyone. */
export class Authenticator {
  readonly #tokens: Tokens | undefined;
  /** When each subject or token id was revoked, oldest first. */
  readonly #revoked = new Map<string, number>();

  constructor(
    secret: string | Uint8Array | undefined,
    private readonly authenticate: AuthenticateOption | undefined,
    private readonly log: Logger,
    private readonly limits: Limits,
  ) {
    if (secret !== undefined && authenticate) throw new TypeError("Give either secret or authenticate, not both.");

    this.#tokens = secret === undefined ? undefined : new Tokens(secret);
    if (this.#tokens?.weak) log.warn({}, "the secret is under 32 bytes, so it could be guessed from a token");
  }

  /** True when anyone who reaches the server is let in. */
  get open(): boolean {
    return !this.#tokens && !this.authenticate;
  }

  /** Whether `admit` looks at more than the token. */
  get needsRequest(): boolean {
    return this.authenticate !== undefined;
  }

  async issue(options: TokenOptions): Promise<string> {
    if (!this.#tokens) throw new TypeError("issueToken needs the server's secret option.");
    const revokedAt = this.#revoked.get(subjectKey(options?.subject)) ?? 0;
    return this.#tokens.issue(options, Math.max(Date.now(), revokedAt + 1), this.limits);
  }

  /** @throws ToolferryError whose code is a close cause. */
  async admit(credentials: Credentials): Promise<Access> {
    if (this.open) return ANONYMOUS;
    const access = await (this.#tokens?.verify(credentials.token) ?? this.#ask(credentials));
    if ((access.expiresAt ?? Infinity) <= Date.now())
      throw new ToolferryError("token_expired", "The token has expired.");
    if (this.isRevoked(access)) throw new ToolferryError("revoked", "The token has been revoked.");
    return access;
  }

  /** Returns the revocation in the form that other servers pass to `learn`. */
  revoke(revocation: Revocation): { key: string; at: number } {
    checkKeys("revoke", revocation, ["subject", "token"]);
    if ("subject" in revocation === "token" in revocation)
      throw new TypeError("revoke takes either a subject or a token.");
    if ("subject" in revocation) checkId("revoke: subject", revocation.subject);
    else if (this.open) throw new TypeError("revoke: a server without secret or authenticate takes no tokens.");
    const key = "subject" in revocation ? subjectKey(revocation.subject) : tokenKey(this.#idOf(revocation.token));
    const now = Date.now();
    for (const [old, at] of this.#revoked) {
      if (at + MAX_TOKEN_TTL_MS > now) break;
      this.#revoked.delete(old);
    }
    const earlier = this.#revoked.get(key) ?? 0;
    if (!this.#revoked.delete(key) && this.#revoked.size >= MAX_REVOCATIONS) {
      throw new ToolferryError("limit_reached", `${MAX_REVOCATIONS} revocations are in force. Change the secret.`);
    }
    const at = Math.max(now, earlier + 1);
    this.#revoked.set(key, at);
    return { key, at };
  }

  learn(key: string, at: number): void {
    this.#revoked.set(key, Math.max(at, this.#revoked.get(key) ?? 0));
  }

  isRevoked({ subject, tokenId, issuedAt = 0 }: Access): boolean {
    if (tokenId !== undefined && this.#revoked.has(tokenKey(tokenId))) return true;
    return issuedAt <= (this.#revoked.get(subjectKey(subject)) ?? -1);
  }

  /** The application's own tokens are known by their hashes, so that no token is kept or stored. */
  #idOf(token: string): string {
    if (this.#tokens) return tokenIdOf(token);
    if (!isText(token)) throw new TypeError("revoke: token must be the token that the client gave.");
    return sha256(token);
  }

  async #ask(credentials: Credentials): Promise<Access> {
    // The access counts as issued from when it was asked for, so that a revocation meanwhile catches it.
    const askedAt = Date.now();
    let access: Awaited<ReturnType<AuthenticateOption>>;
    try {
      access = await this.authenticate?.(credentials);
      if (access)
        checkKeys("authenticate's grant", access, ["subject", "conversations", "can", "expiresAt", "resumeWindowMs"]);
      if (access) checkAccess("authenticate", access);
    } catch (error) {
      this.log.error(errorFields(error), "authenticate threw, or returned something that is not a grant");
      throw new ToolferryError("internal_error", "The server could not check the credentials.");
    }
    if (!access) throw new ToolferryError("unauthorized", "The server refused these credentials.");
    const { subject, conversations, can = PERMISSIONS, expiresAt, resumeWindowMs } = access;
    const tokenId = credentials.token ? this.#idOf(credentials.token) : undefined;
    return { subject, conversations, can, expiresAt, resumeWindowMs, tokenId, issuedAt: askedAt };
  }
}

const subjectKey = (subject: string): string => `subject ${subject}`;
const tokenKey = (tokenId: string): string => `token ${tokenId}`;
