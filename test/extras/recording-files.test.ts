import { readFileSync, writeFileSync } from "node:fs";
import { record, replay } from "toolferry/extras";
import { expect, onTestFinished, test, vi } from "vitest";
import { answering } from "../support/held-tool.js";
import { counter, startRecording, startReplay } from "./recorded.js";

/** A recording of three calls, saved again by `change`. */
async function saved(change: (text: string) => string | Buffer) {
  const { path, call } = await startRecording([counter()]);
  for (let i = 0; i < 3; i++) await call("count", { word: "café" });
  writeFileSync(path, change(readFileSync(path, "utf8")));
  return path;
}
const playThree = (path: string) =>
  startReplay(path).conversation.dispatchBatch(Array(3).fill({ name: "count", args: { word: "café" } }));

test.for<[string, (text: string) => string | Buffer]>([
  ["a byte-order mark and CRLF", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
  ["blank lines", (text) => `\n${text.replaceAll("\n", "\n \n")}`],
  ["no last line end", (text) => text.trimEnd()],
])("a recording with %s replays", async ([, change]) => {
  expect((await playThree(await saved(change))).map(({ output }) => output)).toEqual([1, 2, 3]);
});

test.for<[string, (text: string) => string | Buffer]>([
  ["anywhere", (text) => text.slice(0, -20)],
  ["inside a character", (text) => Buffer.from(text).subarray(0, Buffer.from(text).lastIndexOf("é") + 1)],
])("a last line torn %s is left out, and the miss says so", async ([, change]) => {
  const outcomes = await playThree(await saved(change));
  expect(outcomes.map(({ output }) => output)).toEqual([1, 2, undefined]);
  expect(outcomes[2].text).toContain("its last line was cut off");
});

test.for<[string, (text: string) => string]>([
  ["line 2: it is not one JSON object", (text) => text.replace('"seq":1', '"seq"')],
  ["line 4: it is not one JSON object", (text) => `${text.trimEnd()},\n`],
  ["line 1: it is not one JSON object", () => "Some other file.\n"],
  ["line 2: outcome.error is missing", (text) => text.replace('"ok":true', '"ok":false')],
  [
    "line 3: outcome.output is missing or of the wrong kind",
    (text) => text.replace('"output":2', '"output":{"$bytes":"?"}'),
  ],
  ["two calls have seq 1", (text) => text + text],
])("a damaged recording is refused: %s", async ([message, change]) => {
  const path = await saved(change);
  expect(() => replay(path)).toThrow(message);
});

test("a file of several conversations needs one to be chosen", async () => {
  const { path, call, other } = await startRecording([counter()]);
  await call("count");
  await other.call("count");
  expect(() => replay(path)).toThrow('holds the conversations ["test","other"]. Set conversationId');
  expect(() => replay(path, { conversationId: "tset" })).toThrow("holds the conversations");
  expect((await startReplay(path, { conversationId: "other" }).call("count")).output).toBe(2);
});

test("one conversation can be recorded alone", async () => {
  const { path, call, other } = await startRecording([counter()], { conversationId: "other" });
  await call("count");
  await other.call("count");
  expect((await startReplay(path).call("count")).output).toBe(2);
});

test("an earlier recording is replaced only when asked", async () => {
  const path = await saved((text) => text);
  expect(() => record(path)).toThrow("already exists. Pass overwrite: true");
  expect(replay(path).remaining("any")).toHaveLength(3);
  record(path, { overwrite: true }).close();
  expect(readFileSync(path, "utf8")).toBe("");
});

test("over maxBytes a conversation's recording ends, with a warning and no harm to calls or to others", async () => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const tools = [counter(), answering("big", "x".repeat(2000))];
  const { path, call, other } = await startRecording(tools, { maxBytes: 2000 });
  for (const name of ["count", "big", "count"]) expect((await call(name)).ok).toBe(true);
  await other.call("count");
  expect(warn).toHaveBeenCalledOnce();
  expect(JSON.stringify(warn.mock.calls)).toContain("over maxBytes (2000)");
  for (const conversationId of ["test", "other"])
    expect(startReplay(path, { conversationId }).remaining()).toHaveLength(1);
});
