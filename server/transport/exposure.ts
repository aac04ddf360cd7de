import type { IncomingMessage } from "node:http";
import { BlockList, isIP } from "node:net";

/** Who may reach the server at all. */
export interface ExposureOptions {
  /**
   * The browser origins that may connect, such as `https://app.example.com`. Where given, it always applies.
   * A server without authentication refuses every origin that is not listed.
   */
  allowedOrigins?: readonly string[];
  /** Lets a server without `secret` or `authenticate` be reached from other machines, by anyone. */
  allowUnauthenticatedRemote?: boolean;
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8, "ipv4");
LOOPBACK.addAddress("::1", "ipv6");

const PROXY_HEADERS = ["forwarded", "x-forwarded-for", "x-real-ip"];

const ADVICE = "Set secret or authenticate, or allowUnauthenticatedRemote: true.";

export function isLoopback(address: string | undefined): boolean {
  const family = isIP(address ?? "");
  return address === "localhost" || (family !== 0 && LOOPBACK.check(address ?? "", family === 4 ? "ipv4" : "ipv6"));
}

/** The checks made before any WebSocket exists. */
export class Exposure {
  readonly #origins: ReadonlySet<string> | undefined;
  readonly #localOnly: boolean;

  constructor(
    options: ExposureOptions,
    private readonly unauthenticated: boolean,
  ) {
    const { allowedOrigins } = options;

    this.#origins = allowedOrigins && new Set(allowedOrigins.map(normalOrigin));
    this.#localOnly = unauthenticated && options.allowUnauthenticatedRemote !== true;
  }

  /** Why the server may not be bound to this address, if it may not. */
  bindProblem(address: string): string | undefined {
    if (!this.#localOnly || isLoopback(address)) return undefined;
    return `A server without authentication accepts only loopback, and "${address}" is wider. ${ADVICE}`;
  }

  /** Whether `allowedOrigins` is set and has this origin. */
  lists(origin: string): boolean {
    return this.#origins?.has(origin) === true;
  }

  /** Why this request may not be upgraded, if it may not. */
  requestProblem({ headers, socket }: IncomingMessage): string | undefined {
    const proxied = PROXY_HEADERS.some((header) => header in headers);
    if (this.#localOnly && (proxied || !isLoopback(socket.remoteAddress))) {
      return `A server without authentication accepts only direct loopback connections. ${ADVICE}`;
    }
    const origin = headers.origin ?? (headers["sec-websocket-origin"] as string | undefined);
    if (origin === undefined || (this.#origins ? this.#origins.has(origin) : !this.unauthenticated)) return undefined;
    return "This origin is not in the server's allowedOrigins.";
  }
}

/** As a browser would send it. Editors' own schemes have no `URL.origin`, and are taken as written. */
function normalOrigin(origin: string): string {
  if (origin === "null") return origin;
  if (!URL.canParse(origin) || !origin.includes("://") || origin.includes("*")) {
    throw new TypeError(`allowedOrigins: "${origin}" is not an exact origin such as https://app.example.com.`);
  }
  const normal = new URL(origin).origin;
  return normal === "null" ? origin.replace(/(?<!\/)\/$/, "") : normal;
}
