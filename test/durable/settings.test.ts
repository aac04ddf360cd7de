import { expect, test } from "vitest";
import { probe } from "../support/approvals.js";
import { answering } from "../support/held-tool.js";
import { brief, callsOf, onEachStore, startSite } from "./site.js";

onEachStore((kind) => {
  test("a policy, an offer and a spooled result survive a restart, though nobody awaited them", async () => {
    const options = { spool: true, maxResultChars: 1000 };
    const site = await startSite(kind);
    const first = await site.start(options);
    const dump = answering("dump", `${"line\n".repeat(1000)}the needle`, { effect: "read" });
    await site.listen("c1", { tools: [dump, probe("edit").tool, answering("look", "seen", { effect: "read" })] });
    const [{ text }] = await first.dispatch("c1", callsOf("dump"), {});
    const [, id] = /"(result_[\w-]+)"/.exec(text);
    first.conversation("c1", "setPolicy", { trust: "auto" });
    first.conversation("c1", "setPolicy", { trust: "plan" });
    first.conversation("c1", "setOffer", ["edit", "dump", "read_result"]);
    await first.server("close");

    const next = await site.start(options);
    const dispatch = async (name: string, args = {}) =>
      brief((await next.dispatch("c1", [{ id: "a", name, args }], {}))[0]);
    expect([await dispatch("edit"), await dispatch("look")]).toEqual(["denied, ran: no", "unknown_tool, ran: no"]);
    expect(await dispatch("read_result", { id, search: "needle" })).toContain("5000: the needle");
  });

  test("a call under a shared policy reads nothing from the store", async () => {
    const site = await startSite(kind);
    const app = await site.start();
    await site.listen("c1", { tools: [probe("edit").tool] });
    await app.conversation("c1", "setPolicy", { deny: ["other"] });
    for (const method of ["get", "list"]) app.spoil({ how: "fail", method, scope: "c1" });
    expect([brief((await app.dispatch("c1", callsOf("edit"), {}))[0]), app.spoilt("c1")]).toEqual(["done", false]);
  });
});
