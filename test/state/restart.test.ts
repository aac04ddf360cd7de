import { readFileSync } from "node:fs";
import { join } from "node:path";
import { askUserTool, content, defineTool } from "toolferry/client";
import { osTools } from "toolferry/os";
import { expect, onTestFinished, test, vi } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { until } from "../support/pair.js";
import { startStage, told } from "./stage.js";

const [MAYBE, NOT_RUN] = ["unavailable, ran: maybe", "unavailable, ran: no"];

test("results come before any listen, and the other calls wait for their own conversation's", async () => {
  const stage = await startStage();
  // Its writes are the marks of "begun" and "done", and the result of "done".
  const first = await stage.startProcess({ listen: ["c1", "c2", "c3"], die: { write: 3, bytes: "all" } });
  const begun = stage.mark("begun", { hang: true }, "c2");
  await stage.ran("begun");
  const done = stage.mark("done");
  await first.exited;
  const waiting = [stage.mark("1"), stage.mark("2"), stage.mark("3", {}, "c2")];

  const { listen } = await stage.restart();
  expect([told(await done), told(await begun)]).toEqual(["marked done", MAYBE]);
  waiting.push(stage.mark("4", {}, "c3"));
  await listen("other");
  await listen("c3");
  await stage.ran("begun", "done", "4");
  await listen("c2");
  await stage.ran("begun", "done", "4", "3");
  await listen("c1");
  expect((await Promise.all(waiting)).map(told)).toEqual(["marked 1", "marked 2", "marked 3", "marked 4"]);
  expect(stage.runs()).toEqual(["begun", "done", "4", "3", "1", "2"]);
  expect(stage.server.stats().listeners).toBe(4);
});

test("a held call that is cancelled never runs, even if the socket was down at the time", async () => {
  const stage = await startStage();
  await (await stage.startProcess()).kill();
  const cancel = [new AbortController(), new AbortController()];
  const calls = cancel.map(({ signal }, id) => stage.call("mark", { id: `${id}` }, { signal }));
  const { listen, client } = await stage.restart();
  cancel[0]?.abort();
  await listen("other");
  stage.proxy.cut();
  cancel[1]?.abort();
  await new Promise((resolve) => client.on("state", ({ state }) => state === "connected" && resolve(state)));
  await listen();
  await Promise.all(calls);
  await stage.mark("next");
  expect(stage.runs()).toEqual(["next"]);
});

test("if nothing listens in a listener's place within the window, its calls fail as not run and it leaves", async () => {
  const stage = await startStage();
  await (await stage.startProcess()).kill();
  const call = stage.mark("a");
  await until(() => expect(stage.server.stats().connections).toBe(0));
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  await stage.restart();
  vi.advanceTimersByTime(60_000);
  vi.useRealTimers();
  expect(told(await call)).toBe(NOT_RUN);
  await until(() => expect(stage.server.stats().listeners).toBe(0));
});

test("a listener of another kind does not inherit the calls, and the server learns what it now is", async () => {
  const stage = await startStage();
  await (await stage.startProcess()).kill();
  const call = stage.mark("a");
  const listener = await (await stage.restart()).listen("c1", { watch: true });
  expect(told(await call)).toBe(NOT_RUN);
  await stage.mark("b");
  expect(stage.runs()).toEqual(["b"]);
  expect(listener.peers).toHaveLength(1);
});

test("after the window a saved result still reaches lateReply, and nothing runs again", async () => {
  const stage = await startStage({ resumeWindowMs: 20 });
  const late = new Promise((resolve) => stage.server.on("lateReply", resolve));
  await stage.startProcess({ die: { write: 2, bytes: "all" } });
  expect(told(await stage.mark("a"))).toBe("disconnected, ran: maybe");
  await (await stage.restart()).listen();
  expect(await late).toMatchObject({ callId: "a", outcome: { ok: true, text: "marked a" } });
  await stage.mark("b");
  expect(stage.runs()).toEqual(["a", "b"]);
});

test("messages go on in both directions, once each, and a watcher sees the open calls and the new info", async () => {
  const stage = await startStage();
  const heard: unknown[] = [];
  stage.conversation.on("message", ({ data }) => heard.push(data));
  const first = await stage.startProcess({ watch: true });
  const hanging = defineTool({ name: "wait", description: "Waits.", run: () => new Promise(() => {}) });
  await (await stage.join()).listen("c1", { tools: [hanging] });
  void stage.call("wait");
  await stage.conversation.send("one");
  await until(() => expect(heard).toEqual([{ echo: "one" }]));
  await first.kill();
  await stage.conversation.send("two");

  const listener = await (await stage.restart()).listen("c1", { watch: true, info: "second" });
  const received: unknown[] = [];
  listener.on("message", (data) => received.push(data));
  listener.on("gap", (gap) => received.push(gap));
  await listener.send("back");
  await stage.conversation.send("three");
  await until(() =>
    expect([received, heard]).toEqual([
      ["two", "three"],
      [{ echo: "one" }, "back"],
    ]),
  );
  expect(listener.calls).toMatchObject([{ name: "wait", state: "running", args: {} }]);
  expect(await stage.conversation.listeners()).toMatchObject([{ name: "laptop", info: "second" }, {}]);
});

test("a client that closes while it is cut off leaves its results and its questions to the next", async () => {
  const stage = await startStage();
  let finish = (): void => {};
  const finished = new Promise<void>((resolve) => (finish = resolve));
  const output = { ["__proto__"]: 1, lone: "\ud800", bytes: new Uint8Array([0, 255]) };
  const save = defineTool({
    name: "save",
    description: "Saves.",
    run: () => finished.then(() => content("Saved.").withOutput(output)),
  });
  const shown = vi.fn(() => new Promise<never>(() => {}));
  const first = await stage.restart({ reconnect: false });
  await first.listen("c1", { tools: [save, askUserTool(shown)] });
  const saved = stage.call("save");
  const question = stage.call("ask_user", {
    questions: [{ question: "Which?", options: [{ label: "a" }, { label: "b" }] }],
  });
  await until(() => expect(shown).toHaveBeenCalled());
  stage.proxy.cut("neither");
  finish();
  await until(() => expect(readFileSync(join(stage.folder, "calls.state"), "latin1")).toContain("Saved."));
  stage.proxy.reset();
  await until(() => expect(first.client.state).toBe("closed"));
  first.state.close();

  await (await stage.restart()).listen("c1", {
    tools: [save, askUserTool(() => ({ answers: [{ selected: ["b"] }] }))],
  });
  expect(await saved).toMatchObject({ text: "Saved.", output });
  expect(await question).toMatchObject({ ok: true, text: expect.stringContaining("b") });
});

test("grants outlive the process, for the same conversation, name and trust mode, until setTrust drops them", async () => {
  const stage = await startStage({ resumeWindowMs: 0 });
  const first = await stage.startProcess({ asks: true, listen: ["c1", "c2", "c3", "c4"] });
  for (const id of ["c1", "c2", "c3", "c4"]) await stage.mark(id, {}, id);
  await first.kill();

  const { listen, asked } = await stage.restart();
  const asks = async (id: string, options: object = {}) => {
    const [listener, before] = [await listen(id, { trust: "ask", ...options }), asked.length];
    const call = { id: "x", name: "mark", args: { id } };
    expect(await stage.server.conversation(id).dispatch(call, { listener: listener.id })).toMatchObject({ ok: true });
    await listener.close();
    return asked.length > before;
  };
  expect(await asks("c1")).toBe(false);
  expect(await asks("c1")).toBe(false);
  expect(await asks("new")).toBe(true);
  expect(await asks("c2", { name: "desktop" })).toBe(true);
  await (await listen("c3", { trust: "auto" })).close();
  expect(await asks("c3")).toBe(true);
  (await listen("c4", { trust: "ask" })).setTrust("ask");
  expect(await asks("c4")).toBe(true);
});

test("a restarted device joins its open conversations again, and an old chat has its grants and reads", async () => {
  const stage = await startStage();
  const context = { root: folderWith({ a: "one" }) };
  const invitation = { subject: "anonymous", device: "laptop", context };
  const first = await stage.startProcess({ standBy: true, listen: [], asks: true });
  for (const id of ["c1", "c2", "c3"]) await stage.server.conversation(id).invite(invitation);
  await stage.call("read", { path: "a" });
  await stage.call("edit", { path: "a", old_string: "one", new_string: "two" });
  for (const id of ["c2", "c3"]) await stage.mark(id, {}, id);
  await first.kill();
  const calls = [stage.mark("joined", {}, "c2"), stage.mark("declined", {}, "c3")];

  const standBy = async () => {
    const { client, state, listenOptions, asked } = await stage.restart();
    const invitations: unknown[] = [];
    await client.standBy({
      name: "laptop",
      join(given) {
        invitations.push(given);
        const tools = [...listenOptions.tools, ...osTools({ ...context, state })];
        return given.conversationId === "c3" ? undefined : { ...listenOptions, tools, trust: "ask" };
      },
    });
    return { client, state, asked, invitations };
  };
  const second = await standBy();
  expect((await Promise.all(calls)).map(told)).toEqual(["marked joined", NOT_RUN]);
  expect(second.invitations).toContainEqual({ conversationId: "c2", context });
  await second.client.close();
  second.state.close();

  const third = await standBy();
  expect(await stage.call("edit", { path: "a", old_string: "two", new_string: "three" })).toMatchObject({ ok: true });
  expect([second.asked, third.asked, third.invitations]).toEqual([[], [], [{ conversationId: "c1", context }]]);
});
