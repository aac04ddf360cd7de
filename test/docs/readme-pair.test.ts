import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runScript } from "../support/run-example.js";
import { readme } from "./pages.js";
import { scratchProject } from "./scratch-project.js";

/** Runs the README's file of that name as it stands, but for its port, which may be taken here. */
function run(name: string, port: string) {
  const { code } = readme.blocks.find((block) => block.code.startsWith(`// ${name}`));
  expect(code).toContain("8787");
  const running = runScript(join(scratchProject({ [name]: code.replace("8787", port) }), name));
  onTestFinished(() => void running.child.kill());
  return running;
}

test("the README's server and client, as two processes, print what it says and both exit", async () => {
  const server = run("server.mts", "0");
  const [waiting] = await Promise.race([once(server.child.stdout, "data"), server]);
  const { port } = new URL(waiting.replace("Waiting at ", ""));

  const [served, lent] = await Promise.all([server, run("client.mts", port)]);
  expect(served).toEqual({ stdout: `Waiting at ws://127.0.0.1:${port}\nHello, Ada\n`, stderr: "" });
  expect(lent).toEqual({ stdout: "", stderr: "" });
  expect(readme.prose).toContain("prints `Hello, Ada`");
});
