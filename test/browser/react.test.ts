import { expect, onTestFinished, test } from "vitest";
import { bundle, CHROMIUM, launchBrowser, servePage } from "../support/browser.js";
import { startServer } from "../support/pair.js";

const POLICY = "default-src 'none'; script-src 'self'; connect-src ws://127.0.0.1:*";

test.skipIf(!CHROMIUM)("under React's strict mode, a prompt outlives its component and is answered once", async () => {
  // Strict mode does nothing in React's production build.
  const script = await bundle("test/browser/react-page.ts", { "process.env.NODE_ENV": '"development"' });
  const origin = await servePage(script, POLICY);
  const { url, call, conversation } = await startServer({ allowedOrigins: [origin] });
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const complaints: string[] = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  await page.goto(`${origin}/?${new URLSearchParams({ url })}`);
  await conversation.waitForListener();
  const click = (name: string) => page.getByRole("button", { name }).click();
  const shows = (count: number) => expect.poll(() => page.locator("li").count()).toBe(count);

  const allowed = call("save");
  await shows(1);
  await click("Toggle");
  await shows(0);
  await click("Toggle");
  await click("Allow");
  expect((await allowed).output).toBe(1);

  const denied = call("save");
  await click("Deny");
  expect((await denied).error).toMatchObject({ code: "denied", ran: "no" });

  const options = [{ label: "Blue" }, { label: "Red" }];
  const asked = call("ask_user", { questions: [{ question: "Which colour?", options }] });
  await click("Blue");
  expect((await asked).output).toMatchObject({ answers: [{ selected: ["Blue"] }] });

  const cancelled = call("save");
  await shows(1);
  await conversation.cancel();
  await shows(0);
  expect((await cancelled).error).toMatchObject({ code: "cancelled" });

  // The panel was shown twice, and strict mode ran its effects twice each time.
  expect(await page.evaluate("seen")).toEqual({ mounts: 4, runs: 1 });
  expect(complaints).toEqual([]);
});
