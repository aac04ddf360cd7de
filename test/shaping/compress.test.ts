import { expect, test, vi } from "vitest";
import { after, hangs, pass } from "../guards/start-guards.js";
import { numbered, startEcho } from "./start-echo.js";

const LOG = numbered(500).join("\n");

async function startCompress(compress: unknown, server: object = {}) {
  const logger = { debug() {}, info() {}, error() {}, warn: vi.fn() };
  return { ...(await startEcho({ maxResultChars: 1000, compress, logger, ...server })), logger };
}

test("a compressor replaces the excerpt, and is asked only about what is too long", async () => {
  const compress = vi.fn(async () => "A summary. \ud83d");
  const { give } = await startCompress(compress);
  expect((await give("short")).text).toBe("short");
  expect(await give(LOG)).toMatchObject({ text: "A summary. \ufffd", output: LOG });
  expect(compress.mock.calls).toMatchObject([[LOG, { maxChars: 1000, name: "echo", conversationId: "test" }]]);
});

test.each([
  ["throws", () => JSON.parse("{")],
  ["rejects", () => Promise.reject(new Error("no"))],
  ["gives too much", () => "x".repeat(1001)],
  ["gives no text", () => undefined],
])("one that %s is logged, and the excerpt is used", async (_, compress) => {
  const { give, logger } = await startCompress(compress);
  expect(await give(LOG)).toMatchObject({ ok: true, text: expect.stringMatching(/^line 0 .*left out/s) });
  expect(logger.warn).toHaveBeenCalledTimes(1);
});

test.each([
  ["30 s", false, 30_000],
  ["1 s of a cancellation", true, 1000],
])("one that hangs is given up within %s, and the result is kept", async (_, cancel, ms) => {
  const compress = vi.fn<any>(hangs);
  const { give, conversation } = await startCompress(compress);
  const pending = give(LOG);
  await pass(0);
  if (cancel) void conversation.cancel();
  expect(await after(ms, pending)).toMatchObject({
    ok: true,
    durationMs: ms,
    text: expect.stringContaining("left out"),
  });
  expect(compress.mock.calls[0][1]).toMatchObject({ signal: { aborted: true } });
});

test("its allowance leaves room for the way to the spooled text", async () => {
  const { give } = await startCompress((_: string, { maxChars }: any) => "x".repeat(maxChars), { spool: true });
  const { text } = await give(LOG);
  expect(text).toHaveLength(1000);
  expect(text).toMatch(/^x+\n\[This is shortened.*read_result with the id "result_/);
});
