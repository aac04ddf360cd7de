import { readFileSync } from "node:fs";
import { join } from "node:path";
import { defineTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { CHROMIUM } from "../support/browser.js";
import { useConsole } from "./open-console.js";

const DATABASE = { question: "Which database?", options: [{ label: "SQLite" }, { label: "Redis" }] };
const ONE = { questions: [DATABASE] };
const FILES = { "app.ini": "name = app\nretries = 1\n" };
const EDIT = { path: "app.ini", old_string: "retries = 1", new_string: "retries = 3" };

describe.skipIf(!CHROMIUM)("questions and approvals in the console", () => {
  const openConsole = useConsole();

  async function withEdit(options?: object) {
    const opened = await openConsole(options);
    const root = await opened.lendFolder(FILES);
    await opened.call("read", { path: "app.ini" });
    return { ...opened, file: () => readFileSync(join(root, "app.ini"), "utf8") };
  }

  test("each kind of question is answered, and a question can be declined", async () => {
    const { page, call, press } = await openConsole();
    const checks = { question: "Which checks?", multi_select: true, options: [{ label: "Lint" }, { label: "Types" }] };
    const asked = call("ask_user", { questions: [DATABASE, checks, { question: "Anything else?" }] });
    for (const label of ["Redis", "Lint", "Types"]) await page.getByLabel(label).check();
    await page.getByLabel("In your own words").first().fill("Postgres");
    await page.getByLabel("Your answer").fill("No");
    expect(await page.title()).toMatch(/^\(1\) /);
    await press("Send answers");
    expect((await asked).output.answers).toEqual([
      { question: "Which database?", selected: [], other: "Postgres" },
      { question: "Which checks?", selected: ["Lint", "Types"] },
      { question: "Anything else?", selected: [], other: "No" },
    ]);

    const declined = call("ask_user", ONE);
    await press("Decline");
    expect((await declined).output).toEqual({ declined: true });
  });

  test("an edit shows its diff, is denied with feedback, and is then allowed", async () => {
    const { page, call, press, reads, file } = await withEdit();
    const denied = call("edit", EDIT);
    await reads(".diff [data-old='2'] del", "-retries = 1");
    await reads(".diff [data-fresh='2'] ins", "+retries = 3");
    const colour = (tag: string) => page.locator(tag).evaluate((node) => getComputedStyle(node).color);
    expect(await colour("ins")).not.toBe(await colour("del"));
    await reads(".call", "waiting for a person");
    await reads(".call:first-child .times", /^waited [^·]+$/);
    await page.getByLabel("Feedback").fill("Ask me first.");
    await press("Deny");
    expect((await denied).error).toMatchObject({ code: "denied", message: expect.stringContaining("Ask me first.") });
    await reads(".call", "The tool did not run.");
    expect(file()).toBe(FILES["app.ini"]);

    const allowed = call("edit", EDIT);
    await press("Allow for this conversation");
    expect([(await allowed).ok, file()]).toEqual([true, "name = app\nretries = 3\n"]);
    await reads(".call:first-child .about", /^waited .* · ran .* · on laptop · approved by ada \(console-\w+\)$/);
    expect((await call("edit", { ...EDIT, old_string: "name = app" })).ok).toBe(true);
  });

  test("a reload keeps an open question and an open approval", async () => {
    const { page, call, press, reads, file } = await withEdit();
    const [asked, edited] = [call("ask_user", ONE), call("edit", EDIT)];
    await reads(".waiting", "2 waiting");
    await page.reload();
    await reads(".waiting", "2 waiting");
    await reads(".listeners", /^2$/);
    await page.getByLabel("Redis").check();
    await press("Send answer");
    await press("Allow once");
    expect((await asked).output.answers[0].selected).toEqual(["Redis"]);
    expect([(await edited).ok, file()]).toEqual([true, expect.stringContaining("retries = 3")]);
  });

  test("a duplicated tab and its original both stay, and an answer in one closes the other's", async () => {
    const { page, context, call, press, reads, connected } = await openConsole();
    const asked = call("ask_user", ONE);
    await reads(".waiting", "1 waiting");
    // As with Duplicate Tab, the new one starts with a copy of sessionStorage.
    const [copy] = await Promise.all([context.waitForEvent("page"), page.evaluate("void open('/')")]);
    await connected(copy);
    await reads(".listeners", /^2$/);
    await reads(".waiting", "1 waiting");
    await press("Decline", copy);
    expect((await asked).output).toEqual({ declined: true });
    await page.locator(".request").waitFor({ state: "detached" });
  });

  test("a second click does not approve the request that moves under it", async () => {
    const { page, call, reads, lendFolder, press } = await openConsole();
    await lendFolder({});
    const first = call("write", { path: "a.txt", content: "a" });
    await reads(".waiting", "1 waiting");
    const second = call("write", { path: "b.txt", content: "b" });
    await reads(".waiting", "2 waiting");
    await page.locator(".request .primary").first().click({ trial: true });
    await page.evaluate('for (const _ of [1, 2]) document.querySelector(".request .primary").click()');
    await press("Deny");
    expect([(await first).ok, (await second).error?.code]).toEqual([true, "denied"]);
  });

  test("the keyboard is enough, and a stray Enter answers nothing", async () => {
    const { page, call, reads } = await withEdit();
    const keys = async (...names: string[]) => {
      await page.locator(".request button:not([aria-disabled])").first().waitFor();
      for (const name of names) await page.keyboard.press(name);
    };
    const asked = call("ask_user", ONE);
    await keys("Enter", "Tab", "ArrowDown", "Enter");
    expect((await asked).output.answers[0].selected).toEqual(["Redis"]);
    const denied = call("edit", EDIT);
    await keys("Enter", "Tab", "Tab", "N", "o", "Enter");
    expect((await denied).error.message).toContain("They said: No");
    const allowed = call("edit", EDIT);
    await keys("Tab", "Tab", "Tab", "Tab");
    await reads(":focus-visible", "Allow once");
    await page.keyboard.press("Space");
    expect((await allowed).ok).toBe(true);
  });

  test("on a phone nothing is wider than the screen, and a tap approves", async () => {
    const device = { viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true };
    const { page, call, reads } = await withEdit({ device, id: "long".repeat(30) });
    const edited = call("edit", { ...EDIT, new_string: "x".repeat(500) });
    await reads(".diff", "x".repeat(500));
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(320);
    const allow = page.getByRole("button", { name: "Allow once" });
    expect((await allow.boundingBox()).height).toBeGreaterThanOrEqual(44);
    await allow.tap();
    expect((await edited).ok).toBe(true);
  });

  test("arguments that are too long to draw at once are shown a part at a time", async () => {
    const { page, call, lend, press, reads } = await openConsole();
    await lend([defineTool({ name: "post", run: () => "sent" })], { trust: "ask", acceptRemoteApprovals: true });
    const posted = call("post", { text: `${"x ".repeat(300_000)}end` });
    await reads(".out-of-view", /^592,005 characters/);
    await press("Show more");
    await reads(".out-of-view", /^92,005 characters/);
    await press("Show all");
    expect(
      await page
        .locator(".preview")
        .last()
        .evaluate(({ textContent }) => textContent.length),
    ).toBe(600_003);
    await press("Deny");
    expect((await posted).error.code).toBe("denied");
  });
});

describe.skipIf(!CHROMIUM)("without a resume window", () => {
  const openConsole = useConsole(["--resume-window", "0"]);

  test("a question outlasts a reload only while someone else can answer it", async () => {
    const { page, context, link, call, reads, connected } = await openConsole();
    const other = await context.newPage();
    await other.goto(link).then(() => connected(other));
    const asked = call("ask_user", ONE);
    await reads(".waiting", "1 waiting");
    await page.reload();
    await reads(".waiting", "1 waiting");
    await other.close();
    await reads(".listeners", /^1$/);
    await page.reload();
    expect((await asked).error.code).toBe("disconnected");
  });
});

describe.skipIf(!CHROMIUM)("with no options", () => {
  const openConsole = useConsole([]);

  test("the printed link keeps an open question across a reload", async () => {
    const { page, serve, call, press, reads, connected } = await openConsole({ id: "demo", visit: false });
    await page.goto(serve.consoleLink).then(() => connected());
    const asked = call("ask_user", ONE);
    await reads(".waiting", "1 waiting");
    await page.reload();
    await reads(".waiting", "1 waiting");
    await press("Decline");
    expect((await asked).output).toEqual({ declined: true });
  });
});
