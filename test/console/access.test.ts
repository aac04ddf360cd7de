import { defineTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { consoleResponse } from "../../cli/console/serve.js";
import { Tokens } from "../../server/transport/tokens.js";
import { CHROMIUM } from "../support/browser.js";
import { SECRET } from "../support/serve.js";
import { useConsole } from "./open-console.js";

test("the page and its assets come with a strict policy, and no other path is served", async () => {
  for (const path of ["/", "/console.js", "/console.css", "/console.svg"]) {
    const { headers } = await consoleResponse(path);
    expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'.*frame-ancestors 'none'/);
    expect(headers.get("content-security-policy")).not.toMatch(/unsafe|\*/);
    expect(headers.get("x-content-type-options")).toBe("nosniff");
  }
  expect(await (await consoleResponse("/console.js")).text()).toMatch(/\/\*! zod\nMIT License/);
  for (const path of ["/main.ts", "/../package.json", "constructor"])
    expect(await consoleResponse(path)).toBe(undefined);
});

describe.skipIf(!CHROMIUM)("getting into the console", () => {
  const openConsole = useConsole();
  const issue = (options: object, at?: number) => new Tokens(SECRET).issue({ subject: "ada", ...options }, at);

  test("the printed link joins, and its token leaves the address bar and is in no request's address", async () => {
    const { page, serve, faults, connected, reads } = await openConsole({ visit: false });
    const requested: string[] = [];
    page.on("request", (request) => requested.push(request.url()));
    page.on("websocket", (socket) => requested.push(socket.url()));
    await page.goto(serve.consoleLink).then(() => connected());
    await reads(".switch", "demo");
    expect(page.url()).toBe(`${serve.url}/`);
    expect(requested.filter((url) => !url.includes(`:${serve.port}/`) || url.includes("eyJ"))).toEqual([]);
    expect(await page.evaluate("[localStorage.length, document.cookie]")).toEqual([0, ""]);
    await expect(page.evaluate('document.body.innerHTML = "<b></b>"')).rejects.toThrow(/TrustedHTML/);
    await expect.poll(() => faults.splice(0)).toEqual([expect.stringContaining("TrustedHTML")]);
  });

  test("a missing, wrong or expired token gives a form that says why", async () => {
    const { page, serve, id, link, press, reads, connected } = await openConsole({ visit: false });
    await page.goto(serve.url);
    const enter = async (token: string) => {
      await page.getByLabel("Token").fill(token);
      await press("Join");
    };
    await page.getByLabel("Conversation", { exact: true }).fill(id);
    await enter("nonsense");
    await reads(".problem", "not valid");
    await enter(await issue({ conversations: [id], ttlMs: 1000 }, Date.now() - 60_000));
    await reads(".problem", "expired");
    await enter(link);
    await connected();
    expect(await page.locator(".join").count()).toBe(0);
  });

  test("a token that expires in use is forgotten", async () => {
    const { page, serve, id, reads } = await openConsole({ visit: false });
    await page.goto(serve.url);
    await page.goto(`${serve.url}/#token=${await issue({ conversations: [id], ttlMs: 2000 })}`);
    await reads(".problem", "expired");
    expect(await page.evaluate("JSON.stringify(sessionStorage)")).not.toContain("eyJ");
  });

  test("a person switches conversation, and a refusal leaves them where they were", async () => {
    const { page, serve, id, press, reads, lend } = await openConsole({ visit: false });
    await lend([]);
    await page.goto(`${serve.url}/#token=${await issue({ conversations: ["a b/ü", id] })}`);
    await reads(".switch", "a b/ü");
    await page.getByRole("button", { name: "switch conversation" }).click();
    const go = async (conversation: string) => {
      await page.getByLabel("Conversation", { exact: true }).fill(conversation);
      await press("Join");
    };
    await go("someone else's");
    await reads(".problem", /conversation/);
    await reads(".switch", "a b/ü");
    await go(id);
    await reads(".peers", "laptop");
    await page.reload();
    await reads(".switch", id);
  });

  test.each([
    [["watch"], ["Listeners 1", "Standing grants 0", "Calls"]],
    [["dispatch"], ["Try a tool"]],
  ])("a token that can %s is offered only that", async (can, headings) => {
    const { page, call } = await openConsole({ can });
    await expect.poll(() => page.locator("h2").allTextContents()).toEqual(headings);
    expect((await call("ask_user", { questions: [{ question: "Anyone?" }] })).error.code).toMatch(
      /no_listener|unknown_tool/,
    );
  });

  test("an agent's token tries a tool, with a field for each argument, and can cancel it", async () => {
    const { page, lend, press, reads } = await openConsole({ can: ["dispatch", "watch"], id: "a b/ü?" });
    const properties = { text: { type: "string" }, times: { type: "integer" }, loud: { type: "boolean" } };
    const input = { type: "object", properties, required: ["text", "times"] };
    await lend([
      defineTool({ name: "echo", input, run: (args) => JSON.stringify(args) }),
      defineTool({ name: "hang", run: () => new Promise(() => {}) }),
    ]);
    await page.getByLabel("text", { exact: true }).fill("12");
    await page.getByLabel("times").fill("two");
    await press("Run");
    await reads(".problem", "times is not JSON");
    await page.getByLabel("times").fill("2.5");
    await press("Run");
    await reads(".side [role=status]", "Failed: invalid arguments");
    await page.getByLabel("times").fill("2");
    await page.getByText("Optional arguments").click();
    await page.getByLabel("loud").selectOption("false");
    await press("Run");
    await reads(".side [role=status]", '{"text":"12","times":2,"loud":false}');

    await page.getByRole("combobox", { name: "Tool", exact: true }).selectOption("hang");
    await press("Run");
    await reads(".call:first-child", /^hang.*running/);
    await press("Cancel");
    await reads(".call:first-child", /cancelled.*The tool may have run/s);
  });
});
