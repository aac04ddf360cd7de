import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect, defineTool } from "toolferry/client";
import { osTools } from "toolferry/os";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchBrowser, launchFirefox } from "../support/browser.js";
import { launchServe } from "../support/serve.js";

/** A tool that reports whatever the test gives it, until the test ends it. */
export function steered() {
  const handle: any = {};
  handle.started = new Promise((started) => {
    handle.tool = defineTool({
      name: "build",
      effect: "read",
      run: (_args, { progress }) => new Promise((finish) => started(Object.assign(handle, { progress, finish }))),
    });
  });
  return handle;
}

/** Chromium and, with TEST_FIREFOX set to its program, Firefox. */
export const BROWSERS = process.env.TEST_FIREFOX ? ["Chromium", "Firefox"] : ["Chromium"];

export const EVERYTHING = ["answer", "watch", "dispatch"];

/** One `serve` and one browser for a suite. What it returns opens the console on a conversation of the test's own. */
export function useConsole(args = ["--resume-window", "60s"], browserName = "Chromium") {
  let serve: any;
  let browser: any;
  beforeAll(async () => {
    await Promise.all([
      launchServe(args).then((s) => (serve = s)),
      (browserName === "Firefox" ? launchFirefox() : launchBrowser()).then((b) => (browser = b)),
    ]);
  });
  afterAll(() => Promise.all([browser?.close(), serve?.close()]));

  return async function openConsole({ can = EVERYTHING, device = {}, visit = true, id = randomUUID() }: any = {}) {
    const context = await browser.newContext(device);
    context.setDefaultTimeout(20_000);
    const faults: string[] = [];
    context.on("weberror", (error) => {
      const { message } = error.error();
      // Firefox reports a refused socket as an error of the page.
      if (!message.startsWith("Firefox can’t establish a connection")) faults.push(message);
    });
    context.on("console", (message) => /Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    const page = await context.newPage();
    const token = await serve.token(id, can, "ada");
    const link = `${serve.url}/#${new URLSearchParams({ token, conversation: id })}`;
    const connected = (tab = page) => tab.getByText("Connected", { exact: true }).waitFor();
    if (visit) await page.goto(link).then(() => connected());

    const headers = { authorization: `Bearer ${await serve.token(id, ["dispatch"], "agent")}` };
    const post = async (body: object, signal?: AbortSignal) => {
      const url = `${serve.url}/v1/conversations/${encodeURIComponent(id)}/calls`;
      return (await fetch(url, { method: "POST", headers, body: JSON.stringify(body), signal })).json();
    };
    const call = (name: string, args: object = {}, signal?: AbortSignal) =>
      post({ id: `call_${randomUUID().slice(0, 8)}`, name, args }, signal);

    const lend = async (tools: any[], options: object = {}) => {
      const client = await connect({ url: serve.wsUrl, token: await serve.token(id, undefined, "ada") });
      onTestFinished(() => client.close());
      return client.listen(id, { name: "laptop", tools, ...options });
    };
    /** Lends the real file tools and shell, in a new folder that holds `files`. */
    const lendFolder = async (files: Record<string, string>, options: object = {}) => {
      const root = mkdtempSync(join(tmpdir(), "toolferry-console-"));
      onTestFinished(() => rmSync(root, { recursive: true, force: true }));
      for (const [name, text] of Object.entries(files)) writeFileSync(join(root, name), text);
      await lend(osTools({ root }), { acceptRemoteApprovals: true, ...options });
      return root;
    };
    const press = (name: string, tab = page) => tab.getByRole("button", { name, exact: true }).click();
    /** Waits until what matches `selector` holds this text, shown or folded away. */
    const reads = (selector: string, text: string | RegExp) =>
      expect.poll(async () => (await page.locator(selector).allTextContents()).join("\n")).toMatch(text);
    return { serve, context, faults, page, id, token, link, connected, post, call, lend, lendFolder, press, reads };
  };
}
