import { content, defineTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { CHROMIUM } from "../support/browser.js";
import { steered, useConsole } from "./open-console.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const PNG = { type: "image", mimeType: "image/png", data: PIXEL } as const;
const MARKUP = '<img src=x onerror="window.ran=1"><b>bold</b><script>window.ran=1</script>';

const reading = (name: string, run: any) => defineTool({ name, effect: "read", run });

describe.skipIf(!CHROMIUM)("the console's timeline", () => {
  const openConsole = useConsole();

  test("shows listeners, arguments, output as it comes, and the result with its image", async () => {
    const { page, call, lend, reads } = await openConsole();
    const build = steered();
    const laptop = await lend([build.tool], { info: { sandboxed: true } });
    await reads(".peers", /laptop.*sandboxon.*read.*build/);
    const built = call("build", { target: "release" });
    await build.started;
    build.progress({ stdout: "\u001b[32mone\u001b[0m\r\n" });
    build.progress({ stderr: "two\n" });
    await reads(".call [open] .output", /^one\ntwo$/);
    await reads(".call", /build release.*running.*on laptop.*"target": "release"/s);
    build.finish(content("Built.", PNG));
    await built;
    await reads(".call", /done.*Built\./s);
    await expect.poll(() => page.locator(".call img").evaluate((image) => image.naturalWidth)).toBe(1);
    await laptop.close();
    await reads(".listeners", /^1$/);
  });

  test("markup stays text wherever it comes from, and hidden characters are marked", async () => {
    const { page, call, lend, reads, press } = await openConsole();
    const svg = { type: "image", mimeType: "image/svg+xml", data: btoa("<svg/>") } as const;
    const tool = defineTool({
      name: "run",
      description: MARKUP,
      input: { type: "object", properties: { [MARKUP]: { enum: [MARKUP] }, command: { type: "string" } } },
      prepare: ({ command }) => ({ summary: command, preview: `@@ -1 +1 @@\n+${command}`, caution: MARKUP }),
      run: (_args, { progress }) => {
        progress(`step ${MARKUP}`);
        return content(MARKUP, svg);
      },
    });
    await lend([tool], { name: MARKUP, trust: "ask", acceptRemoteApprovals: true });
    const ran = call("run", { command: `${MARKUP}\u202etxt.exe` });
    const asked = call("ask_user", {
      questions: [{ question: MARKUP, header: MARKUP, options: [{ label: MARKUP, description: MARKUP }] }],
    });
    for (const place of [".summary", ".preview", ".gist"]) await reads(place, `${MARKUP}⟨U+202E⟩txt.exe`);
    for (const place of [".caution", "legend", ".choice", ".peers"]) await reads(place, MARKUP.slice(0, 60));
    expect(await page.locator(".diff").count(), "a command dressed as a diff").toBe(0);
    await page.getByRole("combobox", { name: "Tool", exact: true }).selectOption("run");
    await reads(".description", MARKUP);
    const elements = () => page.locator("main :is(img, b, script, svg)").count();
    expect(await elements()).toBe(0);
    await press("Allow once");
    await press("Decline");
    await Promise.all([ran, asked]);
    await reads(".output > pre", MARKUP);
    expect([await elements(), await page.evaluate("window.ran")]).toEqual([0, undefined]);
  });

  test("keeps 200 calls, the open ones first, and frees the images of the rest", async () => {
    const { page, call, post, lend, reads } = await openConsole();
    const build = steered();
    await lend([build.tool, reading("picture", () => content(PNG)), reading("echo", ({ n }) => n)]);
    const built = call("build");
    await call("picture");
    const src = await page.locator(".call img").getAttribute("src");
    for (const start of [0, 50, 100, 150]) {
      const numbers = Array.from({ length: 50 }, (_, n) => `n${start + n}`);
      await post({ calls: numbers.map((n) => ({ id: n, name: "echo", args: { n } })) });
    }
    await reads(".call:first-child", /n199.*done/s);
    expect(await page.locator(".call").count()).toBe(200);
    await reads(".call:last-child", /^build/);
    const load = (src) => Object.assign(new Image(), { src }).decode();
    await expect(page.evaluate(load, src)).rejects.toThrow(/decoded/);
    build.finish("");
    await built;
  });

  test("keeps the end of a long stream, and both ends of a long result", async () => {
    const { page, call, lend, reads } = await openConsole();
    const build = steered();
    await lend([build.tool]);
    const built = call("build");
    await build.started;
    const long = `first${"0123456789".repeat(2500)}last`;
    build.progress(long);
    await reads(".output > pre", /^\[Earlier output is not shown]\n\d{19996}last$/);
    build.finish(long);
    await built;
    await reads(".output > pre", /^first\d+\n\[5,009 characters are not shown]\n\d+last$/);
    expect(await page.locator(".call").count()).toBe(1);
  });
});
