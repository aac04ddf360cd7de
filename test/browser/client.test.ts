import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { bundle, CHROMIUM, launchBrowser, servePage } from "../support/browser.js";
import { collect } from "../support/held-tool.js";
import { CODECS, startServer, until } from "../support/pair.js";
import { startProxy } from "../support/tcp-proxy.js";
import { isLarge, LARGE, SOURCE_TEXT, startLink } from "../wire/slow-pair.js";

const POLICY = "default-src 'none'; script-src 'self'; connect-src ws://127.0.0.1:*";

test("the client bundles for a browser, with nothing of Node's", async ({ annotate }) => {
  const script = await bundle("client/index.ts");
  expect(script).toContain("toolferry.v1.msgpack");
  expect(script).not.toMatch(/["']node:/);
  await annotate(`${Buffer.byteLength(script)} bytes minified, ${gzipSync(script).length} gzipped`);
});

describe.skipIf(!CHROMIUM)("in Chromium, under a CSP without unsafe-eval", () => {
  let browser: any;
  let script: string;
  beforeAll(async () => {
    [browser, script] = await Promise.all([launchBrowser(), bundle("test/browser/page.ts")]);
  });
  afterAll(() => browser?.close());

  async function openPage(codec: string, options: object = {}, startRoute: any = startProxy) {
    const origin = await servePage(script, POLICY);
    const started = await startServer({ allowedOrigins: [origin], resumeWindowMs: 60_000, ...options });
    const proxy = await startRoute(started.port);
    const page = await browser.newPage();
    onTestFinished(() => page.close());
    await page.goto(`${origin}/?${new URLSearchParams({ url: proxy.url, codec })}`);
    const seen = () => page.evaluate("({ ...seen, finishWrite: undefined })");
    const sees = (expected: object) => until(async () => expect(await seen()).toMatchObject(expected));
    return { ...started, proxy, page, seen, sees };
  }

  test.each(CODECS)("runs tools and resumes in %s", async (codec) => {
    const { conversation, call, proxy, page, seen, sees, server } = await openPage(codec);
    await conversation.waitForListener();
    expect((await call("title", { prefix: "The page is " })).output).toBe("The page is Test");
    const data = new Uint8Array(5_000_000).map((_, n) => n % 251);
    expect(Buffer.from((await call("echo", { data })).output).equals(data)).toBe(true);

    const write = call("write");
    await sees({ writes: 1 });
    proxy.cut("server");
    await page.evaluate('seen.finishWrite("written")');
    proxy.reset();
    expect((await write).output).toBe("written");
    await sees({ states: [{ state: "reconnecting" }, { state: "connected", resumed: true }] });
    expect(await seen()).toMatchObject({ writes: 1, violations: [] });

    // The policy was in force all along.
    expect((await call("try_eval")).error.message).toMatch(/unsafe-eval/);
    await sees({ violations: ["eval"] });
    await page.evaluate("client.close()");
    expect(server.stats().listeners).toBe(0);
  });

  test("on a slow link it compresses, lets small calls pass, stops a cancelled upload, and goes on after a cut", async () => {
    const { conversation, call, proxy: link } = await openPage("msgpack", {}, startLink);
    await conversation.waitForListener();
    expect((await call("echo", { data: SOURCE_TEXT })).output === SOURCE_TEXT).toBe(true);
    expect(Math.max(link.bytes.up, link.bytes.down)).toBeLessThan(SOURCE_TEXT.length / 3);

    const late = collect(conversation, "lateReply");
    void call("noise", { length: LARGE.length });
    await link.carried("up", 20_000);
    expect((await call("title", { prefix: "" })).output).toBe("Test");
    await conversation.cancel();
    await until(() => expect(late).toMatchObject([{ outcome: { error: { code: "cancelled", ran: "yes" } } }]));
    expect(link.bytes.up).toBeLessThan(LARGE.length / 2);

    link.speedUp(4e7);
    const before = { ...link.bytes };
    const echoed = call("echo", { data: LARGE });
    for (const direction of ["down", "up"]) {
      await link.carried(direction, 2_000_000);
      link.cut();
    }
    expect(isLarge((await echoed).output)).toBe(true);
    expect(Math.max(link.bytes.up - before.up, link.bytes.down - before.down)).toBeLessThan(LARGE.length * 1.1);
  });

  test("finds a half-open socket, though a page cannot see pings", async () => {
    const { conversation, call, proxy, sees, seen, page } = await openPage("msgpack", { heartbeatMs: 300 });
    await conversation.waitForListener();
    const write = call("write");
    await sees({ writes: 1 });
    proxy.cut("neither");
    await page.evaluate('seen.finishWrite("written")');
    expect([(await write).output, (await seen()).writes]).toEqual(["written", 1]);
  });

  test("a reload fails the write that was running, and the new page takes the next call", async () => {
    const { conversation, call, page, sees, seen } = await openPage("msgpack");
    await conversation.waitForListener();
    const write = call("write");
    await sees({ writes: 1 });
    await page.reload();
    expect((await write).error).toMatchObject({ code: "disconnected", ran: "maybe" });
    expect([(await call("echo", { data: 1 })).output, (await seen()).writes]).toEqual([1, 0]);
  });

  test("a page whose origin is refused is told what to check", async () => {
    const { sees } = await openPage("msgpack", { allowedOrigins: undefined });
    await sees({ refusal: expect.stringContaining("allowedOrigins") });
  });
});
