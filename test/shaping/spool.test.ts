import fc from "fast-check";
import { expect, test } from "vitest";
import { pass, repeat } from "../guards/start-guards.js";
import { numbered, startEcho } from "./start-echo.js";

const LOG = numbered(500).join("\n");
const idIn = (text: string) => /read_result with the id "([^"]+)"/.exec(text)?.[1];

async function startSpool(spool: unknown = true, server: object = {}) {
  const pair = await startEcho({ maxResultChars: 1000, spool, ...server });
  const keep = async (text: string) => idIn((await pair.give(text)).text);
  const held = async (id: unknown, call = pair.call) => (await call("read_result", { id })).ok;
  /** Follows the footers to the end, and gives each page without its own. */
  const follow = async (args: object) => {
    const pages = [];
    for (let offset = 0; ; ) {
      const { text, output } = await pair.call("read_result", { ...args, offset });
      expect(text).toBe(output);
      const footer = text.lastIndexOf("\n[");
      pages.push(text.slice(0, Math.max(0, footer)));
      const next = /offset (\d+)\.\]$/.exec(text)?.[1];
      if (next === undefined) return pages;
      expect(+next).toBeGreaterThan(offset);
      offset = +next;
    }
  };
  return { ...pair, keep, held, follow };
}

test("without the option there is no tool and no id", async () => {
  const { keep, conversation } = await startSpool(false);
  expect(await keep(LOG)).toBeUndefined();
  expect((await conversation.tools()).map(({ name }) => name)).toEqual(["echo"]);
});

test.each([500, 1000.5])("at %d characters, the pages put together are the whole text", async (maxResultChars) => {
  const { keep, follow } = await startSpool(true, { maxResultChars });
  const runs = fc.array(fc.tuple(fc.constantFrom("a", "\n", "😀", "word\n", "\r\n"), fc.nat(400)), { maxLength: 8 });
  const holds = async (parts: [string, number][]) => {
    const whole = `${parts.map(([text, count]) => text.repeat(count)).join("")}${"z".repeat(1001)}`;
    expect((await follow({ id: await keep(whole) })).join("")).toBe(whole);
  };
  await fc.assert(fc.asyncProperty(runs, holds), { seed: 6, numRuns: 40 });
});

test.each([500, 1000, 3000])("at %d characters, a search shows every match whole", async (maxResultChars) => {
  const { keep, follow } = await startSpool(true, { maxResultChars });
  const gaps = fc.array(fc.tuple(fc.constantFrom("a", "\n", "😀"), fc.nat(260)), { minLength: 1, maxLength: 25 });
  const holds = async (parts: [string, number][]) => {
    const whole = `${parts.map(([text, count]) => `${text.repeat(count)}Needle(.*)`).join("")}${"z".repeat(3001)}`;
    const lines = (await follow({ id: await keep(whole), search: "nEEDLE(.*)" })).join("\n").split("\n");
    const seen = new Set();
    for (const line of lines) {
      const [, offset, shown] = /^(\d+): (.*)$/.exec(line) as string[];
      expect(whole.startsWith(shown, +offset)).toBe(true);
      for (const { index } of shown.matchAll(/Needle\(\.\*\)/g)) seen.add(+offset + index);
    }
    expect(seen.size).toBe(parts.length);
  };
  await fc.assert(fc.asyncProperty(gaps, holds), { seed: 6, numRuns: 40 });
});

test("a search gives lines with their offsets, and says when there is nothing", async () => {
  const { keep, call } = await startSpool();
  const id = await keep(LOG);
  const texts = await Promise.all(
    [{ search: "250 OF" }, { search: "absent" }, { offset: 1e6 }].map((args) => call("read_result", { id, ...args })),
  );
  expect(texts.map(({ text }) => text)).toEqual([
    `${LOG.indexOf("line 250")}: line 250 of the log\n[No more matches.]`,
    "[No matches.]",
    `[The result has only ${LOG.length} characters.]`,
  ]);
});

test("a page is not cut or spooled, even beside a note from the loop guard", async () => {
  const { keep, call } = await startSpool(true, { guards: { loops: true } });
  const id = await keep("x".repeat(10_000_000));
  for (const { text, output } of await repeat(3, () => call("read_result", { id, offset: 9_000_000 })))
    expect(text.startsWith(output)).toBe(true);
});

test("the text is what the hooks left of it", async () => {
  const afterCall = ({ name }: any, { text }: any) =>
    name === "echo" ? { output: text.replace("line 250 ", "redacted ") } : undefined;
  const { keep, follow } = await startSpool(true, { hooks: { afterCall } });
  expect((await follow({ id: await keep(LOG) })).join("")).toBe(LOG.replace("line 250 ", "redacted "));
});

test("another conversation can neither read it nor, within its own share, push it out", async () => {
  const { keep, held, neighbour } = await startSpool({ maxCharsPerConversation: 25_000, maxChars: 50_000 });
  const id = await keep(LOG);
  const other = await neighbour();
  expect((await other("read_result", { id })).error).toMatchObject({ category: "not_found" });
  const ids = (await repeat(10, () => other("echo"))).map(({ text }) => idIn(text));
  expect([await held(id), await held(ids[7], other), await held(ids[8], other)]).toEqual([true, false, true]);
});

test("over the total the oldest conversation makes room, and a text that can never fit gets no id", async () => {
  const { keep, held, neighbour } = await startSpool({ maxChars: 15_000 });
  const id = await keep(LOG);
  expect([await keep(LOG + LOG), await held(id)]).toEqual([undefined, true]);
  const newer = await keep(LOG);
  await (await neighbour())("echo");
  expect(await held(newer)).toBe(false);
});

test("a text is kept for an hour, however many come after it", async () => {
  const { keep, held } = await startSpool();
  const id = await keep(LOG);
  await pass(3_599_999);
  const later = await keep(LOG);
  expect(await held(id)).toBe(true);
  await pass(1);
  expect([await held(id), await held(later)]).toEqual([false, true]);
});

test.each(["forget", "resetTaint"])("%s() drops the conversation's texts", async (method) => {
  const { keep, held, conversation } = await startSpool();
  const id = await keep(LOG);
  await (conversation as any)[method]();
  expect(await held(id)).toBe(false);
});
