import { BlockList, isIP } from "node:net";

/** A host and port. An IPv6 address has no brackets. */
export interface Endpoint {
  host: string;
  port: number;
}

/** The names and addresses of this machine. A proxy would take them for its own. */
export const LOOPBACK = "localhost, 127.0.0.0/8, ::1, 0.0.0.0, ::";

/** Whether a list in the form of `NO_PROXY` covers the endpoint. No name is looked up. */
export function isListed(list: string, endpoint: Endpoint): boolean {
  return list.split(/[\s,;]+/).some((entry) => entry !== "" && covers(entry.toLowerCase(), endpoint));
}

function covers(entry: string, { host, port }: Endpoint): boolean {
  const [, name = entry, onlyPort] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (onlyPort !== undefined && Number(onlyPort) !== port) return false;
  if (name === "*") return true;
  if (isIP(host)) return name.endsWith(".*") ? host.startsWith(name.slice(0, -1)) : isInRange(host, name);
  const domain = name.replace(/^\*?\.|\.$/g, "");
  return `.${host.replace(/\.$/, "")}`.endsWith(`.${domain}`);
}

/** `range` is an address, with or without a prefix length. Anything else holds no address. */
function isInRange(address: string, range: string): boolean {
  const [, start = "", length] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  const bits = isIP(start) === 4 ? 32 : 128;
  if (!isIP(start) || Number(length) > bits) return false;
  const subnet = new BlockList();
  subnet.addSubnet(start, Number(length ?? bits), familyOf(start));
  return subnet.check(address, familyOf(address));
}

const familyOf = (address: string) => (isIP(address) === 4 ? "ipv4" : "ipv6");
