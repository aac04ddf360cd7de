import { describe, expect, test, vi } from "vitest";
import { CODECS, startPair, startServer, until } from "../support/pair.js";
import { echo, toolOf } from "./sample-tools.js";

describe.each(CODECS)("over %s", (codec) => {
  test("messages reach every listener of their conversation, and no other", async () => {
    const { conversation, client, listener, join, call } = await startPair({ codec, tools: [echo] });
    const others = [await (await join({ codec })).listen("c1"), await client.listen("c2")];
    const got = [listener, ...others].map((each) => {
      const messages: unknown[] = [];
      each.on("message", (data: unknown) => messages.push(data));
      return messages;
    });
    const sent = ["text", null, false, { bytes: Uint8Array.of(1, 2) }];
    for (const data of sent) expect(await conversation.send(data)).toBe(2);
    await call("echo");
    await until(() => expect(got).toEqual([sent, sent, []]));
  });

  test("a client's message names its sender, and goes to that conversation's handlers", async () => {
    const { server, conversation, listener } = await startPair({ codec, listen: { name: "laptop" } });
    const [all, own, other] = [vi.fn(), vi.fn(), vi.fn()];
    server.on("message", all);
    conversation.on("message", own);
    server.conversation("c2").on("message", other);
    await listener.send({ prompt: "Hello" });
    const event = { conversationId: "c1", listener: { id: listener.id, name: "laptop" }, data: { prompt: "Hello" } };
    await until(() =>
      expect([all, own, other].map(({ mock }) => mock.calls)).toMatchObject([[[event]], [[event]], []]),
    );
  });

  test("they keep their order with calls, even behind one that travels in chunks", async () => {
    const [down, up]: unknown[][] = [[], []];
    const note = toolOf("note", async ({ n }, { progress }) => {
      down.push(n);
      progress("progress");
      void listener.send("message".padEnd(100_000));
    });
    const server = { limits: { maxMessageBytes: 16_384 } };
    const { conversation, listener, call } = await startPair({ codec, server, tools: [note] });
    listener.on("message", (text: string) => down.push(text.trim()));
    conversation.on("message", ({ data }: any) => up.push(data.trim()));
    void conversation.send("before".padEnd(100_000));
    const outcome = call("note", { n: 1 }, { onProgress: (update: unknown) => up.push(update) });
    void conversation.send("after");
    await outcome;
    expect(up).toEqual(["progress", "message"]);
    await until(() => expect(down).toEqual(["before", 1, "after"]));
  });

  test.each([
    [3, 0],
    [1002, 2],
  ])("of %i messages before the first handler, %i are lost, with a gap event", async (count, lost) => {
    const { conversation, listener, call } = await startPair({ codec, tools: [echo] });
    const numbers = Array.from({ length: count }, (_, n) => n);
    for (const n of numbers) await conversation.send(n);
    await call("echo");
    const [got, onGap] = [[] as unknown[], vi.fn()];
    listener.on("message", (n: number) => got.push(n));
    listener.on("gap", onGap);
    await until(() => expect(got).toEqual(numbers.slice(lost)));
    expect(onGap).toHaveBeenCalledTimes(lost > 0 ? 1 : 0);
  });

  test("a message that cannot be sent is refused to its sender", async () => {
    const { conversation, listener } = await startPair({ codec, server: { limits: { maxValueBytes: 1000 } } });
    for (const sender of [conversation, listener]) {
      await expect(sender.send(1n)).rejects.toMatchObject({ code: "invalid_message" });
      await expect(sender.send("a".repeat(1001))).rejects.toMatchObject({ code: "too_large" });
    }
    await listener.close();
    await expect(listener.send("a")).rejects.toMatchObject({ code: "closed" });
    expect(await conversation.send("to nobody")).toBe(0);
  });
});

test("a handle with no id hears no other conversation", async () => {
  const { server } = await startServer();
  const nameless = server.conversation(undefined as any);
  expect(() => nameless.on("message", () => {})).toThrow("A conversation id must be");
  await expect(nameless.send("a")).rejects.toThrow("A conversation id must be");
  await expect(nameless.waitForListener()).rejects.toThrow("A conversation id must be");
});
