import { askUserTool } from "toolferry/client";
import { expect, test } from "vitest";
import { heldTool, pass, SECRET, startRig, WINDOW_MS } from "./rig.js";

const QUESTION = { questions: [{ question: "Which one?", options: [{ label: "a" }, { label: "b" }] }] };

/** A page is in the middle of a read, a write and a question when it goes away for good. */
async function leaveMidway(listen: object, server?: object) {
  const tools = [heldTool("read", { effect: "read" }).tool, askUserTool(() => new Promise(() => {}))];
  const rig = await startRig({ tools, listen, server });
  const open = { read: rig.call("read"), write: rig.call("write"), question: rig.call("ask_user", QUESTION) };
  await pass(50);
  const [read, write] = [heldTool("read", { effect: "read" }), heldTool("write")];
  const answer = askUserTool(() => ({ answers: [{ selected: ["b"] }] }));
  const reload = async (client?: object) => {
    await rig.addClient({ tools: [read.tool, write.tool, answer], listen, client });
    await pass(50);
  };
  return { ...rig, open, read, write, reload };
}

test.each([
  ["with a name", { name: "tab" }, 0],
  ["with no name", {}, WINDOW_MS],
])("after a reload %s, the read and the question go to the new page and the write fails", async (_, listen, wait) => {
  const { network, open, read, write, reload, call } = await leaveMidway(listen);
  network.cut({ stayDown: true });
  await pass(1);
  const unsent = call("write", { unsent: true });
  await reload();
  read.runs[0].finish("again");
  write.runs[0].finish("first time");
  expect((await open.read).output).toBe("again");
  expect((await open.question).output.answers[0].selected).toEqual(["b"]);
  expect((await unsent).output).toBe("first time");
  await pass(wait);
  expect((await open.write).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  expect(write.runs.map(({ args }) => args)).toEqual([{ unsent: true }]);
});

test("a named client need not wait for the server to notice that its old socket is dead", async () => {
  const { network, open, read, reload } = await leaveMidway({ name: "tab" });
  network.cut({ silent: true, stayDown: true });
  await reload();
  read.runs[0].finish("again");
  expect([(await open.read).output, (await open.write).error.ran]).toEqual(["again", "maybe"]);
});

test("a second window does not cost the first its write, if the first comes back", async () => {
  const { network, open, reload, comeBack, runs, write } = await leaveMidway({});
  network.cut({ stayDown: true });
  await reload();
  expect(await comeBack()).toMatchObject({ resumed: true });
  runs[0].finish("written");
  expect([(await open.write).output, write.runs]).toEqual(["written", []]);
});

test("another subject's client is not given the calls", async () => {
  const { network, open, read, reload, server } = await leaveMidway({ name: "tab" }, { secret: SECRET });
  network.cut({ stayDown: true });
  await reload({ token: await server.issueToken({ subject: "other", conversations: ["test"] }) });
  await pass(WINDOW_MS);
  expect([(await open.read).error.code, read.runs]).toEqual(["disconnected", []]);
});
