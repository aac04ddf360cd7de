import { expect, test } from "vitest";
import { person, probe, startDevices } from "../support/approvals.js";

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
