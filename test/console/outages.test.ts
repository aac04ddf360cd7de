import { connect, defineTool } from "toolferry/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { CHROMIUM } from "../support/browser.js";
import { startServe } from "../support/serve.js";
import { startProxy } from "../support/tcp-proxy.js";
import { BROWSERS, steered, useConsole } from "./open-console.js";

const QUESTION = { questions: [{ question: "Which database?" }] };
const echo = defineTool({ name: "echo", effect: "read", run: ({ text }) => text });

/** Opens the console through a proxy that the test can cut. */
async function behindProxy(openConsole: ReturnType<typeof useConsole>) {
  const opened = await openConsole({ visit: false });
  const { page, serve, link, connected } = opened;
  const proxy = await startProxy(serve.port);
  await page.goto(link.replace(serve.url, proxy.url.replace("ws", "http"))).then(() => connected());
  return { ...opened, proxy };
}

describe.skipIf(!CHROMIUM).each(BROWSERS)("outages in %s", (browser) => {
  const openConsole = useConsole(undefined, browser);

  test("an answer that is given offline says so, and then arrives", async () => {
    const { page, proxy, call, press, reads } = await behindProxy(openConsole);
    const asked = call("ask_user", QUESTION);
    await page.getByLabel("Your answer").fill("Redis");
    proxy.down();
    await reads(".connection", "Reconnecting");
    await press("Send answer");
    await reads(".receipts", "“Which database?” is waiting for the connection");
    proxy.up();
    expect((await asked).output.answers[0].other).toBe("Redis");
    await reads(".receipts", /^$/);
  });

  test("an answer that a restarted server never got is reported, and so is the hole in the calls", async () => {
    const { page, id, token, press, reads, connected } = await openConsole({ visit: false });
    const first = await startServe(["--resume-window", "60s"]);
    await page.goto(`${first.url}/#token=${token}`).then(() => connected());
    const dispatch = (name: string) =>
      fetch(`${first.url}/v1/conversations/${id}/calls`, {
        method: "POST",
        headers: { authorization: `Bearer ${token}` },
        body: JSON.stringify({ id: name, name, args: QUESTION }),
      });
    await dispatch("absent");
    dispatch("ask_user").catch(() => {});
    await page.getByLabel("Your answer").fill("Redis");
    await first.close();
    await reads(".call:first-child .status", "state unknown");
    await press("Send answer");
    await startServe(["--port", String(first.port)]);
    await reads(".receipts .problem", "“Which database?” did not arrive");
    await reads(".hole", "Calls may be missing");
    await reads(".status", /^outcome not seen/);
  });

  test("an answer is reported as lost when the restarted server refuses the token", async () => {
    const { page, id, token, press, reads, connected } = await openConsole({ visit: false });
    const first = await startServe(["--resume-window", "60s"]);
    await page.goto(`${first.url}/#token=${token}`).then(() => connected());
    const body = JSON.stringify({ id: "1", name: "ask_user", args: QUESTION });
    const init = { method: "POST", headers: { authorization: `Bearer ${token}` }, body };
    fetch(`${first.url}/v1/conversations/${id}/calls`, init).catch(() => {});
    await reads(".waiting", "1 waiting");
    await first.close();
    await press("Decline");
    await startServe(["--port", String(first.port)], {
      TOOLFERRY_SECRET: "another secret, also of more than 32 bytes",
    });
    await reads(".join .caution", "may not have arrived");
  });

  test("a grant is not said to be taken back while its host is away", async () => {
    const { serve, id, call, press, reads } = await openConsole();
    const proxy = await startProxy(serve.port);
    const client = await connect({ url: proxy.url, token: await serve.token(id) });
    onTestFinished(() => client.close());
    const approve = () => ({ decision: "allow", scope: "conversation" }) as const;
    const tools = [defineTool({ name: "post", run: () => "sent" })];
    const host = await client.listen(id, { name: "desk", tools, trust: "ask", approve });
    await call("post");
    await reads(".grants", "desk");
    proxy.down();
    await reads(".peers", "away");
    await press("Take back");
    await reads(".side .problem", "has not confirmed");
    expect(host.grants()).toHaveLength(1);
    proxy.up();
    await reads(".problem", /^\s*$/);
    await press("Take back");
    await reads(".grants", "Nothing is allowed");
    expect(host.grants()).toEqual([]);
  });

  test("a command's state is unknown while the server is lost, and its output's hole is marked", async () => {
    const { page, proxy, call, lend, reads, connected } = await behindProxy(openConsole);
    const build = steered();
    await lend([build.tool]);
    const built = call("build");
    await build.started;
    build.progress("one\n");
    await reads(".output", "one");
    proxy.down();
    await reads(".status", "state unknown");
    await page.getByRole("combobox", { name: "Tool", exact: true }).focus();
    await reads(".side .problem", "could not be listed");
    build.progress("two\n");
    proxy.up();
    await connected();
    await reads(".status", "running");
    await reads(".problem", /^\s*$/);
    build.progress("three\n");
    await reads(".output", /^one\n\[Output may be missing here]\n(two\n)?three$/);
    build.finish("one\ntwo\nthree\n");
    await built;
    await reads(".output", /^one\ntwo\nthree$/);
  });

  test("output that the server dropped for a slow page is marked", async () => {
    const { page, link, connected, call, lend, reads } = await openConsole({ visit: false });
    let dropped = 0;
    await page.routeWebSocket(/./, (socket) =>
      socket.connectToServer().onMessage((frame) => (frame.includes("dropped\n") ? dropped++ : socket.send(frame))),
    );
    await page.goto(link).then(() => connected());
    const build = steered();
    await lend([build.tool]);
    const built = call("build");
    await build.started;
    for (const line of ["one\n", "two\n"]) build.progress(line);
    await reads(".output", "two");
    build.progress("dropped\n");
    await expect.poll(() => dropped).toBe(1);
    build.progress("four\n");
    await reads(".output", /^one\ntwo\n\[Output may be missing here]\nfour$/);
    build.finish("Built.");
    await built;
  });

  test("a command's state is unknown while its host is lost", async () => {
    const { serve, id, call, reads } = await openConsole();
    const proxy = await startProxy(serve.port);
    const client = await connect({ url: proxy.url, token: await serve.token(id) });
    onTestFinished(() => client.close());
    const build = steered();
    await client.listen(id, { tools: [build.tool] });
    const built = call("build");
    await build.started;
    proxy.down();
    await reads(".call", /state unknown.*lost the device/);
    await reads(".peers", "away");
    proxy.up();
    await reads(".status", "running");
    build.finish("Built.");
    expect((await built).ok).toBe(true);
  });
});

describe.skipIf(!CHROMIUM).each(BROWSERS)("an outage that is not resumed, in %s", (browser) => {
  const openConsole = useConsole(["--resume-window", "0"], browser);

  test("the calls that were missed are filled in, in order", async () => {
    const { page, proxy, call, lend, reads } = await behindProxy(openConsole);
    const build = steered();
    await lend([build.tool, echo]);
    await call("echo", { text: "before" });
    const built = call("build");
    await build.started;
    await reads(".status", "running");
    proxy.down();
    await reads(".hole", "Calls may be missing");
    build.finish("Built.");
    await built;
    for (const text of ["first", "second"]) await call("echo", { text });
    proxy.up();
    await reads(".output", /^second\nfirst\nBuilt\.\nbefore$/);
    await expect.poll(() => page.locator(".hole").count()).toBe(0);
  });
});
