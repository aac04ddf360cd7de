import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { CHROMIUM, launchBrowser } from "../support/browser.js";
import { ROOT } from "../support/run-example.js";

test.skipIf(!CHROMIUM)("an agent fills in the page's form, and books only once the person agrees", async () => {
  const server = spawn(process.execPath, ["--import", "tsx", "examples/web-page/server.ts"], {
    cwd: ROOT,
    env: { ...process.env, PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void server.kill());
  const [[opening], browser] = await Promise.all([once(server.stdout, "data"), launchBrowser()]);
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(/http\S+/.exec(String(opening))[0]);

  const asked: string[] = [];
  page.on("dialog", (dialog) => (asked.push(dialog.message()) === 1 ? dialog.dismiss() : dialog.accept()));
  await page.click("#help");
  await expect.poll(() => page.textContent("#agent")).toContain("A person refused");
  expect([await page.inputValue("#passenger"), await page.textContent("#receipt")]).toEqual(["Ada Lovelace", ""]);

  await page.click("#help");
  await expect
    .poll(() => page.textContent("#agent"))
    .toBe("Agent: The page now says: Booked 2 seats for Ada Lovelace.");
  expect(asked).toEqual(Array(2).fill('Let the agent do this?\nPress "Book"'));
});
