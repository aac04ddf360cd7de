import { createToolServer, defineTool } from "toolferry/server";
import { expect, onTestFinished, test } from "vitest";

function start(run: (server, args, context) => unknown) {
  const server = createToolServer({
    tools: [
      defineTool({ name: "again", input: { type: "object" }, run: (args, context) => run(server, args, context) }),
    ],
  });
  onTestFinished(() => server.close());
  return server;
}
let calls = 0;
const again = (server, id: string, args = {}) =>
  server.conversation(id).dispatch({ id: `${++calls}`, name: "again", args });

test("a server tool that reaches itself through server.conversation is caught, also after a wait", async () => {
  const server = start(async (server) => {
    await new Promise(setImmediate);
    return (await again(server, "c1")).text;
  });
  expect((await again(server, "c1")).text).toContain('"again" would call itself: again → again.');
});

test("through ever new conversations, it is stopped 64 deep", async () => {
  const server = start(async (server) => (await again(server, `c${++calls}`)).text);
  expect((await again(server, "c0")).text).toContain("nested 64 deep");
});

test("calls side by side, and work that a finished tool left behind, are no circle", async () => {
  let later: Promise<any> | undefined;
  const server = start(async (server, { leave }) => {
    if (leave) later = new Promise((resolve) => setTimeout(() => resolve(again(server, "c1")), 5));
    return "done";
  });
  const outcomes = await Promise.all([again(server, "c1", { leave: true }), again(server, "c1")]);
  expect([...outcomes, await later].map(({ ok }) => ok)).toEqual([true, true, true]);
});
