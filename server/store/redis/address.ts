import { isIP } from "node:net";
import { checkTls, type RedisTlsOptions } from "./tls.js";

/** Where Redis is, as ioredis options. */
export interface Address {
  host: string;
  port: number;
  db: number;
  username: string;
  password: string;
  tls?: RedisTlsOptions;
}

/** The Sentinels that know which Redis is the primary. */
export interface RedisSentinelOptions {
  /** The primary's name, as in `sentinel monitor <name>`. */
  name: string;
  /** Each `redis://[user:password@]host[:port]`, with the Sentinel's own password. With `rediss://` the primary has TLS too. */
  urls: readonly string[];
}

/** Reads a URL, which errors call `option`, and the `tls` option. */
export function parseAddress(
  url: string,
  tls: RedisTlsOptions | undefined,
  option = "url",
  defaultPort = 6379,
): Address {
  const address = parseUrl(url, option, defaultPort);
  if (tls === undefined) return address;
  checkTls("tls", tls);
  if (!address.tls) throw new TypeError("tls needs a url that starts with rediss://, since redis:// is not encrypted.");
  return { ...address, tls: { ...tls, servername: tls.servername ?? address.tls.servername } };
}

/** Its error never quotes the URL, which may hold a password. */
function parseUrl(url: string, option: string, defaultPort: number): Address {
  try {
    const { protocol, hostname, port, pathname, username, password, search, hash } = new URL(url);
    if (/^rediss?:$/.test(protocol) && hostname && /^(\/\d*)?$/.test(pathname) && !search && !hash) {
      const host = hostname.replace(/^\[|\]$/g, "");
      return {
        host,
        port: Number(port || defaultPort),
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
    `${option} must be redis://[user:password@]host[:port][/database], or rediss:// for TLS. Percent-encode the password.`,
  );
}
