import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CURL, madeUpHome, noBubblewrap, ownServer, put, STOPPED } from "../os/sandbox/start-sandbox.js";
import { startServer } from "../support/pair.js";
import { startCli } from "./start-cli.js";

const secret = "0123456789abcdef".repeat(2);

test.skipIf(noBubblewrap)("host --sandbox confines commands, hides the host's own files, and says so", async () => {
  const { home, root } = madeUpHome();
  const { server, url, call, conversation } = await startServer({ secret });
  const token = put(join(home, "token"), await server.issueToken({ subject: "u", conversations: ["c1"] }));
  const mcp = put(join(root, "mcp.json"), '{ "mcpServers": {} }');
  const diary = put(join(home, "diary"), "made up");
  mkdirSync(join(home, "cache"));
  const flags = [
    "--sandbox-network",
    "--sandbox-writable",
    "~/cache",
    "--sandbox-hidden",
    "~/diary",
    "--trust",
    "full",
  ];
  const files = ["--token-file", token, "--state", "~/state", "--mcp", mcp];
  const { see } = startCli(["host", url, "--conversation", "c1", "--root", root, ...flags, ...files], {
    env: { HOME: home },
  });
  await see("Sandbox: on, with the network");
  expect(await conversation.listeners()).toMatchObject([{ info: { sandboxed: true } }]);

  const bash = (command) => call("bash", { command });
  expect((await bash(`touch a ~/cache/a && ${CURL} ${(await ownServer()).url}`)).text).toBe("reached");
  for (const command of [`cat ${token}`, `cat ${diary}`, "cat ~/state/*", "echo x > mcp.json", "touch ~/out"]) {
    expect(await bash(command), command).toMatchObject({
      output: { stdout: "", exit_code: 1 },
      text: expect.stringMatching(STOPPED),
    });
  }
  expect(existsSync(join(home, "out"))).toBe(false);
});

test.skipIf(noBubblewrap)("serve recommends --sandbox where it works", async () => {
  const serve = startCli(["serve", "--port", "0"]);
  await serve.see("Ctrl-C stops");
  serve.child.kill();
  expect((await serve.ended).stdout).toContain("Recommended: add --sandbox");
});

test("host --sandbox exits with the cause where the sandbox does not work, and serve does not recommend it", async () => {
  const { home, root } = madeUpHome();
  const { url } = await startServer();
  const env = { PATH: home };
  const { code, stderr } = await startCli(["host", url, "--conversation", "c1", "--root", root, "--sandbox"], { env })
    .ended;
  expect({ code, stderr }).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/--sandbox cannot be used here: .*bubblewrap/),
  });

  const serve = startCli(["serve", "--port", "0"], { env });
  await serve.see("Ctrl-C stops");
  serve.child.kill();
  expect((await serve.ended).stdout).not.toContain("--sandbox");
});
