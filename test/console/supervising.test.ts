import { existsSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { defineTool } from "toolferry/client";
import { describeEnvironment } from "toolferry/os";
import { describe, expect, test } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { CHROMIUM } from "../support/browser.js";
import { startServe } from "../support/serve.js";
import { BROWSERS, useConsole } from "./open-console.js";

describe.skipIf(!CHROMIUM).each(BROWSERS)("supervising from the console in %s", (browser) => {
  const openConsole = useConsole(undefined, browser);
  const echo = defineTool({ name: "echo", effect: "read", run: ({ n }) => `result ${n}` });

  test("Stop ends one command's process and Stop all the rest, and the rows say who", async () => {
    const { page, call, lendFolder, press, reads } = await openConsole();
    const root = await lendFolder({}, { trust: "full" });
    const first = call("bash", { command: "echo $$ > pid; echo begun; sleep 600" });
    await reads(".output", "begun");
    const others = [call("bash", { command: "sleep 601" }), call("ask_user", { questions: [{ question: "Go on?" }] })];
    await reads(".status", /^(?=.*waiting)(.*running){2}/s);
    await page.locator(".call:last-child .stop").click();
    expect((await first).text).toContain("A person stopped this call.");
    await reads(".call:last-child", /stopped.*stopped by ada \(console-/);
    await expect.poll(() => existsSync(`/proc/${readFileSync(join(root, "pid"), "utf8").trim()}`)).toBe(false);
    await reads(".status", /running/);
    await press("Stop all");
    expect((await Promise.all(others)).map(({ error }) => error.code)).toEqual(["cancelled", "cancelled"]);
    await expect.poll(() => page.locator(".request, .timeline button:visible").count()).toBe(0);
  });

  test("Stop all is offered for a background task, and ends it", async () => {
    const { page, call, lendFolder, press } = await openConsole();
    await lendFolder({}, { trust: "full" });
    const { task_id } = (await call("bash", { command: "sleep 600", background: true })).output;
    await press("Stop all");
    await expect.poll(() => page.locator(".timeline button:visible").count()).toBe(0);
    expect((await call("task_wait", { task_id })).output.status).toBe("cancelled");
  });

  test("a new tab shows the earlier calls with their results, a page at a time", async () => {
    const { page, link, post, lend, press, reads } = await openConsole({ visit: false });
    await lend([echo]);
    await post({ calls: Array.from({ length: 59 }, (_, n) => ({ id: `c${n}`, name: "echo", args: { n } })) });
    await post({ id: "last", name: "echo", args: { n: "last" } });
    await page.goto(link);
    await reads(".call:first-child", /done.*result last/s);
    expect(await page.locator(".call").count()).toBe(50);
    await press("Show earlier calls");
    await expect.poll(() => page.locator(".call").count()).toBe(60);
    await reads(".earlier", /^$/);
  });

  test("the history outlasts a restart on a durable store, and is as long as the config says", async () => {
    const { page, id, token, reads } = await openConsole({ visit: false });
    const folder = folderWith({ "config.json": '{ "watchHistory": 2 }' });
    const flags = ["--config", join(folder, "config.json"), "--store", join(folder, "state.db")];
    const first = await startServe(flags);
    for (const name of ["one", "two", "three"]) {
      const init = { method: "POST", headers: { authorization: `Bearer ${token}` } };
      await fetch(`${first.url}/v1/conversations/${id}/calls`, { ...init, body: JSON.stringify({ id: name, name }) });
    }
    first.child.kill();
    await first.ended;
    await page.goto(`${(await startServe(flags)).url}/#token=${token}`);
    await reads(".call strong", /^three\ntwo$/);
    await reads(".earlier", "no longer kept");
  });

  test("grants on the server and on the host are listed and taken back, and a denial says who", async () => {
    const { call, lend, lendFolder, press, reads } = await openConsole();
    let asked = 0;
    const approve = () => (++asked === 1 ? { decision: "allow", scope: "conversation" } : false);
    const desk = await lend([defineTool({ name: "post", run: () => "sent" })], { name: "desk", trust: "ask", approve });
    await call("post");
    await reads(".grants", /^calls of "post".*desk.*Take back$/);
    await press("Take back");
    await reads(".grants", "Nothing is allowed");
    expect((await call("post")).error.code).toBe("denied");
    await reads(".call:first-child", "denied by ada (desk)");
    await desk.close();

    await lendFolder({});
    const written = call("write", { path: "a.txt", content: "a" });
    await press("Allow all edits");
    expect((await written).ok).toBe(true);
    await reads(".grants", /all edits.*Kept on the server/);
    await press("Take back");
    await reads(".grants", "Nothing is allowed");
    const again = call("write", { path: "b.txt", content: "b" });
    await press("Deny");
    await again;
    await reads(".call:first-child", "denied by ada (console-");
  });

  test("arguments are edited before they are allowed, and an error in them goes once it is mended", async () => {
    const { page, call, lend, press, reads } = await openConsole();
    await lend([defineTool({ name: "post", run: (args) => args })], { trust: "ask", acceptRemoteApprovals: true });
    const posted = call("post", { text: "one\ntwo", times: 1, kept: "a\r\nb" });
    await press("Edit arguments");
    await page.getByLabel("times, as JSON").fill("two");
    await press("Allow as edited");
    await reads(".approval .problem", "times is not JSON");
    await page.getByLabel("times, as JSON").fill("2");
    await reads(".approval .problem", /^$/);
    await page.locator(".editor textarea").first().fill("one\nthree");
    await press("Allow as edited");
    expect((await posted).output).toEqual({ text: "one\nthree", times: 2, kept: "a\r\nb" });
  });

  test("an empty conversation says how to connect, a device says what it is, and a call what it waits for", async () => {
    const { page, id, serve, post, lend, reads } = await openConsole();
    await reads(".advice:visible", `toolferry host ${serve.wsUrl} --conversation ${id} --root .`);
    const info = { ...(await describeEnvironment({ root: "." })), trust: "ask", sandboxed: true };
    const options = { name: undefined, info, trust: "ask", approve: () => new Promise(() => {}) };
    const host = await lend([defineTool({ name: "post", run: () => "sent" })], options);
    await reads(".machine", `folder${info.root}`);
    await reads(".machine", /^machine.*trustasksandboxon$/);
    expect(await page.locator(".advice").isVisible()).toBe(false);
    const asked = post({ id: "1", name: "post", args: {} });
    await reads(".status", `waiting at the prompt on ${hostname().split(".")[0]}`);
    expect(await page.locator("body").textContent()).not.toContain("listener_");
    await host.close();
    await asked;
    const waiting = post({ id: "2", name: "post", args: {}, waitForClientMs: 60_000 });
    await reads(".call:first-child .status", "waiting for a device to connect");
    await page.locator(".call:first-child .stop").click();
    expect((await waiting).error.code).toBe("cancelled");
  });

  test("a token that cannot answer is offered no way to stop", async () => {
    const { page, call, lend, reads } = await openConsole({ can: ["watch"] });
    const host = await lend([defineTool({ name: "hang", run: () => new Promise(() => {}) })]);
    const hung = call("hang");
    await reads(".status", "running");
    expect(await page.locator(".timeline button:visible").count()).toBe(0);
    await host.close();
    await hung;
  });
});
