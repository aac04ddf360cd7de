import fc from "fast-check";
import { expect, test } from "vitest";
import { TerminalText } from "../../../base/text/terminal-text.js";
import { until } from "../../support/pair.js";
import { startShell } from "./start-shell.js";

const shown = (...pieces: string[]) =>
  pieces.reduce((text, piece) => text.append(piece), new TerminalText(1e6)).toString();

const SCREENS = [
  ["10%\r50%\r100%\ndone\n", "100%\ndone\n"],
  ["a\r\nb\r\r\n", "a\nb\n"],
  ["abcdef\rXY", "XYcdef"],
  ["working...\r          \rok\n", "ok\n"],
  ["working...\r\x1b[Kok", "ok"],
  ["working...\x1b[2K\x1b[1Gok", "ok"],
  ["|\b/\b-\bx 🌑\b🌒", "x 🌒"],
  ["N\bNAME _\bx", "NAME x"],
  ["a 1%\nb 1%\n\x1b[2Aa 99%\nb 99%\n", "a 99%\nb 99%\n"],
  ["keep\none\ntwo\n\x1b[2F\x1b[Jnew\n", "keep\nnew\n"],
  ["one\ntwo\x1b[2K\x1b[1A\x1b[2K\x1b[Gthree", "three"],
  ["old\n\x1b[H\x1b[2J\x1b[3Jnew", "new"],
  ["before\n\x1b[?1049h\x1b[H\x1b[2Jmenu\x1b[?1049lafter", "before\nafter"],
  ["n: \x1b71\x1b82\x1b83", "n: 3"],
  ["\x1b[?25l\x1b[38:2::1:2:3mred\x1b(B\x1b[m\x07\x1b[?25h", "red"],
  ["\x1b]0;title\x07\x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\", "link"],
  ["\x1b]stray\nnext", "stray\nnext"],
  ["a\x1b[3Cb\x1b[999999999B\x1b[999999999A", "a   b"],
  ["a\tb  \n./x\0./y\0", "a\tb  \n./x␀./y␀"],
];

test.each(SCREENS)("%j is shown as %j, however it is split", (printed, text) => {
  expect([shown(printed), shown(...printed)]).toEqual([text, text]);
});

test("plain text comes through exactly, whatever its lines and pieces", () => {
  const run = fc.tuple(fc.constantFrom("a", "\n", "b\n", " ", "😀", "\t"), fc.constantFrom(1, 2, 99, 100, 101, 12_000));
  const piece = fc.array(run, { maxLength: 4 }).map((runs) => runs.map(([text, count]) => text.repeat(count)).join(""));
  const exact = fc.property(
    fc.array(piece, { maxLength: 5 }),
    (pieces) => void expect(shown(...pieces) === pieces.join("")).toBe(true),
  );
  fc.assert(exact, { seed: 1, numRuns: 300 });
});

test("a progress bar is its last frame in the text, and all its frames in the output", async () => {
  const { bash, call } = await startShell();
  const command = String.raw`for n in {1..1000}; do printf '\r\033[32m[%4d/1000]\033[0m' $n; done; echo`;
  const { text, output } = await bash(command);
  expect([text, output.stdout.split("\r").length]).toEqual(["[1000/1000]", 1001]);
  const { task_id } = (await bash(command, { background: true })).output;
  expect((await call("task_wait", { task_id })).text).toBe(`[1000/1000]\n[${task_id}: exit code 0]`);
});

/** Every line but one mentions an error, and is of a test that passed. */
const testLog = (lines: number) =>
  `seq -f 'test %.0f of the error handling passed' ${lines / 2}; echo 'FAIL the one'; seq -f 'test %.0f of fatal input passed' ${lines / 2}`;

test.each([
  ["the server", {}, {}, 4000],
  ["the client", { maxOutputChars: 1000 }, {}, 4000],
  ["both", {}, { maxResultChars: 1000 }, 100_000],
  ["a low maxValueBytes", {}, { limits: { maxValueBytes: 100_000 } }, 4000],
])("the failure in the middle of a log survives cutting by %s", async (_, options, server, lines) => {
  const { bash } = await startShell(options, { server });
  const { text, output } = await bash(testLog(lines));
  expect(text).toMatch(/^test 1 of.*left out.*\nFAIL the one\n.*of fatal input passed$/s);
  expect(output.stdout).toMatch(/^[^F]+\[\.\.\. \d+ characters omitted[^F]+$/);
});

test("the spool has the whole of the output", async () => {
  const { bash, call } = await startShell({}, { server: { spool: true } });
  const [id] = /result_[\w-]{10}/.exec((await bash(testLog(4000))).text);
  let whole = "";
  for (let offset = "0"; offset; ) {
    const [, page, next] = /^(.*)\n\[Characters [^\]]*?(?:offset (\d+)\.|the end\.)\]$/s.exec(
      (await call("read_result", { id, offset })).text,
    );
    whole += page;
    offset = next;
  }
  expect(whole.split("\n")).toHaveLength(4001);
});

test("a cancelled command's text has its failure and its last frame", async () => {
  const { bash } = await startShell();
  const stop = new AbortController();
  let streamed = "";
  const onProgress = ({ stdout }) => {
    streamed += stdout;
  };
  const command = String.raw`echo 'FAIL early'; seq 5000; printf '1%%\r99%%'; sleep 90`;
  const outcome = bash(command, {}, { signal: stop.signal, onProgress });
  await until(() => expect(streamed).toContain("99%"));
  stop.abort();
  const { text, output } = await outcome;
  expect(text).toMatch(/FAIL early.*5000\\n99%"/);
  expect(output.stdout).toMatch(/^\[earlier output left out\].*1%\r99%$/s);
});
