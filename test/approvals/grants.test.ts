import { expect, test } from "vitest";
import { denial, FOR_CONVERSATION, person, probe, SELF_DESCRIBING, startDevices } from "../support/approvals.js";

const under = (glob: string) => ({ tool: "edit", paths: { path: glob } });

/** The person allows the first request for the conversation, and refuses the rest. So what runs is what that covers. */
async function start(policy: object, listen?: object) {
  const devices = await startDevices({ policy });
  const someone = person(FOR_CONVERSATION, ...Array(10).fill(false));
  const tools = [probe("edit", SELF_DESCRIBING).tool, probe("other").tool];
  const laptop = await devices.device("laptop", { tools, approve: someone.approve, ...listen });
  const runs = async (args: object, name = "edit") => (await devices.call(name, args)).ok;
  return { ...devices, laptop, tools, runs, asked: someone.asked };
}

test.each([{}, { trust: "ask" }])("a grant covers what it says, on a host with %j", async (listen) => {
  const { runs, asked } = await start({ trust: "ask" }, listen);
  expect(await runs({ kind: "runs npm" })).toBe(true);
  expect(asked[0].covers).toBe('calls of "edit" (runs npm) that are not destructive');
  expect(await runs({ kind: "runs npm", more: 1 })).toBe(true);
  expect(await runs({ kind: "runs curl" })).toBe(false);
  expect(await runs({ kind: "runs npm", effect: "destructive" })).toBe(false);
  expect(await runs({ kind: "runs npm", caution: "A dotfile." })).toBe(false);
  expect(await runs({}, "other")).toBe(false);
});

test.each([{ effect: "destructive" }, { caution: "A dotfile." }])("for %j it covers one exact call", async (args) => {
  const { runs, asked } = await start({ trust: "ask" });
  await runs({ ...args, path: "a" });
  expect(asked[0].covers).toBe('"edit" with exactly these arguments');
  expect([await runs({ path: "a", ...args }), await runs({ ...args, path: "b" })]).toEqual([true, false]);
});

test("it never overrides a deny", async () => {
  const { runs, call, conversation } = await start({ trust: "ask", deny: [under("secrets/**")] });
  await runs({ path: "a" });
  expect(await call("edit", { path: "secrets/key" })).toMatchObject(denial("rule"));
  conversation.setPolicy({ trust: "plan" });
  expect(await call("edit", { path: "a" })).toMatchObject(denial("trust_mode"));
});

test.each([
  ["a rule, after the trust mode", { trust: "ask", ask: [under("prod/**")] }, undefined],
  ["a later rule", { ask: ["edit", under("prod/**")] }, undefined],
  ["the conversation's rule, after the server's", { ask: ["edit"] }, { ask: [under("prod/**")] }],
  ["a rule in the same place of another policy", { ask: [under("docs/**")] }, { ask: [under("prod/**")] }],
])("it does not answer %s", async (_, policy, own) => {
  const { runs, conversation } = await start(policy);
  conversation.setPolicy(own);
  expect([await runs({ path: "docs/a" }), await runs({ path: "docs/b" })]).toEqual([true, true]);
  expect(await runs({ path: "prod/a" })).toBe(false);
});

test("it does not answer a rule that has taken the place of the one it was for", async () => {
  const { runs, server } = await start({ ask: [under("docs/**")] });
  await runs({ path: "docs/a" });
  server.setPolicy({ ask: [under("prod/**"), under("docs/**")] });
  expect([await runs({ path: "prod/a" }), await runs({ path: "docs/b" })]).toEqual([false, true]);
});

test("it holds for the conversation's children, not for other conversations, and can be revoked", async () => {
  const { runs, conversation, server, join, token, tools } = await start({ trust: "ask" });
  await runs({});
  expect((await conversation.child().dispatch({ id: "1", name: "edit" })).ok).toBe(true);
  await (await join({ token: await token("laptop") })).listen("c2", { tools });
  expect(await server.conversation("c2").dispatch({ id: "1", name: "edit" })).toMatchObject(denial("no_approver"));
  await conversation.revokeGrants();
  expect(await runs({})).toBe(false);
});

test("a grant given to the server loosens nothing on the host", async () => {
  const { runs, laptop } = await start({ trust: "ask" });
  expect(await runs({})).toBe(true);
  laptop.setTrust("ask");
  expect(await runs({})).toBe(false);
});
