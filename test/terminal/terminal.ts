import { PassThrough, Writable } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import { expect, vi } from "vitest";
import { terminalPrompts } from "../../client/terminal/prompts.js";
import { until } from "../support/pair.js";

export const KEY = { up: "\x1b[A", down: "\x1b[B", enter: "\r", escape: "\x1b", ctrlC: "\x03", clear: "\x15" };

/** Reads a screen's text in order: `see` waits for text that came after what it last found. */
export function reader(raw: () => string) {
  let seen = 0;
  const text = () => stripVTControlCharacters(raw());
  async function see(wanted: string) {
    await until(() => expect(text().slice(seen)).toContain(wanted));
    seen = text().indexOf(wanted, seen) + wanted.length;
  }
  return { text, see };
}

/** The prompts on a pair of streams that say they are a terminal. */
export function startTerminal({ columns = 100, rows = 40, ownInterrupt = true } = {}) {
  let written = "";
  const input = Object.assign(new PassThrough(), {
    isTTY: true,
    isRaw: false,
    setRawMode: (isRaw: boolean) => Object.assign(input, { isRaw }),
  });
  const sink = new Writable({
    write(chunk, _encoding, done) {
      written += chunk;
      done();
    },
  });
  const output = Object.assign(sink, { isTTY: true, columns, rows, hasColors: () => true });
  const onInterrupt = vi.fn(() => input.isRaw);
  const prompts = terminalPrompts({ input, output, onInterrupt: ownInterrupt ? onInterrupt : undefined });
  const { text, see } = reader(() => written);
  const base = { conversationId: "c1", callId: "x", name: "bash", effect: "write", covers: "calls of npm" } as const;
  return {
    ...{ ...prompts, input, output, onInterrupt, text, see, raw: () => written },
    ask: (request: object = {}, signal = new AbortController().signal) =>
      prompts.approve({ ...base, args: { command: "ls" }, summary: "Run: ls", ...request }, { signal }) as Promise<any>,
    /** Waits for `cue`, then presses each key. */
    async on(cue: string, ...keys: string[]) {
      await see(cue);
      for (const key of keys) input.write(key);
    },
  };
}
