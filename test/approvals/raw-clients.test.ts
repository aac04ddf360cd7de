import { expect, test } from "vitest";
import { denial, person, probe, startDevices } from "../support/approvals.js";
import { RawClient, rawTool } from "../support/raw-client.js";

async function start(policy: object = { trust: "ask" }) {
  const devices = await startDevices({ policy });
  const raw = async (subject: string, { tools = [], features = ["approvals"], can }: any = {}) => {
    const token = await devices.token(subject, can);
    const client = devices.own(await RawClient.greet(devices.url, { token, features }));
    await client.listen("c1", tools, { approves: true });
    return client;
  };
  return { ...devices, raw };
}

async function startAsking() {
  const started = await start();
  const { tool, runs } = probe("edit");
  await started.device("laptop", { tools: [tool] });
  const phone = await started.raw("phone");
  const outcome = started.call("edit");
  return { ...started, runs, phone, outcome, request: await phone.next("ToolCallForward") };
}

test("a malformed answer, one without its ticket, or a status leaves the request open", async () => {
  const { phone, request, outcome, runs } = await startAsking();
  expect(request).toMatchObject({ purpose: "approve", args: { name: "edit", summary: "edit {}" } });
  for (const output of [undefined, "allow", 1, { decision: "allow", arg: {} }]) {
    phone.reply(request, output);
    expect((await phone.next("Error")).code).toBe("invalid_answer");
  }
  phone.reply(request, true, { ticket: undefined });
  expect((await phone.next("Error")).code).toBe("ticket_required");
  phone.send({ type: "ToolStatus", conversationId: "c1", ticket: request.ticket, state: "approved" });
  await phone.sync();
  expect(runs).toEqual([]);

  phone.reply(request, { decision: "allow" });
  expect((await outcome).ok).toBe(true);
});

test("a yes that is marked as an error is not a yes", async () => {
  const { phone, request, outcome } = await startAsking();
  phone.reply(request, true, { isError: true });
  expect(await outcome).toMatchObject(denial("approver_failed"));
});

test("a listener without the answer permission is not shown a request, and cannot answer it", async () => {
  const { phone, request, outcome, raw } = await startAsking();
  const guest = await raw("guest", { can: ["host", "watch", "send"] });
  guest.reply(request, true);
  guest.reply(request, true, { ticket: undefined });
  expect(await guest.sync()).toMatchObject([{ code: "not_asked" }, { code: "ticket_required" }]);
  phone.reply(request, false);
  expect(await outcome).toMatchObject(denial("refused"));
});

test("nor can one that has lost the permission since it was asked", async () => {
  const { phone, request, outcome, token, runs } = await startAsking();
  phone.send({ type: "Refresh", token: await token("phone", ["watch"]) });
  await phone.next("Refreshed");
  phone.reply(request, true);
  expect(await outcome).toMatchObject({ error: { code: "denied", ran: "no" } });
  expect(runs).toEqual([]);
});

test("a client that knows nothing of approvals is sent a call only once it is approved", async () => {
  const { raw, device, call } = await start();
  const plain = await raw("plain", { tools: [rawTool("edit")], features: [] });
  expect(await call("edit")).toMatchObject(denial("no_approver"));
  const phone = person();
  await device("phone", { approve: phone.approve });
  const outcome = call("edit");
  const { answer } = await phone.next();
  expect(await plain.sync()).toEqual([]);
  answer(true);
  plain.reply(await plain.next("ToolCallForward"), "done");
  expect((await outcome).ok).toBe(true);
});

test("a reply that came before its call does not stand in for the approval", async () => {
  const { raw, call, server } = await start();
  const plain = await raw("plain", { tools: [rawTool("edit")], features: [] });
  plain.reply({ conversationId: "c1", callId: "call_1" }, true);
  await plain.sync();
  expect(server.stats().earlyReplies).toBe(1);
  expect(await call("edit")).toMatchObject(denial("no_approver"));
});

test("a call that was judged on one client's word does not go to a client that would not hold to it", async () => {
  const { raw, device, call } = await start();
  const laptop = await device("laptop", { tools: [probe("edit").tool], name: "laptop" });
  const phone = person();
  await device("phone", { approve: phone.approve });
  const outcome = call("edit");
  const { answer } = await phone.next();
  await laptop.close();
  const plain = await raw("laptop", { tools: [rawTool("edit")], features: [] });
  answer(true);
  expect((await outcome).error).toMatchObject({ code: "no_listener", ran: "no" });
  expect(await plain.sync()).toEqual([]);
});

test("an effect that the server does not know counts as destructive", async () => {
  const { raw, call } = await start({ trust: "auto" });
  const host = await raw("host", { tools: [rawTool("edit", { prepares: true })], can: ["host"] });
  const outcome = call("edit");
  host.reply(await host.next("ToolCallForward"), { effect: "harmless", asks: true });
  expect(await outcome).toMatchObject(denial("no_approver"));
});

test("a client that leaves while it prepares has not run the call", async () => {
  const { raw, call } = await start();
  const host = await raw("host", { tools: [rawTool("edit")] });
  const outcome = call("edit");
  expect((await host.next("ToolCallForward")).purpose).toBe("prepare");
  await host.close();
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "no" });
});
