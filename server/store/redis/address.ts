import { isIP } from "node:net";

/** Where Redis is, as ioredis options. */
export interface Address {
  host: string;
  port: number;
  db: number;
  username: string;
  password: string;
  tls?: { servername?: string };
}

/** Reads the `url` option. Its error never quotes the URL, which may hold a password. */
export function parseAddress(url: string): Address {
  try {
    const { protocol, hostname, port, pathname, username, password, search, hash } = new URL(url);
    if (/^rediss?:$/.test(protocol) && hostname && /^(\/\d*)?$/.test(pathname) && !search && !hash) {
      const host = hostname.replace(/^\[|\]$/g, "");
      return {
        host,
        port: Number(port || 6379),
        db: Number(pathname.slice(1)),
        username: decodeURIComponent(username),
        password: decodeURIComponent(password),
        ...(protocol === "rediss:" && { tls: isIP(host) ? {} : { servername: host } }),
      };
    }
  } catch {
    // The URL parser's error holds the URL, so it is not passed on.
  }
  throw new TypeError(
    "url must be redis://[user:password@]host[:port][/database], or rediss:// for TLS. Percent-encode the password.",
  );
}
