import { expect, test } from "vitest";
import { FOR_CONVERSATION, person, probe } from "../support/approvals.js";
import { answering, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { brief, callsOf, onEachStore, startSite } from "./site.js";

async function begin(kind: string, options?: object) {
  const site = await startSite(kind);
  await site.spawn(options);
  const dispatch = async (turnId, ...names) =>
    (await site.app.dispatch("c1", callsOf(...names), { turnId })).map(brief);
  const replace = async () => {
    await site.crash(options);
    site.restore();
  };
  const closeLaptop = async (client) => {
    await client.close();
    await until(async () =>
      expect((await site.app.store("list", "presence")).map(({ value }) => value.name)).not.toContain("laptop"),
    );
  };
  return { site, dispatch, replace, closeLaptop };
}

onEachStore((kind) => {
  test("a grant, taint and the home of a named listener's writes survive", async () => {
    const { site, dispatch, replace, closeLaptop } = await begin(kind);
    const someone = person(FOR_CONVERSATION, false);
    const [guarded, mail] = [probe("guarded"), probe("mail", { outbound: true })];
    const payroll = answering("payroll", "figures", { effect: "read", sensitivity: "private" });
    await site.listen("c1", { tools: [guarded.tool, mail.tool, payroll], approve: someone.approve });
    const laptop = await site.listen("c1", { name: "laptop", tools: [answering("write", "on the laptop")] });
    expect(await dispatch("t1", "guarded", "payroll", "write")).toEqual(["done", "figures", "on the laptop"]);
    await closeLaptop(laptop);
    await replace();
    await site.listen("c1", { name: "desktop", tools: [answering("write", "on the desktop")] });

    expect(await site.app.conversation("c1", "taint")).toBe("private");
    expect(await dispatch("t2", "guarded", "mail", "write")).toEqual([
      "done",
      "denied, ran: no",
      "no_listener, ran: no",
    ]);
    expect(someone.asked.map(({ name }) => name)).toEqual(["guarded", "mail"]);
  });

  test("a joined result raises the taint", async () => {
    const { site, dispatch, replace } = await begin(kind);
    const payroll = heldTool("payroll", { effect: "read", sensitivity: "private" });
    await site.listen("c1", { tools: [payroll.tool] });
    void dispatch("t1", "payroll");
    const run = await payroll.started();
    await replace();
    run.finish("figures");
    expect(await dispatch("t1", "payroll")).toEqual(["figures"]);
    expect(await site.app.conversation("c1", "taint")).toBe("private");
  });

  test("budgets count a joined call once, and a queued call when it gets its turn", async () => {
    const { site, dispatch, replace } = await begin(kind, { guards: { budget: { perTurn: 3, perConversation: 4 } } });
    const [quick, slow] = [probe("quick"), heldTool("slow")];
    await site.listen("c1", { tools: [quick.tool, slow.tool] });
    const names = ["quick", "slow", "quick", "quick"];
    void dispatch("t1", ...names);
    const run = await slow.started();
    await replace();
    run.finish("done");
    expect(await dispatch("t1", ...names)).toEqual(["done", "done", "done", "limit_reached, ran: no"]);
    expect(await dispatch("t2", "quick", "quick")).toEqual(["done", "limit_reached, ran: no"]);
  });

  test("the model is told of arguments that were edited at the host's prompt before the crash", async () => {
    const { site, replace } = await begin(kind);
    const write = heldTool("write", { input: { type: "object" } });
    const { approve } = person({ decision: "allow", args: { table: "staging" } });
    await site.listen("c1", { tools: [write.tool], trust: "ask", approve });
    void site.app.dispatch("c1", callsOf("write"));
    const run = await write.started();
    await replace();
    run.finish("Dropped.");
    const [{ text }] = await site.app.dispatch("c1", callsOf("write"));
    expect(text).toBe(`Dropped.\n[A person changed this call's arguments to: {"table":"staging"}]`);
  });

  test("a yes for the conversation, at a prompt that was open during the crash, makes its grant", async () => {
    const { site, dispatch, replace } = await begin(kind);
    const someone = person();
    await site.listen("c1", { tools: [probe("guarded").tool], trust: "ask", approve: someone.approve });
    void dispatch("t1", "guarded");
    const prompt = await someone.next();
    await replace();
    prompt.answer(FOR_CONVERSATION);
    expect(await dispatch("t1", "guarded")).toEqual(["done"]);
    expect([await dispatch("t2", "guarded"), someone.asked.length]).toEqual([["done"], 1]);
  });

  test.each([
    ["another preview", { name: "laptop" }, "changed"],
    ["another machine", { name: "desktop" }, "as it was"],
  ])("an approval that is open does not stand for %s", async (_, next, preview) => {
    const { site, dispatch, replace, closeLaptop } = await begin(kind);
    const toolShowing = (preview) => probe("guarded", { prepare: () => ({ preview }) });
    const someone = person();
    const first = await site.listen("c1", { name: "laptop", tools: [toolShowing("as it was").tool] });
    await site.listen("c1", { approve: someone.approve });
    void dispatch("t1", "guarded");
    const stale = await someone.next();
    await replace();
    stale.answer(true);
    await until(async () => expect((await site.app.server("stats")).connections).toBe(2));
    await until(() => expect(first.state).toBe("connected"));
    await closeLaptop(first);
    const { tool, runs } = toolShowing(preview);
    await site.listen("c1", { ...next, tools: [tool] });
    const outcomes = dispatch("t1", "guarded");
    (await someone.next()).answer(false);
    expect([await outcomes, runs]).toEqual([["denied, ran: no"], []]);
  });
});
