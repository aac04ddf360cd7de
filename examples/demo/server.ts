// The agent's side of the demo. It starts the person's side as another process, and never touches their files itself.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { AskUserOutput, BashOutput } from "toolferry/protocol";
import { createToolServer } from "toolferry/server";

const project = mkdtempSync(join(tmpdir(), "toolferry-demo-"));
writeFileSync(join(project, "sum.mjs"), "export const sum = (a, b) => a - b;\n");
writeFileSync(
  join(project, "sum.test.mjs"),
  `import { sum } from "./sum.mjs";
const got = sum(2, 3);
console.log(got === 5 ? "PASS sum(2, 3) is 5" : \`FAIL sum(2, 3) is \${got}, not 5\`);
process.exitCode = got === 5 ? 0 : 1;
`,
);

const server = createToolServer({ secret: randomBytes(32) });
const { url } = await server.listen({ port: 0 });
const token = await server.issueToken({ subject: "demo-user", conversations: ["demo"] });
const client = spawn(
  process.execPath,
  [...process.execArgv, fileURLToPath(new URL("client.ts", import.meta.url)), url, project],
  {
    env: { ...process.env, TOOLFERRY_TOKEN: token },
    stdio: ["ignore", "inherit", "inherit"],
  },
);
const clientExited = once(client, "exit");

const conversation = server.conversation("demo");
let calls = 0;

async function call<Output>(name: string, args: object): Promise<Output> {
  const id = `call_${++calls}`;
  console.log(`\n→ ToolCallForward ${id} ${name} ${JSON.stringify(args)}`);
  const outcome = await conversation.dispatch({ id, name, args });
  console.log(`← ReplyToTool ${id} ${outcome.ok ? "ok" : outcome.error.code} in ${Math.round(outcome.durationMs)} ms`);
  console.log(outcome.text.trimEnd().replace(/^/gm, "    "));
  if (!outcome.ok) throw new Error(`${name} failed.`);
  return outcome.output as Output;
}

try {
  console.log('The "model" in this demo is a script, and so is the person. The socket, files and shell are real.');
  await conversation.waitForListener({ timeoutMs: 60_000 });
  console.log(`Server: process ${process.pid} at ${url}. Client: process ${client.pid} in ${project}.`);
  console.log(`Tools on offer: ${(await conversation.tools()).map((tool) => tool.name).join(", ")}`);

  const test = { command: "node sum.test.mjs" };
  const before = await call<BashOutput>("bash", test);
  await call("read", { path: "sum.mjs" });
  const options = [{ label: "Fix the code" }, { label: "Leave it" }];
  const reply = await call<AskUserOutput>("ask_user", {
    questions: [{ question: "sum() subtracts. What now?", options }],
  });
  if ("answers" in reply && reply.answers[0]?.selected[0] === "Fix the code") {
    await call("edit", { path: "sum.mjs", old_string: "a - b", new_string: "a + b" });
  }
  const after = await call<BashOutput>("bash", test);

  const fixed = before.exit_code !== 0 && after.exit_code === 0;
  console.log(fixed ? "\nThe test failed, and now it passes." : "\nThe test was not fixed.");
  process.exitCode = fixed ? 0 : 1;
} finally {
  if ((await conversation.send("done")) === 0) client.kill();
  await clientExited;
  await server.close();
  rmSync(project, { recursive: true, force: true });
}
