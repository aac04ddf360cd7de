import { expect, test } from "vitest";
import { folderWith } from "../cli/folder-with.js";
import { startCli } from "../cli/start-cli.js";
import { certificatesFor, openssl } from "../support/certificates.js";
import { heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { setVariables, startHttpProxy, startTarget } from "./proxies.js";

function commands({ url, token, agentToken }: any, env = {}) {
  const root = folderWith({ "a.txt": "hello\n" })();
  const start = (TOOLFERRY_TOKEN: string, ...args: string[]) =>
    startCli([...args, "--conversation", "c1"], { env: { TOOLFERRY_TOKEN, ...env } });
  return {
    host: () => start(token, "host", url, "--root", root),
    call: (tool = "read") => start(agentToken, "call", url, tool, '{"path":"a.txt"}'),
  };
}

test.skipIf(!openssl)("host and call go through HTTPS_PROXY, to a server with a private authority", async () => {
  const { cert, key, files } = certificatesFor("DNS:agent.test");
  const [target, proxy] = await Promise.all([startTarget({ cert, key }), startHttpProxy()]);
  setVariables({ HTTPS_PROXY: `http://u:hunter2@127.0.0.1:${proxy.port}` });
  const trusting = commands(target, { NODE_EXTRA_CA_CERTS: files.ca });
  const host = trusting.host();
  await host.see(`Connecting to ${target.url} through the proxy ${proxy.url} (HTTPS_PROXY)`);
  await host.see("Connected to conversation c1");
  expect(await trusting.call().ended).toMatchObject({ code: 0, stdout: expect.stringContaining("hello") });
  expect(proxy.asked).toEqual(Array(2).fill({ target: `agent.test:${target.port}`, credentials: "u:hunter2" }));

  const wary = commands(target);
  const advised = { code: 1, stderr: expect.stringContaining("set NODE_EXTRA_CA_CERTS") };
  expect(await Promise.all([wary.host().ended, wary.call().ended])).toMatchObject([advised, advised]);
});

test("a proxy's refusal is named, and loopback does not go through it", async () => {
  const [target, proxy] = await Promise.all([startTarget(), startHttpProxy({ answer: "502 Bad Gateway" })]);
  setVariables({ HTTP_PROXY: proxy.url });
  const far = commands(target);
  const named = { code: 1, stderr: expect.stringMatching(/The proxy .* \(HTTP_PROXY\) .* refused with HTTP 502/) };
  expect(await Promise.all([far.host().ended, far.call().ended])).toMatchObject([named, named]);
  const near = commands({ ...target, url: `ws://127.0.0.1:${target.port}` });
  await near.host().see("Connected to conversation c1");
  expect([(await near.call().ended).code, proxy.asked.length]).toEqual([0, 2]);
});

test("call says that the tool may have run only once the tunnel was open", async () => {
  const [target, proxy] = await Promise.all([startTarget(), startHttpProxy({ answer: "" })]);
  setVariables({ all_proxy: proxy.url });
  const slow = heldTool("slow");
  await (await target.join({ token: target.token })).listen("c1", { tools: [slow.tool] });
  const waiting = commands(target).call("slow");
  await until(() => expect(proxy.asked).toHaveLength(1));
  waiting.child.kill("SIGINT");
  expect(await waiting.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("Cannot reach") });

  proxy.answer = undefined;
  const running = commands(target).call("slow");
  await slow.started();
  proxy.cut();
  expect(await running.ended).toMatchObject({ code: 5, stderr: expect.stringContaining("The tool may have run.") });
});
