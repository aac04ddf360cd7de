import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { pino } from "pino";
import { expect, test } from "vitest";
import { z } from "zod";
import { CODECS, startServer, until } from "../support/pair.js";
import { RawClient } from "../support/raw-client.js";
import { transpiled } from "../support/transpiled.js";
import { echo, heldTool, toolOf } from "./sample-tools.js";

const SECRET = "swordfish";
const leak = () => {
  throw new Error(`${SECRET}\n    at ${SECRET} (file.ts:1:1)`);
};

test.each(CODECS)("over %s, logs have ids, and never tokens, arguments or results", async (codec) => {
  const lines: string[] = [];
  const logger = pino({ level: "trace" }, { write: (line) => lines.push(line) });
  const { server, url, conversation, call, join, own } = await startServer({ logger, secret: "s".repeat(32) });
  const token = await server.issueToken({ subject: "ann", conversations: ["c1"] });
  const { tool, runs } = heldTool();
  const strict = toolOf("strict", () => 1, { input: z.object({ text: z.number() }) });
  const listener = await (await join({ codec, token })).listen("c1", {
    tools: [echo, tool, strict, toolOf("leak", leak)],
  });
  conversation.on("message", leak);

  for (const name of ["echo", "leak", "strict", SECRET]) await call(name, { text: SECRET });
  await call("echo", `{"${SECRET}`);
  await call("echo", {}, { signal: AbortSignal.abort() });
  const held = call("hold", { text: SECRET }, { onProgress: leak });
  await until(() => runs[0].context.progress(SECRET));
  await listener.send(SECRET);
  await until(() => expect(lines.join()).toContain("an event handler failed"));
  await conversation.cancel();
  await held;
  runs[0].resolve(SECRET);
  await expect(join({ codec, token: SECRET })).rejects.toMatchObject({ code: "unauthorized" });
  const raw = own(await RawClient.greet(url, { token }));
  raw.send({ type: "ReplyToTool", conversationId: "c1", callId: "x", content: SECRET });
  raw.socket.send(SECRET);
  await raw.closed;
  await until(() => expect(lines.join()).toContain("late reply"));

  for (const secret of [SECRET, token]) expect(lines.join()).not.toContain(secret);
  const entries = lines.map((line) => JSON.parse(line));
  for (const entry of [
    { msg: "client connected", subject: "ann" },
    { msg: "call succeeded", conversationId: "c1", callId: "call_1", tool: "echo" },
    { msg: "call failed", conversationId: "c1", callId: "call_2", code: "tool_error", ran: "yes" },
    { msg: "call failed", callId: "call_6", code: "cancelled", ran: "no" },
    { msg: "an onProgress callback failed", callId: "call_7", errorType: "Error" },
    { msg: "late reply", conversationId: "c1", callId: "call_7" },
    { msg: "frame refused", frame: "ReplyToTool", code: "invalid_frame" },
    { msg: "connection closed", code: 4400 },
  ]) {
    expect(entries).toContainEqual(expect.objectContaining(entry));
  }
});

test("with no logger nothing is printed, and after close() the process ends by itself", async () => {
  const script = `
    import { connect, defineTool } from "toolferry/client";
    import { createToolServer } from "toolferry/server";
    const server = createToolServer();
    const client = await connect({ url: (await server.listen()).url });
    const input = { properties: { a: { $ref: "#/nowhere" } } };
    await client.listen("c1", { tools: [defineTool({ name: "fail", input, run: () => JSON.parse("") })] });
    const { error } = await server.conversation("c1").dispatch({ id: "x", name: "fail" });
    await client.close();
    await server.close();
    console.log(error.code);`;
  const args = ["--input-type=module", "--eval", script];
  const printed = await promisify(execFile)(process.execPath, args, { cwd: transpiled("."), timeout: 50_000 });
  expect(printed).toEqual({ stdout: "tool_error\n", stderr: "" });
});
