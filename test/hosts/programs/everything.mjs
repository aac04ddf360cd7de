// Both ends in one program, for a bundler. It makes the calls that its argument lists, and prints their outcomes.
import Sqlite from "better-sqlite3";
import Redis from "ioredis";
import { connect } from "toolferry/client";
import { mcpHost, readMcpConfig } from "toolferry/mcp-host";
import { diskState, osTools } from "toolferry/os";
import { redisStore } from "toolferry/redis";
import { createToolServer } from "toolferry/server";
import { sqliteStore } from "toolferry/sqlite";

const {
  calls = [],
  store,
  withoutDriver,
  nativeBinding,
  redisUrl,
  ripgrepPath,
  mcpConfig,
} = JSON.parse(process.argv[2]);

class Database extends Sqlite {
  constructor(path, options) {
    super(path, { ...options, nativeBinding });
  }
}

const stores = {
  sqlite: () => sqliteStore({ path: "calls.db", driver: withoutDriver ? undefined : Database }),
  redis: () => redisStore({ url: redisUrl, driver: withoutDriver ? undefined : Redis }),
};

async function main() {
  const server = createToolServer({ secret: "s".repeat(32), store: stores[store]?.(), resumeWindowMs: 60_000 });
  const { url } = await server.listen();
  const state = diskState("state");
  const client = await connect({ url, state, token: await server.issueToken({ subject: "me", conversations: "*" }) });
  const mcp = mcpHost(mcpConfig ? (await readMcpConfig(mcpConfig)).servers : {});
  await mcp.listen(client, "c1", { tools: osTools({ root: "root", ripgrepPath, state }), trust: "full" });
  const texts = [];
  for (const [id, [name, args]] of calls.entries()) {
    const outcome = await server.conversation("c1").dispatch({ id: `call_${id}`, name, args }, { turnId: "t1" });
    texts.push(outcome.ok ? outcome.text : outcome.error.message);
  }
  await mcp.close();
  await client.close();
  await server.close();
  console.log(JSON.stringify(texts));
}

void main();
