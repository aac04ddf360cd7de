import { memoryStore } from "toolferry/server";
import { expect, test } from "vitest";
import { FOR_CONVERSATION, person, probe, startDevices } from "../support/approvals.js";

test.each([
  ["full", 1],
  // At first, after the call is prepared, and after the person's yes.
  ["ask", 3],
])("under trust %s, a call reads the policy %i times", async (trust, readings) => {
  let read = 0;
  const policy = () => {
    read++;
    return { trust };
  };
  const { call, device } = await startDevices({ policy });
  await device("laptop", { tools: [probe("edit").tool] });
  await device("phone", { approve: person({ decision: "allow" }).approve });
  expect(await call("edit")).toMatchObject({ ok: true });
  expect(read).toBe(readings);
});

test("a denial that is set while an approval's grant is being stored still holds", async () => {
  const store: any = memoryStore();
  const { set } = store;
  store.set = (...given) => {
    server.setPolicy({ deny: ["edit"] });
    return set(...given);
  };
  const { server, call, device } = await startDevices({ store, policy: { ask: ["edit"] } });
  const { tool, runs } = probe("edit", { guarded: true });
  await device("laptop", { tools: [tool], trust: "ask", approve: () => FOR_CONVERSATION });
  expect((await call("edit")).error).toMatchObject({ code: "denied", ran: "no" });
  expect(runs).toEqual([]);
});
