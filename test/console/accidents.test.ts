import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { defineTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { CHROMIUM } from "../support/browser.js";
import { BROWSERS, useConsole } from "./open-console.js";

describe.skipIf(!CHROMIUM).each(BROWSERS)(
  "nothing happens by accident, and nothing typed is lost, in %s",
  (browser) => {
    const openConsole = useConsole(undefined, browser);
    const READY = ".request button:not([aria-disabled])";

    test("a double click and then Space do not allow the next request", async () => {
      const { page, call, reads, lendFolder, press } = await openConsole();
      const root = await lendFolder({ a: "", b: "" });
      const first = call("bash", { command: "rm a" });
      await reads(".waiting", "1 waiting");
      const second = call("bash", { command: "rm b" });
      await reads(".waiting", "2 waiting");
      await page.getByRole("button", { name: "Allow once" }).first().dblclick();
      await first;
      await page.locator(READY).first().waitFor();
      await page.keyboard.press("Space");
      await press("Deny");
      expect([(await second).error?.code, existsSync(join(root, "b"))]).toEqual(["denied", true]);
    });

    test("a long write says how much is out of view, and shows all of it", async () => {
      const { page, call, reads, lendFolder, press } = await openConsole();
      const root = await lendFolder({});
      const content = `${Array.from({ length: 7000 }, (_, n) => `line ${n}`.padEnd(40, ".")).join("\n")}\n`;
      const written = call("write", { path: "long.txt", content });
      await reads(".out-of-view:visible", /^2\d\d,\d{3} characters of this request are out of view/);
      await press("Show all");
      await expect.poll(() => page.locator(".out-of-view").isVisible()).toBe(false);
      expect((await page.locator(".approval").innerText()).includes(content.trimEnd())).toBe(true);
      await press("Allow once");
      await written;
      expect(readFileSync(join(root, "long.txt"), "utf8") === content).toBe(true);
    });

    test("a double click runs a tool once, and the form outlasts its host's restart", async () => {
      const { page, lend, reads } = await openConsole();
      let runs = 0;
      const input = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
      const tools = [defineTool({ name: "count", input, run: ({ text }) => `${text} ${++runs}` })];
      const host = await lend(tools);
      await reads(".side option", "count");
      await page.getByRole("combobox", { name: "Tool", exact: true }).selectOption("count");
      await page.getByLabel("text", { exact: true }).fill("half");
      await host.close();
      await reads(".side option:checked", "count (not offered now)");
      await lend(tools);
      await reads(".side option:checked", /^count$/);
      await page.getByRole("button", { name: "Run" }).dblclick({ delay: 100 });
      await reads(".side [role=status]", /Done.*half 1$/);
      expect(runs).toBe(1);
    });

    test("a person's own words outlast a click on a choice, and the answers read as words", async () => {
      const { page, call, press, reads } = await openConsole();
      const question = "Quelle base\u202f? «\u00a0می\u200cخواهم\u00a0» 1\ufe0f\u20e3";
      const asked = call("ask_user", { questions: [{ question, options: [{ label: "SQLite" }, { label: "Redis" }] }] });
      const own = page.getByLabel("In your own words");
      await own.fill("Postgres");
      await page.getByLabel("Redis").check();
      expect(await own.inputValue()).toBe("Postgres");
      await reads(".question .quiet:visible", "not sent while an option is chosen");
      await own.click();
      await reads("legend", /^Quelle base[^⟨]+$/);
      await press("Send answer");
      expect((await asked).output.answers).toMatchObject([{ selected: [], other: "Postgres" }]);
      await reads(".output", /^Quelle base[^⟨]+\n→ Postgres$/);
    });

    test("a no-break space is marked in a command, and not in a text file's diff", async () => {
      const { call, lendFolder, press, reads } = await openConsole();
      await lendFolder({});
      const written = call("write", { path: "lisez-moi.md", content: "Attention\u00a0: oui\n" });
      await reads(".diff", "+Attention : oui");
      await press("Deny");
      await written;
      const ran = call("bash", { command: "rm a\u00a0b" });
      await reads(".preview", "rm a⟨U+00A0⟩b");
      await press("Deny");
      await ran;
    });

    test("a failed command shows its exit code, and a timeout is put into words", async () => {
      const { page, call, post, lend, lendFolder, reads } = await openConsole();
      await lendFolder({}, { trust: "full" });
      await call("bash", { command: "exit 1" });
      await reads("[data-look=failed] .status", "exit code 1");
      const run = (_, { progress }) => new Promise(() => progress({ stdout: "so far\n" }, { partial: true }));
      await lend([defineTool({ name: "slow", run })], { name: "desk" });
      await post({ id: "slow", name: "slow", args: {}, timeoutMs: 2000 });
      await reads(".call:first-child", /timed out.*It had printed:\nso far/s);
      expect(await page.locator(".call:first-child .output").textContent()).not.toMatch(/[{}]/);
    });

    test("a diff's line numbers fit on one line at 320 pixels", async () => {
      const { page, call, lendFolder, press, reads } = await openConsole({
        device: { viewport: { width: 320, height: 640 } },
      });
      await lendFolder({ "a.txt": `${"x\n".repeat(12_344)}old\n` });
      await call("read", { path: "a.txt", offset: 12_340 });
      const edited = call("edit", { path: "a.txt", old_string: "old", new_string: "new" });
      await reads("[data-fresh='12345']", "+new");
      const fits = await page.locator("[data-fresh='12345']").evaluate((row) => {
        const number = getComputedStyle(row, "::after");
        const digit = Number.parseFloat(number.fontSize) * 0.6;
        return (
          Number.parseFloat(number.width) >= 5 * digit && row.clientHeight < 2 * Number.parseFloat(number.lineHeight)
        );
      });
      expect([fits, await page.evaluate("document.documentElement.scrollWidth <= 320")]).toEqual([true, true]);
      await press("Deny");
      await edited;
    });
  },
);
