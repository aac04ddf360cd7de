import { checkDuration, checkKeys } from "../../../base/options.js";
import { loadDriver } from "../driver.js";
import { lifetimes } from "../encoding.js";
import type { Store } from "../store.js";
import type { RedisSentinelOptions } from "./address.js";
import { Batches } from "./batches.js";
import type { Settings } from "./connection.js";
import { readWhereabouts } from "./locate.js";
import { Receiver } from "./receiver.js";
import { records } from "./records.js";
import { Sender } from "./sender.js";
import type { RedisTlsOptions } from "./tls.js";

export type { RedisSentinelOptions, RedisTlsOptions };

/** The options of `redisStore`. */
export interface RedisStoreOptions {
  /** `redis://[user:password@]host[:port][/database]`, or `rediss://` for TLS. */
  url: string;
  /** For a `rediss://` URL: a private certificate authority, or a client certificate. */
  tls?: RedisTlsOptions | undefined;
  /** The start of every key: `toolferry` by default. Servers with the same prefix form a cluster. */
  prefix?: string | undefined;
  /** How long a record lives: 24 hours by default. */
  ttlMs?: number | undefined;
  /** How long an operation may take, any wait for a connection included: 2 seconds by default. */
  timeoutMs?: number | undefined;
  /** The default export of `ioredis`, for a bundle. By default the store loads that package itself. */
  driver?: (new (...args: never[]) => object) | undefined;
}

/** The options of `redisStore` for a Redis that Sentinel watches over. */
export interface RedisSentinelStoreOptions extends Omit<RedisStoreOptions, "url"> {
  /** In place of `url`. */
  sentinel: RedisSentinelOptions;
  /** The user on the primary. */
  username?: string | undefined;
  /** The password on the primary. */
  password?: string | undefined;
  /** 0 by default. */
  database?: number | undefined;
}

const OPTIONS = [
  "url",
  "sentinel",
  "username",
  "password",
  "database",
  "tls",
  "prefix",
  "ttlMs",
  "timeoutMs",
  "driver",
];

/** The version of the keys and of what they hold. */
const FORMAT = 1;

/**
 * A store in Redis, which any number of servers can share. Needs the package `ioredis`.
 * It connects in the background, and again whenever the connection is lost.
 * @example
 * createToolServer({ secret, store: redisStore({ url: "redis://127.0.0.1:6379" }), resumeWindowMs: 60_000 });
 */
export function redisStore(options: RedisStoreOptions | RedisSentinelStoreOptions): Store {
  checkKeys("redisStore", options, OPTIONS);
  const { prefix = "toolferry", timeoutMs = 2000 } = options;
  checkDuration("timeoutMs", timeoutMs);
  // A brace would take the place of the hash tag, and a wildcard would match other prefixes in a scan.
  if (typeof prefix !== "string" || !/^[\w.:-]{1,100}$/.test(prefix)) {
    throw new TypeError(`prefix must be 1 to 100 letters, digits or any of "_.:-", not ${JSON.stringify(prefix)}.`);
  }
  const lifetime = lifetimes(options.ttlMs);
  const locate = readWhereabouts(options);
  const shared = {
    Driver: loadDriver<Settings["Driver"]>("redisStore", "ioredis", options.driver),
    root: `${prefix}:v${FORMAT}:`,
    timeoutMs,
  };
  const settings: Settings = { ...shared, locator: locate(shared) };
  const batches = new Batches(settings);
  const sender = new Sender(settings);
  let receiver: Receiver | undefined;
  let closed = false;
  return {
    durable: true,
    ttlMs: lifetime(undefined),
    ...records(batches, settings.root, lifetime),
    check: () => batches.check(),
    bus: {
      send: (node, message) => sender.send(node, message),
      sent: (node) => sender.sent(node),
      listen(node, receive) {
        if (receiver) throw new Error("This store already serves a server. Give each server its own redisStore().");
        if (!closed) receiver = new Receiver(settings, node, receive);
      },
    },
    async close() {
      closed = true;
      receiver?.close();
      await Promise.all([batches.close(), sender.close()]);
      settings.locator.close?.();
    },
  };
}
