import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { startServer, until } from "../support/pair.js";
import { startProxy } from "../support/tcp-proxy.js";

test.each([
  [0, 60_000, undefined],
  [60_000, 0, "disconnected"],
])("with a window of %i ms on the server and %i ms in the token, a cut gives %s", async (onServer, inToken, code) => {
  const { server, port, join, call } = await startServer({ secret: "s".repeat(32), resumeWindowMs: onServer });
  const proxy = await startProxy(port);
  const token = await server.issueToken({ subject: "u", conversations: ["c1"], resumeWindowMs: inToken });
  const client = await join({ url: proxy.url, token });
  let finish: any;
  await client.listen("c1", {
    tools: [defineTool({ name: "work", run: () => new Promise((resolve) => (finish = resolve)) })],
  });
  const outcome = call("work");
  await until(() => expect(finish).toBeDefined());

  const back = new Promise((resolve) => client.on("state", ({ state }) => state === "connected" && resolve(state)));
  proxy.cut();
  await back;
  finish("done");
  expect((await outcome).error?.code).toBe(code);
  await client.close();
});
