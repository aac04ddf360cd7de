import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { inflateSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { needs } from "../support/needs.js";
import { startServer, until } from "../support/pair.js";
import { ROOT } from "../support/run-example.js";

const python = needs("python3");
const FOLDER = join(ROOT, "examples/python-client");
const secret = "a secret of thirty-two bytes or more";

/** Starts a server and the example, with a token for `conversations` or, if that is null, with none. */
async function start(options = {}, conversations: string[] | null = ["c1"]) {
  const started = await startServer({ secret, ...options });
  const token = conversations ? await started.server.issueToken({ subject: "ada", conversations }) : "";
  // -S leaves out site-packages, so only the standard library can be imported.
  const child = spawn(python as string, ["-B", "-S", "client.py", started.url, "c1"], {
    cwd: FOLDER,
    env: { ...process.env, TOOLFERRY_TOKEN: token },
  });
  let stderr = "";
  child.stderr.on("data", (data) => (stderr += data));
  const exited = once(child, "close").then(([code]) => ({ code, stderr }));
  const stop = () => {
    child.kill();
    return exited;
  };
  started.own({ close: stop });
  const logged = (line: string) => until(() => expect(stderr).toContain(`${line}\n`));
  return { ...started, exited, stop, logged };
}

async function listening(options = {}) {
  const started = await start(options);
  await started.logged("listening");
  return started;
}

/** A call that has reported its first number, and then pauses for a minute. */
async function paused({ conversation }: any, signal?: AbortSignal) {
  const updates: unknown[] = [];
  const call = { id: "call_0", name: "count", args: { to: 2, pauseMs: 60_000 } };
  const outcome = conversation.dispatch(call, { signal, onProgress: (update: unknown) => updates.push(update) });
  await until(() => expect(updates).toEqual(["1\n"]));
  return { outcome };
}

describe.skipIf(!python)("the Python client", () => {
  test("offers its tools, and gives progress and a result each time a call id is reused", async () => {
    const { conversation } = await listening();
    expect((await conversation.tools()).map(({ name }) => name)).toEqual(["count", "swatch"]);
    for (const to of [3, 2]) {
      const updates: unknown[] = [];
      const call = { id: "call_0", name: "count", args: { to, pauseMs: 1 } };
      const outcome = await conversation.dispatch(call, { onProgress: (update) => updates.push(update) });
      expect(outcome).toMatchObject({ ok: true, output: { counted: to } });
      expect(updates).toEqual(["1\n", "2\n", "3\n"].slice(0, to));
    }
  });

  test("returns images, in chunks where they are over the server's message limit", async () => {
    const { call } = await listening({ limits: { maxMessageBytes: 16_384 } });
    const sizes = [2, 2048, 2047];
    const outcomes = await Promise.all(sizes.map((size) => call("swatch", { color: "ff8800", size })));
    for (const [index, size] of sizes.entries()) {
      const [caption, image] = outcomes[index].content;
      expect([caption.text, image.mimeType]).toEqual([`${size} by ${size} pixels of #ff8800:`, "image/png"]);
      const png = Buffer.from(image.data);
      expect(png.length > 16_384).toBe(size > 2);
      const row = Buffer.from(`00${"ff8800".repeat(size)}`, "hex");
      const pixels = inflateSync(png.subarray(png.indexOf("IDAT") + 4, -16));
      expect(pixels.equals(Buffer.concat(Array(size).fill(row)))).toBe(true);
    }
  });

  test("says truly whether a failed call ran", async () => {
    const { call } = await listening();
    const refused = await call("count", { to: 0, pauseMs: 1 });
    expect(refused.error).toMatchObject({ code: "invalid_arguments", ran: "no" });
    expect(refused.text).toContain("to must be a whole number from 1 to 100.");
    const thrown = await call("swatch", { color: "orange", size: 1 });
    expect(thrown.error).toMatchObject({ code: "tool_error", ran: "yes" });
    expect(thrown.text).toContain("hex");
  });

  test("answers one call while another runs, and stops the one that is cancelled", async () => {
    const started = await listening();
    const controller = new AbortController();
    const { outcome } = await paused(started, controller.signal);
    expect((await started.call("count", { to: 1, pauseMs: 1 })).output).toEqual({ counted: 1 });
    controller.abort();
    expect(await outcome).toMatchObject({ output: "1\n", error: { code: "cancelled", ran: "maybe" } });
    await started.logged("stopped count");
  });

  test("says goodbye when it is told to stop", async () => {
    const started = await listening();
    const reasons: string[] = [];
    started.conversation.on("listenerLeft", ({ reason }) => reasons.push(reason));
    const { outcome } = await paused(started);
    expect(await started.stop()).toEqual({ code: 0, stderr: "listening\nstopped count\n" });
    expect((await outcome).error.code).toBe("disconnected");
    expect(reasons).toEqual(["closed"]);
  });

  test.each([
    ["no token", null, /^closed with 4401 .*\n$/],
    ["a token for another conversation", ["c2"], /^forbidden: .*\n$/],
  ])("exits with the cause when it has %s", async (_, conversations, stderr) => {
    const { exited } = await start({}, conversations);
    expect(await exited).toEqual({ code: 1, stderr: expect.stringMatching(stderr) });
  });
});
