import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { transform } from "esbuild";
import { connect, defineTool } from "toolferry/client";
import { createToolServer } from "toolferry/server";
import { expect, inject, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { manual } from "../docs/pages.js";
import { reservePort } from "../support/ports.js";

const secret = "s".repeat(32);

/** Runs the program in docs/frameworks.md that imports `framework`, as it stands there. */
async function startRecipe(framework: string) {
  const { blocks } = manual.find(({ path }) => path === "docs/frameworks.md");
  const { code } = await transform(blocks.find(({ code }) => code.includes(`from "${framework}"`)).code, {
    loader: "ts",
  });
  const port = await reservePort();
  const child = spawn(process.execPath, ["--input-type=module", "--eval", code], {
    cwd: dirname(inject("transpiled")),
    env: { ...process.env, PORT: String(port), TOOLFERRY_SECRET: secret },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return { child, address: `127.0.0.1:${port}` };
}

test.each(["express", "fastify"])("beside %s, tools, routes and other sockets share a port", async (framework) => {
  const { child, address } = await startRecipe(framework);
  const issuer = createToolServer({ secret });
  const token = await issuer.issueToken({ subject: "ada", conversations: ["c1"] });
  await issuer.close();
  await expect(connect({ url: `ws://${address}/tools` })).rejects.toMatchObject({ code: "unauthorized" });
  await expect(connect({ url: `ws://${address}/other`, token })).rejects.toThrow("HTTP 404");

  const client = await connect({ url: `ws://${address}/tools?from=test`, token, reconnect: false });
  onTestFinished(() => client.close());
  await client.listen("c1", { tools: [defineTool({ name: "greet", run: () => "Hello" })] });
  const response = await fetch(`http://${address}/greet`, { method: "POST" });
  expect(await response.json()).toMatchObject({ ok: true, text: "Hello" });

  if (framework === "fastify") {
    const echo = new WebSocket(`ws://${address}/echo`);
    await once(echo, "open");
    echo.send("ping");
    expect(String((await once(echo, "message"))[0])).toBe("ping");
  }
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
});
