import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { startPair } from "../support/pair.js";

test("a listener hears its own tools' progress without watching, and none after the result", async () => {
  let report;
  const count = defineTool({
    name: "count",
    description: "Counts.",
    run(_args, { progress }) {
      report = progress;
      progress(1);
      progress(2);
      return "done";
    },
  });
  const { listener, call } = await startPair({ tools: [count] });
  const heard = [];
  listener.on("progress", (event) => heard.push(event));

  expect(await call("count")).toMatchObject({ ok: true });
  report(3);
  expect(heard).toEqual([1, 2].map((update) => ({ callId: "call_1", name: "count", args: {}, update })));
});
