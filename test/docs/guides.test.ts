import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SLOW } from "../hosts/packed.js";
import { needs } from "../support/needs.js";
import { ROOT } from "../support/run-example.js";
import { projectFor } from "./follow.js";

const [DESKTOP, PYTHON, MCP, TESTING] = ["desktop-app", "python-agent", "mcp", "testing"].map(
  (name) => `guides/${name}.md`,
);

test.skipIf(!needs("openssl"))(
  "the desktop app is waited for, killed at its prompt, and asks again",
  SLOW,
  async () => {
    const { run, read } = await projectFor(DESKTOP);
    const server = await run(DESKTOP, "server.ts");
    await server.see("Notify ada: a call needs an executor.");
    await (await run(DESKTOP, "esbuild")).succeeds();

    const crashed = await run(DESKTOP, "node app.mjs");
    await crashed.see("Allow this call?");
    await crashed.kill();
    await (await run(DESKTOP, "node app.mjs")).choose("Allow once");
    await server.succeeds();
    expect(server.screen()).toContain("Created notes.txt");
    expect(read("project/notes.txt")).toBe("Buy milk.\n");
  },
);

/** `toolferry serve` as the Python guide starts it, and then the host of `guide`. */
async function serveAndHost({ run }: Awaited<ReturnType<typeof projectFor>>, guide: string) {
  await (await run(PYTHON, "toolferry serve")).see("Listening on");
  const host = await run(guide, "toolferry host");
  await host.see("Connected to conversation c1");
  return host;
}

test.skipIf(!needs("python3") || !needs("openssl"))("the Python agent edits a file over HTTP", SLOW, async () => {
  const project = await projectFor(PYTHON);
  const host = await serveAndHost(project, PYTHON);
  const agent = await project.run(PYTHON, "agent.py");
  await host.choose("Allow once");
  await agent.succeeds();
  expect(agent.screen()).toMatch(/Tools: .*\bedit\b.*\nread ok\n.*Helo.*\nedit ok\n/s);
  expect(project.read("project/greeting.txt")).toBe("Hello, world\n");
});

test.skipIf(!needs("openssl"))("an MCP client lists the tools of a lent MCP server", SLOW, async () => {
  const project = await projectFor(MCP);
  copyFileSync(join(ROOT, "test/mcp/stdio-server.mjs"), join(project.folder, "notes-server.mjs"));
  await serveAndHost(project, MCP);
  // The host adds the tools of a slow MCP server after it has connected.
  const headers = { authorization: `Bearer ${project.read("agent-token.txt").trim()}` };
  const tools = async () =>
    (await fetch(`http://127.0.0.1:${project.port}/v1/conversations/c1/tools`, { headers })).text();
  await expect.poll(tools, { ...SLOW, interval: 100 }).toContain("notes__state");
  const client = await project.run(MCP, "list-tools.ts");
  await client.succeeds();
  expect(client.screen().split("\n")).toEqual(expect.arrayContaining(["read", "notes__state"]));
});

test("the testing guide's tests pass", SLOW, async () => {
  const { run } = await projectFor(TESTING);
  const tests = await run(TESTING, "--test");
  await tests.succeeds();
  expect(tests.screen()).toContain("pass 2");
});
