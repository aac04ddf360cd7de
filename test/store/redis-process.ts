// Uses a store and closes it. The process ends, with no output, only if that leaves nothing behind.
import { redisStore } from "toolferry/redis";

const url = process.argv[2];
await redisStore({ url }).close();
const store = redisStore({ url, timeoutMs: 200 });
store.bus.listen("a", () => {});
store.bus.send("a", 1);
await store.get({ table: "calls", scope: "c1", key: "k" }).catch(() => {});
store.bus.send("b", 2);
await store.close();
