import { expect, test } from "vitest";
import { aborted, answering, collect, heldTool } from "../support/held-tool.js";
import { startServer, until } from "../support/pair.js";

/** A server at which a client's token is its subject. */
async function startMachines() {
  const started = await startServer({ authenticate: ({ token }) => ({ subject: token, conversations: "*" }) });
  const listen = async (name: string, tools: unknown[], subject = "ann") =>
    (await started.join({ token: subject })).listen("c1", { name, tools });
  const machine = (name: string, label = name, subject = "ann") =>
    listen(name, [answering("write", label), answering("read", label, { effect: "read" })], subject);
  const where = async (tool: string, options?: object) => {
    const outcome = await started.call(tool, {}, options);
    return outcome.output ?? outcome.error.code;
  };
  return { ...started, listen, machine, where };
}

test("writes stay with a name while it is gone, and reads do not", async () => {
  const { machine, where, call } = await startMachines();
  const laptop = await machine("laptop");
  await machine("desktop");
  expect(await where("read")).toBe("laptop");
  await laptop.close();
  expect((await call("write")).error).toMatchObject({
    code: "no_listener",
    ran: "no",
    message: expect.stringContaining('"write" runs on "laptop" in this conversation, which is not connected.'),
  });
  expect(await where("read")).toBe("desktop");
});

test("when the name comes back, reads and writes both return to it", async () => {
  const { machine, where } = await startMachines();
  const laptop = await machine("laptop");
  await machine("desktop");
  await where("write");
  await laptop.close();
  await where("read");
  await machine("laptop", "laptop again");
  expect([await where("write"), await where("read")]).toEqual(["laptop again", "laptop again"]);
});

test("a name holds its writes through a time when nobody listens", async () => {
  const { machine, where } = await startMachines();
  const laptop = await machine("laptop");
  await where("write");
  await laptop.close();
  await machine("desktop");
  expect(await where("write")).toBe("no_listener");
});

test("a name that has run nothing holds nothing", async () => {
  const { machine, where } = await startMachines();
  await (await machine("laptop")).close();
  await machine("desktop");
  expect(await where("write")).toBe("desktop");
});

test("naming a listener in a dispatch moves that call only", async () => {
  const { machine, where } = await startMachines();
  await machine("laptop");
  await machine("desktop");
  expect([await where("write", { listener: "desktop" }), await where("write")]).toEqual(["desktop", "laptop"]);
});

test("reroute moves writes and reads together, or lets the next call choose", async () => {
  const { machine, where, conversation } = await startMachines();
  await machine("laptop");
  const desktop = await machine("desktop");
  await where("write");
  await conversation.reroute("desktop");
  expect([await where("write"), await where("read")]).toEqual(["desktop", "desktop"]);
  await desktop.close();
  expect(await where("write")).toBe("no_listener");
  await conversation.reroute();
  expect(await where("write")).toBe("laptop");
});

test("reroute refuses a listener that is not there or has no name", async () => {
  const { join, conversation } = await startMachines();
  const unnamed = await (await join({ token: "ann" })).listen("c1");
  await expect(conversation.reroute("phone")).rejects.toMatchObject({ code: "no_listener" });
  await expect(conversation.reroute(unnamed.id)).rejects.toThrow("only a listener with a name");
});

test("another subject's listener of the same name neither replaces it nor gets its writes", async () => {
  const { machine, where, conversation } = await startMachines();
  const laptop = await machine("laptop");
  await where("write");
  await machine("laptop", "bob's", "bob");
  expect((await conversation.listeners()).map((listener) => listener.subject)).toEqual(["ann", "bob"]);
  await laptop.close();
  expect([await where("write"), await where("write", { listener: "laptop" })]).toEqual(["no_listener", "no_listener"]);
});

test("a namesake takes the listener's place in the order, and its reads but not its running writes", async () => {
  const { listen, machine, call, conversation } = await startMachines();
  const [write, read] = [heldTool("write"), heldTool("read", { effect: "read" })];
  const closes = collect(await listen("laptop", [write.tool, read.tool]), "close");
  await machine("desktop");
  const [writing, reading] = [call("write"), call("read")];
  await read.started();
  await machine("laptop", "restarted");
  expect((await writing).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  expect((await reading).output).toBe("restarted");
  await until(() => expect(closes).toMatchObject([{ error: { code: "replaced" } }]));
  await aborted(write.runs[0]);
  expect((await conversation.listeners()).map((listener) => listener.name)).toEqual(["laptop", "desktop"]);
});
