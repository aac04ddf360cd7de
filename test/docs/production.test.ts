import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { transform } from "esbuild";
import { connect } from "toolferry/client";
import { expect, inject, onTestFinished, test } from "vitest";
import { heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { reservePort } from "../support/ports.js";
import { redisServer, startRedis } from "../support/redis.js";
import { manual } from "./pages.js";

const { blocks } = manual.find(({ path }) => path === "docs/guides/production.md");

/** Runs the guide's file of that name as it stands. */
async function run(name: string, env: Record<string, string>) {
  const { code } = await transform(blocks.find(({ code }) => code.startsWith(`// ${name}`)).code, { loader: "ts" });
  const child = spawn(process.execPath, ["--input-type=module", "--eval", code], {
    cwd: dirname(inject("transpiled")),
    env: { ...process.env, TOOLFERRY_SECRET: "s".repeat(64), ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  child.stdout.on("data", (data) => (output += data));
  const printed = (text: string) => until(() => expect(output).toContain(text));
  return { child, printed, ended: once(child, "close").then(([code]) => ({ code, output })) };
}

test.skipIf(!redisServer)("the guide's node is replaced in mid-call, and the next finishes the turn", async () => {
  const env = { REDIS_URL: (await startRedis()).url, HOST: "127.0.0.1", PORT: String(await reservePort()) };
  const [first, issuer] = await Promise.all([run("node.mts", env), run("token.mts", {})]);
  const token = (await issuer.ended).output.trim();
  await first.printed("listening");
  const url = `ws://127.0.0.1:${env.PORT}/tools`;
  const health = async () => (await fetch(`http://127.0.0.1:${env.PORT}`, { method: "HEAD" })).status;
  expect(await health()).toBe(200);
  await expect(connect({ url })).rejects.toMatchObject({ code: "unauthorized" });

  const client = await connect({ url, token, reconnect: { maxDelayMs: 100 } });
  onTestFinished(() => client.close());
  const greet = heldTool("greet");
  const listener = await client.listen("c1", { tools: [greet.tool] });
  await listener.send("Ada");
  const running = await greet.started();
  expect(running.args).toEqual({ name: "Ada" });

  first.child.kill("SIGTERM");
  await until(async () => expect(await health()).toBe(503));
  await listener.send("Grace");
  expect(await new Promise((resolve) => listener.once("message", resolve))).toContain("Restarting");
  first.child.kill("SIGTERM");
  expect(await first.ended).toEqual({ code: 0, output: expect.not.stringContaining("turn finished") });

  const second = await run("node.mts", env);
  running.finish("Hello, Ada");
  await second.printed('"ok":[true],"msg":"turn finished"');
  expect(greet.runs).toHaveLength(1);
});
