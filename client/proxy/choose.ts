import querystring from "node:querystring";
import { type Endpoint, isListed, LOOPBACK } from "./no-proxy.js";

const DEFAULT_PORTS = { http: 80, https: 443, socks: 1080, socks5: 1080, socks5h: 1080, socks4: 1080, socks4a: 1080 };

/** A proxy, and the credentials for it. */
export interface ProxyServer extends Endpoint {
  scheme: keyof typeof DEFAULT_PORTS;
  username: string;
  password: string;
  /** Names the proxy and the setting that chose it, without the credentials: `http://proxy:3128 (HTTPS_PROXY)`. */
  label: string;
}

interface Setting {
  name: string;
  value: string;
}

export const isSecure = (url: URL): boolean => url.protocol === "wss:" || url.protocol === "https:";

const endpointOf = (url: URL, defaultPort = isSecure(url) ? 443 : 80): Endpoint => ({
  host: url.hostname.replace(/^\[|\]$/g, ""),
  port: Number(url.port || defaultPort),
});

/** The proxy that leads to `url`, if any. A setting that is not given is read from the environment. */
export function chooseProxy(url: URL, given: { proxy?: string; noProxy?: string } = {}): ProxyServer | undefined {
  const direct = `${LOOPBACK}, ${given.noProxy ?? variable("no_proxy")?.value ?? ""}`;
  if (isListed(direct, endpointOf(url))) return undefined;
  if (given.proxy !== undefined) return parseProxy({ name: "the proxy option", value: given.proxy });
  const setting = variable(isSecure(url) ? "https_proxy" : "http_proxy") ?? variable("all_proxy");
  return setting && parseProxy(setting);
}

/** The variable in lower case or else in upper case, which is curl's order. An empty variable counts as unset. */
function variable(lowerCase: string): Setting | undefined {
  // On Windows, `set NAME="value"` keeps the quotes.
  const read = (name: string) => ({ name, value: (process.env[name] ?? "").trim().replace(/^"(.*)"$/, "$1") });
  return [lowerCase, lowerCase.toUpperCase()].map(read).find(({ value }) => value !== "");
}

/** Its errors never quote the value, which may hold a password. */
function parseProxy({ name, value }: Setting): ProxyServer {
  const written = /^[a-z][a-z\d]*:\/\//i.test(value) ? value : `http://${value}`;
  const url = URL.canParse(written) ? new URL(written) : undefined;
  // A "/", "?" or "#" in a password ends the host early, and the user's name would be taken for the proxy's.
  if (!url?.hostname || url.pathname.length > 1 || url.search || url.hash) {
    throw new TypeError(`Cannot use ${name}: write http://[user:password@]host:port, and percent-encode the password.`);
  }
  const scheme = url.protocol.slice(0, -1) as ProxyServer["scheme"];
  if (!Object.hasOwn(DEFAULT_PORTS, scheme)) {
    throw new TypeError(`Cannot use ${name}: its scheme must be one of ${Object.keys(DEFAULT_PORTS).join(", ")}.`);
  }
  const endpoint = endpointOf(url, DEFAULT_PORTS[scheme]);
  return {
    ...endpoint,
    scheme,
    // Unlike `decodeURIComponent`, this keeps a "%" that begins no escape.
    username: querystring.unescape(url.username),
    password: querystring.unescape(url.password),
    label: `${scheme}://${url.hostname}:${endpoint.port} (${name})`,
  };
}
