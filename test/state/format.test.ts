import { createHash } from "node:crypto";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect, defineTool } from "toolferry/client";
import { createWorkspace, diskState } from "toolferry/os";
import { expect, onTestFinished, test } from "vitest";
import { FILE, inMemory, scriptedServer } from "./fixture.js";
import { newFolder, openState } from "./states.js";

function copyOf(fixture: string) {
  const folder = newFolder();
  cpSync(join(import.meta.dirname, fixture), folder, { recursive: true });
  return folder;
}

test("a folder of format 1 gives back its session, calls, grants, reads and undo history", async () => {
  const state = openState(copyOf("format-1"));
  const server = await scriptedServer();
  onTestFinished(server.close);
  const client = await connect({ url: server.url, codec: "json", state });
  onTestFinished(() => client.close());
  expect((await server.frameFor("Hello")).resume).toEqual({ clientId: "fixture-client", secret: "fixture-secret" });
  expect(await server.frameFor("Reconcile")).toMatchObject({
    listeners: [{ conversationId: "c1", listenerId: 0 }],
    open: [{ ticket: "s.3" }, { ticket: "s.4" }],
    messages: 1,
  });
  expect(await server.frameFor("ReplyToTool", "s.3")).toMatchObject({
    callId: "call s.3",
    output: { data: { $bytes: "AP8=" } },
  });
  expect((await server.frameFor("ReplyToTool", "s.4")).error).toMatchObject({ code: "unavailable", ran: "maybe" });

  const { buffer, workspace } = inMemory("after");
  const { tools, undo } = createWorkspace({ ...workspace, state });
  const deploy = defineTool({ name: "deploy", description: "Is asked about.", run: () => "deployed" });
  const asked: unknown[] = [];
  const approve = ({ name, reason }: any) => asked.push([name, reason]) > 0;
  await client.listen("c1", { name: "laptop", tools: [...tools, deploy], trust: "ask", approve });
  const edit = { path: FILE, old_string: "after", new_string: "later" };
  expect((await server.forward("s.2", "edit", edit)).error.message).toContain("has had this call before");
  expect((await server.forward("s.5", "deploy", {})).output).toBe("deployed");
  await server.forward("s.6", "edit", edit);
  expect([buffer.contents, asked]).toEqual(["later", [["deploy", expect.stringContaining("was restarted")]]]);
  expect([await undo(), await undo(), buffer.contents]).toMatchObject([{ turnId: "s.6" }, { turnId: "s.2" }, "before"]);
});

test("a later format is refused, and left as it is", () => {
  const folder = copyOf("format-1");
  const file = join(folder, "calls.state");
  const bytes = readFileSync(file);
  bytes.writeUInt32LE(2, 16);
  createHash("sha256").update(bytes.subarray(0, 28)).digest().copy(bytes, 28, 0, 4);
  writeFileSync(file, bytes);
  expect(() => diskState(folder)).toThrow(
    expect.objectContaining({ code: "state_too_new", message: expect.stringContaining("has format 2") }),
  );
  expect(readFileSync(file)).toEqual(bytes);
});
