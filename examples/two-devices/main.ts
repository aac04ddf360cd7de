// An edit runs on a laptop and is approved on a phone. Run it with: npx tsx examples/two-devices/main.ts
// The three parties share a process to keep this short, but talk only through their sockets. A script is the person.
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "toolferry/client";
import { osTools } from "toolferry/os";
import { createToolServer, type Permission } from "toolferry/server";

const root = mkdtempSync(join(tmpdir(), "toolferry-two-devices-"));
const file = join(root, "config.ini");
writeFileSync(file, "retries = 1\n");

const server = createToolServer({ secret: randomBytes(32), policy: { trust: "ask" } });
const { url } = await server.listen();
server.on("decision", ({ name, verdict, by, subject }) => {
  console.log(`[audit] ${name}: ${verdict} by ${by}${subject ? ` (${subject})` : ""}`);
});

async function signIn(can: Permission[]) {
  return connect({ url, token: await server.issueToken({ subject: "user-42", conversations: ["c1"], can }) });
}

const [laptop, phone] = await Promise.all([signIn(["host"]), signIn(["answer"])]);
try {
  // The laptop has no prompt. Without acceptRemoteApprovals its own rules would refuse every edit.
  await laptop.listen("c1", { name: "laptop", tools: osTools({ root }), acceptRemoteApprovals: true });

  // The phone has no files: the summary and the diff come from the laptop.
  const answers = [{ decision: "deny", feedback: "Three is enough." }, { decision: "allow" }] as const;
  let asked = 0;
  await phone.listen("c1", {
    name: "phone",
    approve: ({ summary, preview = "" }) => {
      const answer = answers[asked++] ?? false;
      console.log(`${summary}\n${preview.trimEnd()}\n→ ${JSON.stringify(answer)}`.replace(/^/gm, "[phone] "));
      return answer;
    },
  });

  const conversation = server.conversation("c1");
  await conversation.dispatch({ id: "call_read", name: "read", args: { path: "config.ini" } });
  for (const retries of [100, 3]) {
    const args = { path: "config.ini", old_string: "retries = 1", new_string: `retries = ${retries}` };
    const outcome = await conversation.dispatch({ id: `call_${retries}`, name: "edit", args });
    console.log(`[agent] ${outcome.text}`);
    console.log(`[laptop] config.ini holds: ${readFileSync(file, "utf8")}`);
  }
} finally {
  await Promise.all([laptop.close(), phone.close()]);
  await server.close();
  rmSync(root, { recursive: true, force: true });
}
