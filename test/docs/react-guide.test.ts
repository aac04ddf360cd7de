import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, defineTool } from "toolferry/client";
import { expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { Tokens } from "../../server/transport/tokens.js";
import { SLOW } from "../hosts/packed.js";
import { CHROMIUM, launchBrowser } from "../support/browser.js";
import { SECRET } from "../support/serve.js";
import { projectFor } from "./follow.js";

const GUIDE = "guides/react.md";

async function expectRefusals(address: string, token: string) {
  await expect(connect({ url: `ws://${address}/tools` })).rejects.toMatchObject({ code: "unauthorized" });
  await expect(connect({ url: `ws://${address}/other`, token })).rejects.toThrow("HTTP 404");
}

test.skipIf(!CHROMIUM)("the React page runs its tool only after Allow", SLOW, async () => {
  const { run, port } = await projectFor(GUIDE);
  const origin = `http://127.0.0.1:${port}`;
  await (await run(GUIDE, "server.ts")).see(`Open ${origin}`);
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(origin);

  for (const [answer, reply, title] of [
    ["Deny", "A person refused", ""],
    ["Allow", "The title is now Hello.", "Hello"],
  ]) {
    for (const name of ["Ask the agent", answer]) await page.getByRole("button", { name }).click();
    await page.locator("output", { hasText: reply }).waitFor();
    expect(await page.title()).toBe(title);
    expect(await page.locator("section").count()).toBe(0);
  }
  const { token } = await (await fetch(`${origin}/session`, { method: "POST" })).json();
  await expectRefusals(`127.0.0.1:${port}`, token);
});

test("beside Fastify, tools, routes and other sockets share a port", SLOW, async () => {
  const { install, folder, port } = await projectFor(GUIDE);
  await install(["fastify", "@fastify/websocket"]);
  const child = spawn(process.execPath, ["--import", "tsx", "fastify.ts"], {
    cwd: folder,
    env: { ...process.env, TOOLFERRY_SECRET: SECRET },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  const address = `127.0.0.1:${port}`;
  const token = await new Tokens(SECRET).issue({ subject: "ada", conversations: ["c1"] });
  await expectRefusals(address, token);

  const client = await connect({ url: `ws://${address}/tools?from=test`, token, reconnect: false });
  onTestFinished(() => client.close());
  await client.listen("c1", { tools: [defineTool({ name: "greet", run: () => "Hello" })] });
  expect(await (await fetch(`http://${address}/tool-list`)).json()).toMatchObject([{ name: "greet" }]);

  const echo = new WebSocket(`ws://${address}/echo`);
  await once(echo, "open");
  echo.send("ping");
  expect(String((await once(echo, "message"))[0])).toBe("ping");
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
});
