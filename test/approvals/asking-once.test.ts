// The setups in docs/guides/approvals.md, "Choose where the person answers".
import { readFileSync } from "node:fs";
import { osTools } from "toolferry/os";
import { describe, expect, test } from "vitest";
import { folderWith } from "../cli/folder-with.js";
import { denial, FOR_CONVERSATION, person, startDevices } from "../support/approvals.js";

describe.each(["in the application", "on the executor"])("a person who answers %s", (where) => {
  test.each([
    ["ask", "ask"],
    ["ask", "full"],
    ["full", "ask"],
  ])("is asked once a call, with the server's trust at %s and the executor's at %s", async (serverTrust, trust) => {
    const path = folderWith();
    const { approve, asked } = person(true, false, FOR_CONVERSATION);
    const unused = person();
    const [onServer, onExecutor] =
      where === "in the application"
        ? [{ approve }, { acceptRemoteApprovals: true, approve: unused.approve }]
        : [{}, { approve }];
    const { call, device } = await startDevices({ policy: { trust: serverTrust }, ...onServer });
    await device("laptop", { tools: osTools({ root: path() }), trust, ...onExecutor });
    const write = (name: string) => call("write", { path: name, content: name });

    expect((await write("a")).ok).toBe(true);
    expect(await write("b")).toMatchObject(denial("refused"));
    await write("c");
    await write("d");
    expect(asked.map(({ args }) => args.path)).toEqual(["a", "b", "c"]);
    expect([readFileSync(path("d"), "utf8"), unused.asked]).toEqual(["d", []]);
  });
});
