// A Redis database as JSON. An RDB file would not do: its expiries are absolute, so Redis would load it empty.
import { Redis } from "ioredis";

export interface RedisDump {
  /** Redis's clock when the dump was taken. */
  takenAt: number;
  /** `payload` is the answer to `DUMP`, in base64. */
  keys: { key: string; ttlMs: number; payload: string }[];
}

async function using<T>(url: string, work: (redis: Redis, now: number) => Promise<T>): Promise<T> {
  const redis = new Redis(url);
  try {
    const [seconds, microseconds] = (await redis.time()).map(Number);
    return await work(redis, seconds * 1000 + Math.floor(microseconds / 1000));
  } finally {
    redis.disconnect();
  }
}

export const dumpRedis = (url: string): Promise<RedisDump> =>
  using(url, async (redis, takenAt) => {
    const keys: RedisDump["keys"] = [];
    for (const key of (await redis.keys("*")).sort())
      keys.push({ key, ttlMs: await redis.pttl(key), payload: (await redis.dumpBuffer(key)).toString("base64") });
    return { takenAt, keys };
  });

/** Loads a dump as if it had been taken `ageMs` ago. Redis's clock cannot be set back, so the expiries move forward. */
export const restoreRedis = (url: string, dump: RedisDump, ageMs: number): Promise<void> =>
  using(url, async (redis, now) => {
    // A record starts with its own expiry, in decimal. Its other bytes stay as the release wrote them.
    const moved = (record: Buffer) => {
      const move = (expiry: string) => String(Number(expiry) + now - ageMs - dump.takenAt);
      return Buffer.from(record.toString("latin1").replace(/^\d+/, move), "latin1");
    };
    for (const { key, ttlMs, payload } of dump.keys.filter(({ ttlMs }) => ttlMs > ageMs)) {
      await redis.restore(key, ttlMs - ageMs, Buffer.from(payload, "base64"));
      const holdsRecords = key.startsWith("toolferry:v1:{");
      if (!holdsRecords) continue;
      if ((await redis.type(key)) === "string") await redis.set(key, moved(await redis.getBuffer(key)), "KEEPTTL");
      else {
        const records = Object.entries(await redis.hgetallBuffer(key));
        await redis.hset(key, Object.fromEntries(records.map(([field, record]) => [field, moved(record)])));
      }
    }
  });
