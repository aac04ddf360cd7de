import { describe, expect, onTestFinished, test, vi } from "vitest";
import { denial, letExpire, nextWait, person, probe, startDevices } from "../support/approvals.js";
import { until } from "../support/pair.js";

const input = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
const policy = { trust: "ask", deny: [{ tool: "edit", paths: { path: "secrets/**" } }] };
const A = { path: "a" };

describe.each(["the server's callback", "another device", "the host's own prompt"])("asked of %s", (where) => {
  async function start(approve, options: object = {}) {
    const own = where === "the host's own prompt";
    const devices = await startDevices({ policy, ...(where === "the server's callback" && { approve }), ...options });
    const { tool, runs } = probe("edit", { input });
    await devices.device("laptop", { tools: [tool], ...(own && { trust: "ask", approve }) });
    if (where === "another device") await devices.device("phone", { approve });
    return { ...devices, runs };
  }

  test("a yes is for one call, and a refusal carries its feedback", async () => {
    const someone = person(true, { decision: "allow" }, false, { decision: "deny", feedback: "Use b." });
    const { call, runs } = await start(someone.approve);
    for (let i = 0; i < 2; i++) expect((await call("edit", A)).ok).toBe(true);
    expect(await call("edit", A)).toMatchObject(denial("refused", "A person refused"));
    expect(await call("edit", A)).toMatchObject(denial("refused", "Use b."));
    expect(runs).toEqual([A, A]);
    expect(someone.asked).toHaveLength(4);
    expect(someone.asked[0]).toMatchObject({ callId: "call_1", name: "edit", args: A, summary: 'edit {"path":"a"}' });
  });

  test("nobody is asked about a call that is invalid or denied", async () => {
    const someone = person();
    const { call } = await start(someone.approve);
    expect((await call("edit", {})).error.code).toBe("invalid_arguments");
    expect(await call("edit", { path: "secrets/key" })).toMatchObject(denial("rule"));
    expect(someone.asked).toEqual([]);
  });

  test("an error or a malformed answer is not a yes, and not a refusal", async () => {
    const malformed: unknown[] = [undefined, null, 1, "allow", [true], {}, { decision: "yes" }];
    for (const more of [{ scope: "always" }, { arguments: A }, { args: "{}" }])
      malformed.push({ decision: "allow", ...more });
    const answers = [...malformed.map((answer) => () => answer), () => expect.fail("broken")];
    const { call, runs } = await start(() => answers.shift()?.());
    while (answers.length > 0) {
      expect(await call("edit", A)).toMatchObject(denial("approver_failed", "Nobody has refused"));
    }
    expect(runs).toEqual([]);
  });

  test("an approval that expires does not run, even on a late yes", async () => {
    const someone = person();
    const { call, runs, server } = await start(someone.approve, { approvalTimeoutMs: 30_000 });
    const { outcome, signal, answer } = await letExpire(server, someone, 30_000, () => call("edit", A));
    expect(outcome.error).toMatchObject({ code: "approval_timeout", ran: "no" });
    await until(() => expect(signal.aborted).toBe(true));
    answer(true);
    const next = call("edit", A);
    (await someone.next()).answer(false);
    await next;
    expect(runs).toEqual([]);
  });

  test("cancelling closes the prompt, and the call has not run", async () => {
    const someone = person();
    const { call, conversation, runs, server } = await start(someone.approve);
    const waiting = nextWait(server);
    const outcome = call("edit", A);
    const { signal } = await someone.next();
    await waiting;
    await conversation.cancel();
    expect((await outcome).error).toMatchObject({ code: "cancelled", ran: "no" });
    await until(() => expect(signal.aborted).toBe(true));
    expect(runs).toEqual([]);
  });

  test("edited arguments pass the schema, the hooks and the rules again, and the model is told", async () => {
    const paths = ["b", 7, "x/../secrets/key", "hooked"];
    const { call, runs } = await start(
      person(...paths.map((path) => ({ decision: "allow", args: { path } }))).approve,
      {
        hooks: { beforeCall: ({ args }) => (args.path === "hooked" ? { decision: "deny" } : undefined) },
      },
    );
    expect((await call("edit", A)).text).toBe('done\n[A person changed this call\'s arguments to: {"path":"b"}]');
    expect((await call("edit", A)).error).toMatchObject({ code: "invalid_arguments", ran: "no" });
    expect(await call("edit", A)).toMatchObject(denial("rule"));
    expect(await call("edit", A)).toMatchObject(denial("hook"));
    expect(runs).toEqual([{ path: "b" }]);
  });

  test("changing the request changes nothing", async () => {
    const { call, runs } = await start((request) => Boolean(Object.assign(request.args, { path: "secrets/key" })));
    await call("edit", A);
    expect(runs).toEqual([A]);
  });

  test.each([
    [{ deny: ["edit"] }, "rule"],
    [{ trust: "plan" }, "trust_mode"],
  ])("a yes does not beat %j, set while the person was asked", async (tighter: any, category) => {
    const someone = person();
    const { call, conversation, runs } = await start(someone.approve);
    const outcome = call("edit", A);
    const { answer } = await someone.next();
    conversation.setPolicy(tighter);
    answer(true);
    expect(await outcome).toMatchObject(denial(category));
    expect(runs).toEqual([]);
  });

  test("nor a denial that is set while the approved call waits for a slot", async () => {
    const someone = person();
    const { conversation, device, decisions } = await start(someone.approve, { policy: {} });
    let release: any;
    const traits = { input, paths: ["path"] };
    const queued = probe("queued", traits);
    const slow = probe("slow", { ...traits, run: () => new Promise((resolve) => (release = resolve)) });
    conversation.setPolicy({ ask: ["queued"] });
    const own = where === "the host's own prompt" && { approve: someone.approve, trust: "auto" };
    await device("desk", { tools: [{ ...queued.tool, effect: "destructive" }, slow.tool], ...own });
    const calls = ["queued", "slow"].map((name) => ({ id: name, name, args: { path: name } }));
    const outcomes = conversation.dispatchBatch(calls, { concurrency: 1 });
    const { answer } = await someone.next();
    await until(() => expect(release).toBeDefined());
    answer(true);
    await until(() => expect(decisions.at(-1)).toMatchObject({ by: "person" }));
    conversation.setPolicy({ deny: ["queued"] });
    release();
    expect(await outcomes).toMatchObject([denial("rule"), { ok: true }]);
    expect(queued.runs).toEqual([]);
  });
});

test("the wait for another device does not count against the call's timeout", async () => {
  const { call, device } = await startDevices({ policy });
  const phone = person();
  await device("laptop", { tools: [probe("edit").tool] });
  await device("phone", { approve: phone.approve });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const outcome = call("edit", A, { timeoutMs: 20_000 });
  const { answer } = await phone.next();
  vi.advanceTimersByTime(25_000);
  answer(true);
  expect((await outcome).ok).toBe(true);
});
