import { expect, test } from "vitest";
import { lend, paging } from "./lending.js";

const text = (said: string) => ({ type: "text", text: said });
const base64 = (said: string) => Buffer.from(said).toString("base64");
const IMAGE = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo".padEnd(400, "A") };

async function start() {
  const { call } = await lend({ s: paging(["say"]) });
  const send = (message: object) => call("s__say", message);
  return { send, answer: (result: object) => send({ result }) };
}

test("the model gets structured data once, and programs get it whole", async () => {
  const { answer } = await start();
  const long = "word ".repeat(50);
  for (const [content, structuredContent, expected] of [
    [[text("Found 2.")], { ids: [4, 7] }, 'Found 2.\n{"ids":[4,7]}'],
    [[text("")], { count: 0 }, '\n{"count":0}'],
    [[], { count: 0 }, '{"count":0}'],
    [[text("Here:"), text('{ "b": 2, "a": 1 }')], { a: 1, b: 2 }, 'Here:\n{ "b": 2, "a": 1 }'],
    [[text('{"a":1}')], { a: 1, b: 2 }, '{"a":1}\n{"a":1,"b":2}'],
    [[text("plain")], { result: "plain" }, "plain"],
    [[text("1"), text("2")], { result: [1, 2] }, "1\n2"],
    [[text(long)], { body: long, more: true }, `${long}\n{"body":"[as above]","more":true}`],
    [[IMAGE], { png: IMAGE.data, width: 3 }, '{"png":"[as above]","width":3}'],
  ]) {
    expect(await answer({ content, structuredContent })).toMatchObject({ text: expected, output: structuredContent });
  }
});

test("a failure's data reaches the model too", async () => {
  const { answer, send } = await start();
  const failed = { isError: true, structuredContent: { row: 7 } };
  const outcomes = await Promise.all([
    answer({ ...failed, content: [text("No.")] }),
    answer({ ...failed, content: [text("No."), IMAGE] }),
    send({ error: { code: -32000, message: "No.", data: { row: 7 } } }),
  ]);
  const told = { ok: false, text: expect.stringMatching(/No\.\n\{"row":7\}$/), output: { row: 7 } };
  expect(outcomes).toMatchObject([told, told, told]);
});

test("no kind of content is dropped, and an odd block costs the others nothing", async () => {
  const { answer } = await start();
  const blob = (mimeType: string) => ({ type: "resource", resource: { uri: "f://a", mimeType, blob: base64("é,1") } });
  const link = {
    type: "resource_link",
    uri: "f://b",
    name: "b",
    title: "B",
    description: "Big",
    size: 9,
    mimeType: "x/y",
  };
  const content = [
    blob("text/csv"),
    blob("application/pdf"),
    link,
    { type: "video", id: 1 },
    { ...text("ok"), annotations: null },
  ];
  expect((await answer({ content, structuredContent: null, isError: null })).text.split("\n")).toEqual([
    "[Resource f://a]",
    "é,1",
    "[Resource f://a: 4 bytes of application/pdf, which cannot be shown]",
    "[Resource b: f://b, x/y, 9 bytes] B: Big",
    '[Content of an unknown form: {"type":"video","id":1}]',
    "ok",
  ]);
  expect((await answer({ toolResult: { count: 1 } })).text).toBe('{"count":1}');
});

test("data that does not fit the outputSchema comes with a note", async () => {
  const outcome = await (await start()).answer({ structuredContent: { count: "many" } });
  expect(outcome).toMatchObject({ ok: true, output: { count: "many" } });
  expect(outcome.text).toMatch(/^\{"count":"many"\}\n\[This data does not fit .*count: .*integer/);
});

test("a server's ping is answered, and a request for what was not offered is refused", async () => {
  const { send } = await start();
  expect((await send({ method: "ping" })).output).toEqual({ result: {} });
  expect((await send({ method: "roots/list" })).output).toEqual({ code: -32601 });
});
