import { askUserTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { FOR_CONVERSATION, person, probe } from "../support/approvals.js";
import { collect, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { startTwo, upTo } from "./start-cluster.js";

describe.skipIf(!redisServer)("people on other nodes", () => {
  const ASK = { policy: { trust: "ask" } };

  test("an approval that arrives twice is one decision, and both replies are acknowledged", async () => {
    const { a, b, host, raw } = await startTwo(ASK);
    const [{ tool, runs, started }, decisions] = [heldTool("wipe"), collect(a.server, "decision")];
    await host(b, { tools: [tool] });
    const phone = await raw(b, { features: ["resume", "approvals"] });
    await phone.listen("c1", [], { approves: true });
    const outcome = a.call("wipe", {}, { turnId: "turn" });
    const request = await phone.next("ToolCallForward");
    phone.reply(request, { decision: "allow" });
    const run = await started();
    phone.reply(request, { decision: "deny" });
    await phone.sync();
    run.finish("wiped");
    expect((await outcome).output).toBe("wiped");
    expect((await phone.next("Ack")).tickets).toContain(request.ticket);
    // As from a client that missed the acknowledgement.
    phone.reply(request, { decision: "allow" });
    expect((await phone.next("Ack")).tickets).toContain(request.ticket);
    expect(decisions.filter(({ by }) => by === "person")).toMatchObject([{ verdict: "allow" }]);
    expect([runs.length, (await phone.sync()).filter(({ type }) => type === "Error")]).toEqual([1, []]);
  });

  test("the first answer closes the other prompts, and its grant holds on every node", async () => {
    const { a, b, node, host } = await startTwo(ASK);
    const [c, phone, tablet, { tool, runs }] = [await node(), person(), person(), probe("edit")];
    await host(b, { tools: [tool], approve: tablet.approve, trust: "full" });
    const outcome = a.call("edit");
    const other = await tablet.next();
    await host(c, { approve: phone.approve });
    (await phone.next()).answer(FOR_CONVERSATION);
    expect((await outcome).ok).toBe(true);
    await until(() => expect(other.signal.aborted).toBe(true));
    expect((await c.call("edit")).ok).toBe(true);
    expect([runs.length, phone.asked.length, tablet.asked.length]).toEqual([2, 1, 1]);
  });

  test("the host's own prompt allows, edits and refuses, and the dispatcher's policy judges an edit", async () => {
    const { agent, b, host } = await startTwo();
    const a = agent({ policy: { deny: [{ tool: "edit", paths: { path: "prod/**" } }] } });
    const edited = (path: string) => ({ decision: "allow", args: { path } });
    const [{ tool, runs }, { approve }] = [probe("edit"), person(true, edited("b"), edited("prod/a"), false)];
    await host(b, { tools: [tool], trust: "ask", approve });
    const codes = [];
    for (const _ of upTo(4)) codes.push((await a.call("edit", { path: "a" })).error?.code);
    expect(codes).toEqual([undefined, undefined, "denied", "denied"]);
    expect(runs).toEqual([{ path: "a" }, { path: "b" }]);
  });

  test("the host's prompt stays open while its client moves to another node", async () => {
    const { a, b, node, host } = await startTwo();
    const [someone, { tool, runs }] = [person(), probe("edit")];
    const { leave, moveTo } = await host(b, { tools: [tool], trust: "ask", approve: someone.approve });
    const outcome = a.call("edit");
    const { answer } = await someone.next();
    leave();
    answer(true);
    expect(await moveTo(await node())).toBe(true);
    expect((await outcome).ok).toBe(true);
    expect([runs.length, someone.asked.length]).toEqual([1, 1]);
  });

  test("a question is shown on every node, and stays open after a wrong answer", async () => {
    const { a, b, node, host, raw } = await startTwo();
    const signals = [];
    const tool = askUserTool((_, { signal }) => new Promise(() => signals.push(signal)));
    await host(b, { tools: [tool] });
    const phone = await raw(await node());
    await phone.listen("c1", await a.conversation.tools());
    const outcome = a.call("ask_user", { questions: [{ question: "What name?" }] });
    const question = await phone.next("ToolCallForward");
    await until(() => expect(signals).toHaveLength(1));
    phone.reply(question, "ferry");
    expect((await phone.next("Error")).code).toBe("invalid_answer");
    phone.reply(question, { answers: [{ question: "What name?", selected: [], other: "ferry" }] });
    expect((await outcome).text).toContain("ferry");
    await until(() => expect(signals[0].aborted).toBe(true));
  });
});
