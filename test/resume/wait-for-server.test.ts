import { connect } from "toolferry/client";
import { expect, test } from "vitest";
import { startServer, until } from "../support/pair.js";
import { startProxy } from "../support/tcp-proxy.js";

const reconnect = { minDelayMs: 2, maxDelayMs: 5 };

/** A server that the first `failures` attempts do not reach. */
async function lateServer(failures: number, options?: object) {
  const started = await startServer(options);
  let attempts = 0;
  const cut = { after: 1, direction: "toServer", told: "both" } as const;
  const proxy = await startProxy(started.port, () => (++attempts <= failures ? { cut } : {}));
  return { ...started, proxy, url: proxy.url };
}

test("connect keeps trying until the server is there, and reports each failure", async () => {
  const { url, join } = await lateServer(3);
  const codes: string[] = [];
  const cancel = new AbortController();
  const waitForServer = { signal: cancel.signal, onRetry: ({ error }) => codes.push(error.code) };
  const client = await join({ url, reconnect, waitForServer });
  expect(codes).toEqual(["unreachable", "unreachable", "unreachable"]);
  cancel.abort();
  expect(client.state).toBe("connected");
});

test("without the option the first failure is final", async () => {
  const { url } = await lateServer(1);
  await expect(connect({ url, reconnect })).rejects.toMatchObject({ code: "unreachable" });
});

test("a refused token ends the wait", async () => {
  const { url } = await lateServer(1, { secret: "s".repeat(32) });
  await expect(connect({ url, reconnect, waitForServer: true })).rejects.toMatchObject({ code: "unauthorized" });
});

test("its signal ends the wait, also before it begins", async () => {
  const { url } = await lateServer(100);
  const cancel = new AbortController();
  const waitForServer = { signal: cancel.signal, onRetry: () => cancel.abort() };
  await expect(connect({ url, reconnect, waitForServer })).rejects.toMatchObject({ code: "closed" });
  await expect(connect({ url, reconnect, waitForServer })).rejects.toThrow("The wait for the server was cancelled.");
});

test("with reconnect: false it waits only for the first connection", async () => {
  const { url, join, proxy } = await lateServer(1);
  const client = await join({ url, reconnect: false, waitForServer: true });
  proxy.cut();
  await until(() => expect(client.state).toBe("closed"));
});
