import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { notRun, startTrust } from "./start-trust.js";

const MODES = ["plan", "ask", "auto", "full"];

/** What becomes of a call in each mode, where whoever is asked says no. */
async function row(name: string, args: object) {
  const { call, listener, runs } = await startTrust({ listen: { approve: () => false } });
  const fates: string[] = [];
  for (const mode of MODES) {
    listener.setTrust(mode as any);
    const { ok, error } = await call(name, args);
    expect(runs.splice(0)).toHaveLength(ok ? 1 : 0);
    if (!ok) expect(error).toMatchObject({ code: "denied", ran: "no" });
    fates.push(ok ? "run" : { trust_mode: "refuse", refused: "ask" }[error.category]);
  }
  return fates.join(" ");
}

test.each([
  ["read", "run run run run"],
  ["write", "refuse ask run run"],
  ["destructive", "refuse ask ask run"],
])("a %s, as the tool's effect or the call's: %s", async (effect, fates) => {
  expect(await row(effect, {})).toBe(fates);
  expect(await row("act", { effect })).toBe(fates);
});

test.each([
  ["read", "ask ask ask run"],
  ["write", "refuse ask ask run"],
  ["destructive", "refuse ask ask run"],
])("a caution only tightens a %s, and not in full: %s", async (effect, fates) => {
  expect(await row("act", { effect, caution: "Careful." })).toBe(fates);
});

test("an effect that is not known counts as destructive", async () => {
  expect(await row("act", { effect: "harmless" })).toBe("refuse ask ask run");
});

test("with no mode, the application's tools run and guarded ones ask", async () => {
  const guarded = defineTool({ name: "guarded", guarded: true, run: () => "ran" });
  const { call, answered, shown } = await startTrust({ tools: [guarded], listen: { trust: undefined } });
  expect(await call("destructive")).toMatchObject({ ok: true });
  expect(shown).toEqual([]);
  expect(await answered("guarded", {}, false)).toMatchObject(notRun("denied", "refused"));
});

test("with no approve handler, asking is a denial that says no person is there", async () => {
  const { call, runs } = await startTrust({ listen: { approve: undefined } });
  const outcome = await call("write");
  expect(outcome).toMatchObject(notRun("denied", "no_approver"));
  expect(outcome.text).toContain("no person is there");
  expect(runs).toEqual([]);
});

test("changing to plan while a person is asked refuses the call, whatever they answer", async () => {
  const { call, next, listener, runs } = await startTrust();
  const outcome = call("write");
  const prompt = await next();
  listener.setTrust("plan");
  prompt.answer(true);
  expect(await outcome).toMatchObject(notRun("denied", "trust_mode"));
  expect(runs).toEqual([]);
});

test("a misspelt mode is refused, and the old one stands", async () => {
  const { client, listener } = await startTrust();
  expect(() => listener.setTrust("Full" as any)).toThrow('one of plan, ask, auto, full, not "Full"');
  expect(listener.trust).toBe("ask");
  await expect(client.listen("c2", { trust: "yes" as any })).rejects.toThrow("trust must be one of");
});
