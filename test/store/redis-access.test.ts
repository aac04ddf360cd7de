import { createServer } from "node:http";
import { inspect } from "node:util";
import { redisStore } from "toolferry/redis";
import { createToolServer } from "toolferry/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startCli } from "../cli/start-cli.js";
import { manual } from "../docs/pages.js";
import { certificatesFor, openssl } from "../support/certificates.js";
import { until } from "../support/pair.js";
import { reservePort } from "../support/ports.js";
import { redisServer, startRedis } from "../support/redis.js";
import { at, openRedis } from "./stores.js";

const documented = manual.flatMap(({ blocks }) => blocks).find(({ code }) => code.startsWith("ACL SETUSER"));
const RULES = documented.code.trim().split(" ").slice(3);
const COMMANDS = RULES.filter((rule) => rule.startsWith("+")).map((rule) => rule.slice(1));

/** A Redis with the user that the manual gives. `setUser` makes that user afresh, with these rules after its own. */
async function startWithUser(...rules: string[]) {
  const redis = await startRedis();
  const setUser = (...more: string[]) => redis.command("acl", "setuser", "toolferry", "reset", ...RULES, ...more);
  await setUser(...rules);
  return { ...redis, setUser, url: `redis://toolferry:PASSWORD@127.0.0.1:${redis.port}` };
}

describe.skipIf(!redisServer)("a Redis user", () => {
  test("needs exactly the commands that the manual lists", async () => {
    const redis = await startWithUser();
    const store = openRedis(redis.url);
    const received: unknown[] = [];
    store.bus.listen("n1", (message) => received.push(message));
    store.bus.send("n1", "hello");
    await store.increment(at("n"), 1);
    await store.delete(at("n"));
    for (let i = 0; i < 16; i++) await store.swap(at(`${i}`, "open"), { from: undefined, to: "n1", value: i });
    await store.delete(at("0", "open"), "n1");
    expect(await store.list("open")).toHaveLength(15);
    await until(async () => {
      const used = [...(await redis.command("info", "commandstats")).matchAll(/^cmdstat_([^:]+)/gm)];
      const byStore = used.map(([, name]) => name).filter((name) => !/^(acl|info|auth|hello|client)/.test(name));
      expect(byStore.sort()).toEqual([...COMMANDS].sort());
    });
    expect([received, await redis.command("acl", "log")]).toEqual([["hello"], []]);
  });

  test("that lacks any of them, the keys or the database is told so at start", async () => {
    const redis = await startWithUser();
    const problem = async (url = redis.url) => {
      const store = openRedis(url);
      return store
        .check()
        .then(() => "none", String)
        .finally(() => store.close());
    };
    for (const command of COMMANDS) {
      await redis.setUser(`-${command}`);
      expect((await problem()).toLowerCase().split(/[\s.']/)).toContain(command);
    }
    await redis.setUser("resetkeys", "~other:*");
    expect(await problem()).toMatch(/may not run GET, .*XREAD on the keys toolferry:v1:\*\.$/);
    await redis.setUser();
    expect([await problem(), await problem(`${redis.url}/1`)]).toEqual(["none", expect.stringContaining("select")]);
  });

  test("without XREAD stops listen, serve and every operation, until it is granted", async () => {
    const redis = await startWithUser("-xread");
    const store = openRedis(redis.url);
    const early = store.get(at("k")).catch(String);
    const logger = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
    const server = createToolServer({ store: openRedis(redis.url), logger });
    onTestFinished(() => server.close());
    const cause = `Redis at 127.0.0.1:${redis.port} cannot be used: its user may not run XREAD`;
    await expect(server.listen()).rejects.toThrow(cause);
    server.attach(createServer());
    await expect.poll(() => inspect(logger.error.mock.calls, { depth: null })).toContain(cause);
    expect(await early).toContain(cause);
    const serve = await startCli(["serve", "--port", "0", "--store", redis.url]).ended;
    expect(serve).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(`error: ${cause}`) });
    await redis.setUser();
    await until(() => store.set(at("k"), 1));
    await until(() => server.listen());
  });

  test("with a wrong password does not stop serve, which names the cause", async () => {
    const redis = await startWithUser();
    const serve = startCli(["serve", "--port", "0", "--store", redis.url.replace("PASSWORD", "hunter2")]);
    await serve.see("Listening on");
    serve.child.kill();
    expect(await serve.ended).toMatchObject({ code: 0, stderr: expect.stringContaining("WRONGPASS") });
  });
});

describe.skipIf(!redisServer || !openssl)("Redis over TLS", () => {
  test("works with a private authority and a client certificate, and checks the name", async () => {
    const { files, ca, cert, key } = certificatesFor("DNS:redis.test");
    const port = await reservePort();
    const args = ["--tls-cert-file", files.cert, "--tls-key-file", files.key, "--tls-ca-cert-file", files.ca];
    await startRedis({ args: ["--tls-port", String(port), ...args] });
    const url = `rediss://127.0.0.1:${port}`;
    const tls = { ca, cert, key, servername: "redis.test" };
    const store = openRedis(url, { tls });
    const received = new Promise((resolve) => store.bus.listen("n1", resolve));
    store.bus.send("n1", "hello");
    expect([await store.increment(at("n"), 2), await received]).toEqual([2, "hello"]);
    for (const [without, cause] of [
      ["ca", /self.signed|unable to verify/],
      ["servername", /does not match certificate/],
    ]) {
      const wary = openRedis(url, { tls: { ...tls, [without]: undefined }, timeoutMs: 100 });
      await expect.poll(() => wary.get(at("n")).catch(String)).toMatch(cause);
    }
  });

  test("refuses settings that could not work", () => {
    const [{ ca, cert }, other] = [certificatesFor("DNS:a.test"), certificatesFor("DNS:b.test")];
    const opening =
      (tls: object, url = "rediss://127.0.0.1:1") =>
      () =>
        redisStore({ url, tls });
    expect(opening({ ca }, "redis://127.0.0.1:1")).toThrow("tls needs a url that starts with rediss://");
    expect(opening({ ca: "ca.pem" })).toThrow("tls.ca must be the contents of a PEM file, not its path.");
    expect(opening({ cert })).toThrow("tls.cert and tls.key must be given together.");
    expect(opening({ cert, key: other.key })).toThrow(/tls cannot be used: .*mismatch/);
    expect(opening({ serverName: "a" })).toThrow('Did you mean "servername"?');
  });
});
