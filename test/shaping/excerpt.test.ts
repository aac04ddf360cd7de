import { createHash } from "node:crypto";
import fc from "fast-check";
import { content } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { after, repeat } from "../guards/start-guards.js";
import { numbered, startEcho } from "./start-echo.js";

const SEEDED = { seed: 6, numRuns: 100 };
const NOTE = /\n?\[(\d+) of (\d+) characters[^\]]*left out\.(?:\]|[^\]]*errors:\]\n([\s\S]*)\[End of the gap\.\])\n/;

function partsOf(text: string) {
  const { 0: note, 1: leftOut, 2: total, 3: errors = "", index } = NOTE.exec(text) as RegExpExecArray;
  return {
    head: text.slice(0, index),
    tail: text.slice(index + note.length),
    leftOut: +leftOut,
    total: +total,
    errors,
  };
}

test("30,000 characters pass as they are, and one more is cut, in the text alone", async () => {
  const { give } = await startEcho();
  expect((await give("x".repeat(30_000))).text).toBe("x".repeat(30_000));
  const outcome = await give("x".repeat(30_001));
  expect(outcome.text.length).toBeLessThanOrEqual(30_000);
  expect(outcome).toMatchObject({ output: "x".repeat(30_001), content: [{ type: "text", text: outcome.text }] });
});

describe.each([500, 777, 4000, 30_000])("at %d characters", (maxResultChars) => {
  test("any text comes out within the limit and well-formed, notes included", async () => {
    const { give } = await startEcho({ maxResultChars, spool: true, guards: { loops: true } });
    const piece = fc.constantFrom("a", "\n", "\r\n", "😀", "\ud83d", "\ude00", "error ", "FAIL\n", "é");
    const runs = fc.array(fc.tuple(piece, fc.nat(Math.floor(maxResultChars / 2))), { maxLength: 12 });
    let round = 0;
    const holds = async (parts: [string, number][]) => {
      const whole = parts.map(([text, count]) => text.repeat(count)).join("");
      const args = { round: ++round };
      const outcomes = await repeat(3, () => give(whole, args));
      for (const { text, content } of outcomes) {
        expect(text.length).toBeLessThanOrEqual(maxResultChars);
        expect(text.isWellFormed()).toBe(true);
        expect(content.map((block: any) => block.text).join("\n")).toBe(text);
      }
      expect(outcomes[2].text).toMatch(/different approach\.\]$/);
    };
    await fc.assert(fc.asyncProperty(runs, holds), { ...SEEDED, numRuns: 40 });
  });

  test("a log keeps whole lines at both ends and its errors once each, and says what is missing", async () => {
    const { give } = await startEcho({ maxResultChars });
    const errors = fc.uniqueArray(fc.integer({ min: 0, max: 2999 }), { maxLength: 3 });
    const word = fc.constantFrom("Error", "FAILED", "panic", "fatal", "Traceback");
    const holds = async (extra: number, at: number[], said: string) => {
      const lines = numbered(3000 + extra);
      for (const index of at) lines[index] = `${said}: E${index}.`;
      const whole = lines.join("\n");
      const { text } = await give(whole);
      const { head, tail, leftOut, total } = partsOf(text);
      expect(whole.startsWith(`${head}\n`) && whole.endsWith(`\n${tail}`)).toBe(true);
      expect([total, head.length + 1 + leftOut + tail.length]).toEqual([whole.length, whole.length]);
      for (const index of at) expect(text.split("\n").filter((line: string) => line === lines[index])).toHaveLength(1);
      expect(text.length).toBeGreaterThan(maxResultChars - 220);
    };
    await fc.assert(fc.asyncProperty(fc.nat(500), errors, word, holds), SEEDED);
  });

  test("one huge line is never cut inside a character", async () => {
    const { give } = await startEcho({ maxResultChars });
    const holds = async (before: number, between: number) => {
      const half = "😀".repeat(maxResultChars);
      const { text } = await give(
        `${"x".repeat(before)}${half}error${"x".repeat(between)}${half}${"x".repeat(before)}`,
      );
      expect(text).not.toContain("\ufffd");
      expect(partsOf(text).errors).toMatch(/😀errorx*😀/u);
    };
    await fc.assert(fc.asyncProperty(fc.nat(3), fc.nat(3), holds), { ...SEEDED, numRuns: 20 });
  });
});

test("JSON keeps each of its errors, and fields that say there is none take no room", async () => {
  const { give } = await startEcho();
  const holds = async (at: number[]) => {
    const rows = numbered(2000).map((name, n) => ({ name, error: at.includes(n) ? `E${n}.` : null, failures: 0 }));
    const outcome = await give(rows);
    expect(outcome.text.length).toBeLessThanOrEqual(30_000);
    for (const index of at) expect(outcome.text).toContain(`E${index}.`);
    expect(outcome.output).toHaveLength(2000);
  };
  await fc.assert(fc.asyncProperty(fc.uniqueArray(fc.nat(1999), { maxLength: 8 }), holds), { ...SEEDED, numRuns: 30 });
});

test("a repeated error does not crowd out another, and a list that is not whole says so", async () => {
  const { give } = await startEcho({ maxResultChars: 2000 });
  const flood = "error: again\n".repeat(1000);
  expect(partsOf((await give(`${flood}fatal: the cause\n${flood}`)).text).errors).toBe(
    "error: again\nfatal: the cause\n",
  );
  const distinct = numbered(1000).map((line) => `error on ${line}`);
  expect((await give(distinct.join("\n"))).text).toContain("The first of its lines that mention errors");
});

test("beside oversized text, a PNG keeps its bytes and its place", async () => {
  const { give } = await startEcho();
  const png = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), Buffer.alloc(300_000, "pixels")]);
  const hash = (data: Uint8Array) => createHash("sha256").update(data).digest("hex");
  const image = { type: "image", mimeType: "image/png", data: png } as const;
  const outcome = await give(content(image, numbered(5000).join("\n"), image, "The end."));
  expect(outcome.content.map((block: any) => (block.data ? hash(block.data) : block.text))).toEqual([
    hash(png),
    outcome.text,
    hash(png),
  ]);
  expect(outcome.text.length).toBeLessThanOrEqual(30_000);
  expect(outcome.text).toMatch(/^line 0 .*The end\.$/s);
});

test("a failure's text is held to the limit, and keeps its warning", async () => {
  const { echo, call } = await startEcho({ maxResultChars: 1000, timeoutMs: 50 });
  echo.does = (_, { progress }) => new Promise(() => progress(numbered(500).join("\n"), { partial: true }));
  const { text } = await after(50, call("echo"));
  expect(text).toMatch(/^Error \(timeout\).*It may have run.*left out.*line 499 of the log$/s);
  expect(text.length).toBeLessThanOrEqual(1000);
});

test.each([
  ["afterCall", { afterCall: () => ({ output: "x".repeat(5000) }) }],
  [
    "aroundCall",
    { aroundCall: () => ({ ok: true, text: "x".repeat(5000), content: content("x".repeat(5000)).blocks }) },
  ],
])("what %s gives is held to the limit too", async (_, hooks) => {
  const { give } = await startEcho({ maxResultChars: 1000, hooks });
  expect(partsOf((await give("short")).text).total).toBe(5000);
});

test.each([
  ...["not ok 7 - adds", "npm ERR! code 1", "zsh: segmentation fault  ./a.out", "Segmentation fault (core dumped)"],
  ...["FAIL sum.test.ts", "thread 'main' panicked", "TypeError: x", ..."✗✕✖✘❌×"].map((mark) => `  ${mark} adds`),
])("the line %j survives as the only mark in a log", async (line) => {
  const { give } = await startEcho({ maxResultChars: 1000 });
  for (const filler of ["a default of ok\n", "it cannot okay 2 × 3\n"]) {
    const { text } = await give(`${filler.repeat(100)}${line}\n${filler.repeat(100)}`);
    expect(text).toContain(`that mention errors:]\n${line}\n[End of the gap.]`);
  }
});
