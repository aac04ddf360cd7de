import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { osTools } from "toolferry/os";
import { expect, test } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { denial, person, probe, startDevices } from "../support/approvals.js";
import { until } from "../support/pair.js";

const EDIT = { path: "a.txt", old_string: "old", new_string: "new" };
const ASK = { policy: { trust: "ask" } };

async function startFiles(server: object, listen: object) {
  const devices = await startDevices(server);
  const root = folderWith({ "a.txt": "old\n" });
  await devices.device("laptop", { tools: osTools({ root }), ...listen });
  await devices.call("read", { path: "a.txt" });
  const file = join(root, "a.txt");
  return { ...devices, file, text: () => readFileSync(file, "utf8") };
}

const WANTED_BY = [
  ["the server", ASK, { trust: "full" }],
  ["a host that accepts remote approvals", {}, { acceptRemoteApprovals: true }],
  ["both", ASK, { acceptRemoteApprovals: true }],
] as const;

test.each(WANTED_BY)("wanted by %s: a device that joins late sees the diff and answers", async (_, server, listen) => {
  const [editor, browser] = [person(), person()];
  const { call, device, text } = await startFiles(server, { ...listen, approve: editor.approve });
  const outcome = call("edit", EDIT);
  const first = await editor.next();
  await device("browser", { approve: browser.approve });
  const { request, answer } = await browser.next();
  expect(request).toEqual(first.request);
  expect(request).toMatchObject({ summary: expect.stringContaining("a.txt"), effect: "write", args: EDIT });
  expect(request.preview).toContain("-old\n+new");
  expect(text()).toBe("old\n");

  answer(true);
  expect((await outcome).ok).toBe(true);
  expect(text()).toBe("new\n");
  expect(first.signal.aborted).toBe(true);
  expect([editor.asked.length, browser.asked.length]).toEqual([1, 1]);
});

test.each(WANTED_BY)("wanted by %s: a file that changed since its diff is left alone", async (_, server, listen) => {
  const phone = person();
  const { call, device, file, text } = await startFiles(server, listen);
  await device("phone", { approve: phone.approve });
  const outcome = call("edit", EDIT);
  const { answer } = await phone.next();
  writeFileSync(file, "mine\nold\n");
  // Now only the approval is out of date, not the model.
  await call("read", { path: "a.txt" });
  answer(true);
  expect((await outcome).error).toMatchObject({ category: "conflict" });
  expect(text()).toBe("mine\nold\n");
});

test.each(WANTED_BY)(
  "wanted by %s: an edited edit is made, and a hopeless one not asked",
  async (_, server, listen) => {
    const phone = person({ decision: "allow", args: { ...EDIT, new_string: "theirs" } });
    const { call, device, text } = await startFiles(server, listen);
    expect(await call("edit", EDIT)).toMatchObject(denial("no_approver", "no person is there"));
    await device("phone", { approve: phone.approve });
    expect((await call("edit", { ...EDIT, old_string: "absent" })).error.category).toBe("no_match");
    expect((await call("edit", EDIT)).ok).toBe(true);
    expect([text(), phone.asked.length]).toEqual(["theirs\n", 1]);
  },
);

test("the first answer wins, and one device's failure leaves the others asked", async () => {
  const { call, device } = await startDevices(ASK);
  const [phone, tablet, { tool, runs }] = [person(), person(), probe("edit")];
  await device("laptop", { tools: [tool], approve: () => expect.fail("broken") });
  await device("phone", { approve: phone.approve });
  await device("tablet", { approve: tablet.approve });
  const outcome = call("edit");
  const [first, second] = [await phone.next(), await tablet.next()];
  first.answer(false);
  expect(await outcome).toMatchObject(denial("refused"));
  await until(() => expect(second.signal.aborted).toBe(true));
  expect(runs).toEqual([]);
});

test("when the last approver leaves, nobody was there", async () => {
  const { call, device } = await startDevices(ASK);
  await device("laptop", { tools: [probe("edit").tool] });
  const someone = person();
  const phone = await device("phone", { approve: someone.approve });
  const outcome = call("edit");
  await someone.next();
  await phone.close();
  expect(await outcome).toMatchObject(denial("no_approver"));
});

test("the server's callback is asked in place of the listeners", async () => {
  const [callback, phone] = [person(true), person()];
  const { call, device } = await startDevices({ ...ASK, approve: callback.approve });
  await device("laptop", { tools: [probe("edit").tool], approve: phone.approve });
  expect((await call("edit")).ok).toBe(true);
  expect([callback.asked.length, phone.asked.length]).toEqual([1, 0]);
});

test.each([
  ["another machine", "laptop", "desk", false],
  ["another subject of the same name", "stranger", "laptop", false],
  ["the same machine after a restart", "laptop", "laptop", true],
])("a call approved for one machine, on %s", async (_, subject, name, ok) => {
  const { call, device } = await startDevices(ASK);
  const [phone, { tool, runs }] = [person(), probe("wipe")];
  const laptop = await device("laptop", { tools: [tool], name: "laptop" });
  await device("phone", { approve: phone.approve });
  const outcome = call("wipe");
  const { answer } = await phone.next();
  await laptop.close();
  await device(subject, { tools: [tool], name });
  answer(true);
  expect(await outcome).toMatchObject(ok ? { ok } : { error: { code: "no_listener", ran: "no" } });
  expect(runs).toHaveLength(ok ? 1 : 0);
});

test("a call does not run if it has become worse than it was when it was judged", async () => {
  const effects = ["write", "destructive"];
  const { tool, runs } = probe("shell", { prepare: () => ({ effect: effects.shift() }) });
  const { call, device } = await startDevices({
    policy: { trust: "auto" },
    hooks: { beforeCall: () => ({ prepare: true }) },
  });
  await device("laptop", { tools: [tool] });
  expect((await call("shell")).error.category).toBe("conflict");
  expect(runs).toEqual([]);
});
