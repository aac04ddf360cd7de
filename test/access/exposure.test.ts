import { createServer } from "node:http";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { createToolServer } from "toolferry/server";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/pair.js";
import { SECRET } from "./signed.js";

const ADVICE = "Set secret or authenticate, or allowUnauthenticatedRemote: true.";
const APP = "https://app.example.com";

/** An HTTP server that is never bound, and claims to be at `address`. */
function unbound(options: object, address: string | null) {
  const server = createToolServer(options);
  onTestFinished(() => server.close());
  const http = createServer();
  http.address = () => address && { address, family: "IPv4", port: 1 };
  return { server, http };
}

async function tryOrigins(options: object, origins: (string | undefined)[]) {
  const { join } = await startServer(options);
  const attempt = (origin?: string) =>
    join({ socketOptions: { origin } }).then(
      () => "in",
      (error) => (/HTTP 403.*allowedOrigins/.test(error.message) ? "out" : error),
    );
  return Promise.all(origins.map(attempt));
}

test("it listens on 127.0.0.1, and without authentication refuses to bind more widely", async () => {
  const { server, url } = await startServer();
  expect(url).toMatch(/^ws:\/\/127\.0\.0\.1:\d+$/);
  for (const host of ["0.0.0.0", "::", ""]) await expect(server.listen({ host })).rejects.toThrow(ADVICE);
});

test("without authentication it refuses to attach more widely, now or once the server is bound", () => {
  const now = unbound({}, "0.0.0.0");
  expect(() => now.server.attach(now.http)).toThrow(ADVICE);
  const { server, http } = unbound({}, null);
  server.attach(http);
  http.address = now.http.address;
  expect(() => http.emit("listening")).toThrow(ADVICE);
  expect(http.listenerCount("upgrade")).toBe(0);
});

test.each([{ secret: SECRET }, { authenticate: () => null }, { allowUnauthenticatedRemote: true }])(
  "with %o it attaches anywhere",
  (options) => {
    const { server, http } = unbound(options, "0.0.0.0");
    server.attach(http);
    expect(http.listenerCount("upgrade")).toBe(1);
  },
);

test.each(["192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1", undefined])(
  "without authentication a request that says it is from %s is refused",
  async (remoteAddress) => {
    const { server, http } = unbound({}, "127.0.0.1");
    server.attach(http);
    const response = new PassThrough();
    const written = text(response.pipe(new PassThrough()));
    http.emit("upgrade", { url: "/", headers: {}, socket: { remoteAddress } }, response, Buffer.alloc(0));
    expect(await written).toMatch(/^HTTP\/1.1 403 .*only direct loopback/s);
  },
);

test.each(["forwarded", "x-forwarded-for", "x-real-ip"])("so is one that a proxy marked with %s", async (header) => {
  const socketOptions = { headers: { [header]: "192.0.2.1" } };
  await expect((await startServer()).join({ socketOptions })).rejects.toThrow("only direct loopback");
  await (await startServer({ allowUnauthenticatedRemote: true })).join({ socketOptions });
});

test("without authentication no web page gets in, not even a local one", async () => {
  for (const options of [{}, { allowUnauthenticatedRemote: true }]) {
    const results = await tryOrigins(options, [undefined, APP, "null", "http://localhost:3000", "file://"]);
    expect(results).toEqual(["in", "out", "out", "out", "out"]);
  }
});

test("an allow-list is exact, and applies with authentication too", async () => {
  const authenticate = () => ({ subject: "ann", conversations: "*" });
  const strangers = ["null", `${APP}:8443`, "http://app.example.com", `${APP}.example.net`];
  for (const options of [{}, { authenticate }]) {
    const results = await tryOrigins({ ...options, allowedOrigins: [APP] }, [undefined, APP, ...strangers]);
    expect(results).toEqual(["in", "in", "out", "out", "out", "out"]);
  }
  expect(await tryOrigins({ authenticate }, [APP])).toEqual(["in"]);
  expect(await tryOrigins({ authenticate, allowedOrigins: [] }, [APP])).toEqual(["out"]);
});

test("an entry is read as a browser would send it, and one that can match nothing is refused", async () => {
  const allowedOrigins = ["https://App.example.com:443/", "vscode-webview://abc/", "file://", "null"];
  const results = await tryOrigins({ allowedOrigins }, [APP, "vscode-webview://abc", "file://", "null"]);
  expect(results).toEqual(["in", "in", "in", "in"]);
  for (const origin of ["*", "https://*.example.com", "example.com", "localhost:3000"]) {
    expect(() => createToolServer({ allowedOrigins: [origin] })).toThrow("is not an exact origin");
  }
});
