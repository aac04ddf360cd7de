import { describe, expect, onTestFinished, test, vi } from "vitest";
import { setVariables } from "../proxy/proxies.js";
import { until } from "../support/pair.js";
import { connectMcp, startEndpoint } from "./endpoint.js";
import { lend, sdkServer } from "./lending.js";

describe.each(["2025", "2026"])("a server of revision %s", (revision) => {
  test("text, images, structured output and failures arrive", async () => {
    const { call } = await lend({ s: sdkServer(revision) });
    const mixed = await call("s__mixed");
    expect(mixed.output).toEqual({ count: 1 });
    expect(mixed.content.map((block: any) => block.text ?? Buffer.from(block.data).toString("base64"))).toEqual([
      "Look:",
      "iVBORw0KGgo=",
      "[Attachment: 3 bytes of audio/wav, which cannot be shown]",
      "[Resource note://a]\nA note",
      "[Resource b: note://b]",
      '{"count":1}',
    ]);
    expect((await call("s__fail")).error).toMatchObject({ code: "tool_error", ran: "yes", message: "No such row." });
    const thrown = { code: "tool_error", ran: "yes", message: expect.stringContaining("It broke.") };
    expect((await call("s__throw")).error).toMatchObject(thrown);
  });

  test("progress, cancellation and list changes pass through", async () => {
    const { call, names } = await lend({ s: sdkServer(revision) });
    const updates: unknown[] = [];
    expect((await call("s__steps", {}, { onProgress: (update: unknown) => updates.push(update) })).output).toBe("done");
    expect(updates).toEqual([1, 2].map((progress) => ({ progress, total: 2 })));

    const stop = new AbortController();
    const cancelled = await call("s__wait", {}, { signal: stop.signal, onProgress: () => stop.abort() });
    expect(cancelled.error).toMatchObject({ code: "cancelled", ran: "maybe" });
    await until(async () => expect((await call("s__state")).output.cancellations).toBe(1));

    await call("s__add", { name: "fresh" });
    await until(async () => expect(await names()).toContain("s__fresh"));
    expect((await call("s__fresh")).text).toBe("fresh");
  });
});

test("a server gets its own variables and none of the host's secrets", async () => {
  vi.stubEnv("TOOLFERRY_TOKEN", "host-secret");
  vi.stubEnv("INNOCENT_NAME", "host-secret");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { call } = await lend({ s: { ...sdkServer(), env: { API_KEY: "its own" } } });
  const { env } = (await call("s__state")).output;
  expect(env).toMatchObject({ API_KEY: "its own", PATH: process.env.PATH });
  expect(Object.values(env)).not.toContain("host-secret");
});

test("a server gets the proxy and certificate variables, unless it replaces or unsets them in either case", async () => {
  const network = { https_proxy: "http://p:1", NO_PROXY: "a.test", SSL_CERT_FILE: "/ca.pem", npm_config_cafile: "/ca" };
  setVariables(network);
  for (const [name, value] of Object.entries(network)) vi.stubEnv(name, value);
  const own = { ...sdkServer(), env: { HTTPS_PROXY: "http://own:2" }, unsetEnv: ["no_proxy"] };
  const { call } = await lend({ s: sdkServer(), own });
  expect((await call("s__state")).output.env).toMatchObject(network);
  const { env } = (await call("own__state")).output;
  expect([env.HTTPS_PROXY, env.https_proxy, env.NO_PROXY]).toEqual(["http://own:2", undefined, undefined]);
});

test("an MCP client reaches a stdio server through both halves", async () => {
  const { server } = await lend({ s: sdkServer() });
  const mcp = await connectMcp("SDK 1.x", (await startEndpoint(server)).url());
  const { content, structuredContent } = await mcp.call("s__mixed");
  expect([content[1].data, structuredContent]).toEqual(["iVBORw0KGgo=", { count: 1 }]);
});
