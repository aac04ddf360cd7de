import { checkKeys, checkOptions, checkString, countFrom, isText } from "../../../base/options.js";
import { type Address, parseAddress, type RedisSentinelOptions } from "./address.js";
import type { Locator, Settings } from "./connection.js";
import { Sentinels } from "./sentinels.js";
import type { RedisTlsOptions } from "./tls.js";

interface Whereabouts {
  url?: string | undefined;
  sentinel?: RedisSentinelOptions | undefined;
  username?: string | undefined;
  password?: string | undefined;
  database?: number | undefined;
  tls?: RedisTlsOptions | undefined;
}

const SENTINEL_PORT = 26379;

/** Checks the options that say where Redis is. Returns a function that starts looking for it, and cannot fail. */
export function readWhereabouts(options: Whereabouts): (settings: Omit<Settings, "locator">) => Locator {
  const { url, sentinel, username, password, database, tls } = options;
  if (sentinel === undefined) {
    if ([username, password, database].some((option) => option !== undefined))
      throw new TypeError("username, password and database go with sentinel. Without it, put them in the url.");
    const address = parseAddress(url as string, tls);
    return () => ({ label: `Redis at ${address.host}:${address.port}`, address });
  }
  if (url !== undefined) throw new TypeError("Give url or sentinel, not both.");
  const checks = { username: checkString, password: checkString, database: countFrom(0) };
  checkOptions("redisStore", { username, password, database }, checks, "");
  const sentinels = readSentinels(sentinel, tls);
  const access = { username: username ?? "", password: password ?? "", db: database ?? 0 };
  const secured = sentinels[0]?.tls ? { ...access, tls: tls ?? {} } : access;
  return (settings) => new Sentinels(settings, sentinel.name, sentinels, secured);
}

function readSentinels(sentinel: RedisSentinelOptions, tls: RedisTlsOptions | undefined): Address[] {
  checkKeys("sentinel", sentinel, ["name", "urls"]);
  const { name, urls } = sentinel;
  if (!isText(name) || /\s/.test(name))
    throw new TypeError('sentinel.name must be the primary\'s name, with no spaces, such as "mymaster".');
  if (!Array.isArray(urls) || urls.length === 0)
    throw new TypeError('sentinel.urls must be a list of URLs, such as ["redis://10.0.0.1:26379"].');
  const addresses = urls.map((url, i) => parseAddress(url, tls, `sentinel.urls[${i}]`, SENTINEL_PORT));
  if (addresses.some(({ db }) => db !== 0))
    throw new TypeError("A Sentinel has no databases. Use the option database.");
  if (new Set(addresses.map((address) => !address.tls)).size > 1)
    throw new TypeError("sentinel.urls must all start with redis://, or all with rediss://.");
  return addresses;
}
