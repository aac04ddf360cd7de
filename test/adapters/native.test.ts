import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { applyDiff } from "@openai/agents-core/utils";
import { structuredPatch } from "diff";
import fc from "fast-check";
import { anthropicToolResults, anthropicTools } from "toolferry/anthropic";
import { defineTool } from "toolferry/client";
import { openaiResponsesToolResults, openaiResponsesTools } from "toolferry/openai";
import { osTools } from "toolferry/os";
import { describe, expect, test } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { noBubblewrap } from "../os/sandbox/start-sandbox.js";
import { person } from "../support/approvals.js";
import { startPair } from "../support/pair.js";

const native = { native: true };
const EDITOR = "str_replace_based_edit_tool";
const DENY_ENV = { policy: { deny: [{ tool: ["read", "write", "delete"], paths: { path: ".env" } }] } };

async function start(files = {}, { server, sandbox, listen = { trust: "full" } }: any = {}) {
  const root = folderWith(files);
  const { conversation } = await startPair({ tools: osTools({ root, sandbox }), server, listen });
  /** The text of each result, after "!" if it is an error. */
  async function claude(calls: [name: string, input: object][], stop_reason = "tool_use") {
    const content = calls.map(([name, input], index) => ({ type: "tool_use", id: `t${index}`, name, input }));
    const [message]: any = await anthropicToolResults(conversation, { content, stop_reason }, native);
    expect(message.content.map((block) => block.tool_use_id)).toEqual(content.map(({ id }) => id));
    return message.content.map(
      (block) => (block.is_error ? "!" : "") + block.content.map(({ text }) => text).join("\n"),
    );
  }
  const gpt = (...items: object[]): Promise<any[]> =>
    openaiResponsesToolResults(
      conversation,
      { output: items.map((item: any, index) => ({ call_id: `c${index}`, ...item })) },
      native,
    );
  return { conversation, claude, gpt, root, text: (name: string) => readFileSync(join(root, name), "utf8") };
}

const shell = (commands: string[], more = {}) => ({ type: "shell_call", action: { commands, ...more } });
const operation = (type: string, path: string, diff?: string) => ({
  type: "apply_patch_call",
  operation: { type, path, diff },
});
const exit = (exit_code: number, stdout: unknown = "", stderr: unknown = "") => ({
  stdout,
  stderr,
  outcome: { type: "exit", exit_code },
});
const has = (text: string) => expect.stringContaining(text);
const labels = (tools: any[]) => tools.map(({ name, type }) => (type && type !== "function" ? `<${type}>` : name));

test("a native tool takes the place of the built-in ones, while those that run it are on offer", async () => {
  const { conversation } = await start();
  const ours = labels(await anthropicTools(conversation));
  const without = (...names: string[]) => ours.filter((name) => !names.includes(name));
  expect(labels(await anthropicTools(conversation, native))).toEqual([
    "<bash_20250124>",
    "<text_editor_20250728>",
    ...without("bash", "read", "write", "edit"),
  ]);
  expect(labels(await openaiResponsesTools(conversation, native))).toEqual([
    "<shell>",
    "<apply_patch>",
    ...without("bash", "patch", "write", "edit"),
  ]);
  conversation.setPolicy({ trust: "plan", deny: ["bash"] });
  expect(await anthropicTools(conversation, native)).toEqual(await anthropicTools(conversation));
  expect(await openaiResponsesTools(conversation, native)).toEqual(await openaiResponsesTools(conversation));
  await expect(anthropicTools(conversation, { native: "yes" as never })).rejects.toThrow("native");

  const other = await startPair({ tools: ["bash", "patch"].map((name) => defineTool({ name, run: () => "" })) });
  expect(labels(await openaiResponsesTools(other.conversation, native))).toEqual(["bash", "patch"]);
});

describe("Anthropic", () => {
  test("the editor's four commands, in one message", async () => {
    const { claude, text, root } = await start({ "src/f": "one\r\ntwo\r\nthree\r\n" });
    const path = join(root, "src/f");
    const results = await claude([
      [EDITOR, { command: "view", path, view_range: [2, 2] }],
      [EDITOR, { command: "str_replace", path, old_str: "two\n" }],
      [EDITOR, { command: "insert", path, insert_line: 0, insert_text: "*** End Patch\n\n" }],
      [EDITOR, { command: "insert", path, insert_line: 4, new_str: "four" }],
      [EDITOR, { command: "create", path: "src/g", file_text: "new" }],
      [EDITOR, { command: "view", path, view_range: [4, -1] }],
      [EDITOR, { command: "view", path: "src" }],
      ["grep", { pattern: "new" }],
    ]);
    expect(results).toEqual([
      has("2\ttwo\n\n[Lines 2-2"),
      has("Edited src/f"),
      "Changed src/f",
      "Changed src/f",
      has("Created src/g"),
      has("4\tthree\n5\tfour\n\n"),
      expect.stringMatching(/^src\/f\nsrc\/g|^f\ng/),
      has("src/g:1:new"),
    ]);
    expect(text("src/f")).toBe("*** End Patch\r\n\r\none\r\nthree\r\nfour\r\n");
  });

  test("a malformed or unfinished call is answered in the editor's own terms, and runs nothing", async () => {
    const { claude, root } = await start({ f: "one\n" });
    const inputs = [
      { command: "view", path: "f" },
      { command: "undo_edit", path: "f" },
      { command: "view" },
      { command: "view", path: "f", view_range: [3, 1] },
      { command: "create", path: "g" },
      { command: "insert", path: "f", insert_text: "x" },
      { command: "insert", path: "f", insert_line: 9, insert_text: "x" },
      { command: "create", path: "g", file_text: "hal" },
    ];
    const [, ...results] = await claude(
      inputs.map((input) => [EDITOR, input]),
      "max_tokens",
    );
    const causes = [
      "command must be",
      "path must be",
      "view_range",
      "file_text",
      "insert_line",
      "has 1 line",
      "cut off",
    ];
    expect(results).toEqual(causes.map((cause) => expect.stringMatching(`^!.*${cause}`)));
    expect(existsSync(join(root, "g"))).toBe(false);
  });

  test("bash runs, and says that no shell lasts", async () => {
    const { claude } = await start();
    const results = await claude([
      ["bash", { restart: true }],
      ["bash", { command: "echo hi", restart: false }],
      ["bash", { command: "cd ." }],
    ]);
    expect(results).toEqual([expect.stringMatching(/^\[.*new shell/), "hi", has("does not carry over")]);
  });

  test("rules and approvals hold, under the built-in tools' names", async () => {
    const someone = person(false);
    const { claude } = await start({ ".env": "KEY\n" }, { server: DENY_ENV, listen: { approve: someone.approve } });
    const results = await claude([
      [EDITOR, { command: "view", path: ".env" }],
      [EDITOR, { command: "insert", path: ".env", insert_line: 0, insert_text: "x" }],
      [EDITOR, { command: "create", path: "a", file_text: "x" }],
    ]);
    expect(results).toEqual([has("A rule denies"), has("A rule denies"), has("A person refused")]);
    expect(someone.asked).toMatchObject([{ name: "write", args: { path: "a", content: "x" } }]);
  });
});

describe("OpenAI", () => {
  test("each command of a shell call has its own streams and end", async () => {
    const { gpt } = await start();
    const results = await gpt(
      shell(["echo a > f", "cat f; echo oops >&2; exit 3", "cd ."], { timeout_ms: 1e9, max_output_length: null }),
      shell(["sleep 600"], { timeout_ms: 1 }),
      shell(["seq 5000; echo bad >&2"], { max_output_length: 400 }),
      shell([]),
      { ...shell(["touch g"]), status: "incomplete" },
    );
    expect(results.map(({ type, call_id }) => [type, call_id])).toEqual(
      [0, 1, 2, 3, 4].map((index) => ["shell_call_output", `c${index}`]),
    );
    expect(results[0].output).toEqual([exit(0), exit(3, "a\n", "oops\n"), exit(0, "", has("does not carry over"))]);
    expect(results[1].output).toMatchObject([{ outcome: { type: "timeout" } }]);
    expect(results[2]).toMatchObject({
      max_output_length: 400,
      output: [exit(0, expect.stringMatching(/^1\n.*5000\n$/s), "bad\n")],
    });
    expect(results[2].output[0].stdout.length).toBeLessThanOrEqual(396);
    expect([results[3].output, results[4].output]).toEqual([
      [exit(126, "", has("commands"))],
      [exit(126, "", has("cut off"))],
    ]);
  });

  test.skipIf(noBubblewrap)("a command that the sandbox stops is not to be repeated with unsandboxed", async () => {
    const { gpt } = await start({ kept: "" }, { sandbox: { readOnly: ["kept"] } });
    const [{ output }] = await gpt(shell(["touch kept", "echo hi"]));
    expect(output).toEqual([exit(1, "", has("cannot set unsandboxed")), exit(0, "hi\n")]);
  });

  test("the model gets the text that the server has shaped, and not the raw output", async () => {
    const { gpt } = await start();
    const [{ output }] = await gpt(shell([String.raw`printf '\033[31mred\033[0m'`]));
    expect(output).toEqual([exit(0, "red")]);
  });

  test("rules and approvals hold, and nothing runs without `native`", async () => {
    const someone = person(false, true);
    const { gpt, text, conversation } = await start(
      { ".env": "KEY\n" },
      { server: DENY_ENV, listen: { approve: someone.approve } },
    );
    const results = await gpt(
      operation("update_file", ".env", "-KEY\n+x"),
      operation("delete_file", ".env"),
      operation("create_file", "a\n*** Delete File: b", "+x"),
      operation("rename_file", "a"),
      shell(["echo hi", "touch b"]),
      operation("create_file", "a", "+x\n+\n"),
    );
    expect(results.map(({ status }) => status)).toEqual([
      "failed",
      "failed",
      "failed",
      "failed",
      undefined,
      "completed",
    ]);
    expect(results[4].output).toEqual([exit(0, "hi\n"), exit(126, "", has("A person refused"))]);
    expect(someone.asked.map(({ name }) => name)).toEqual(["bash", "patch"]);
    expect([text("a"), text(".env")]).toEqual(["x\n", "KEY\n"]);
    const output = [{ call_id: "c", ...shell(["echo hi"]) }];
    expect(await openaiResponsesToolResults(conversation, { output })).toMatchObject([
      { output: [{ outcome: { exit_code: 127 } }] },
    ]);
  });

  test("apply_patch gives what OpenAI's applyDiff gives, or refuses a hunk that fits twice", async () => {
    const { gpt, root, text } = await start();
    const line = fc.constantFrom("", "}", "  }", "a", "b", "  c", "-d", "+e", "@@ f", "*** g", "h", "i", "j");
    const lines = fc.array(line, { minLength: 1, maxLength: 25 });
    const splices = fc.array(fc.tuple(fc.nat(25), fc.nat(2), fc.array(line, { maxLength: 2 })), {
      minLength: 1,
      maxLength: 3,
    });
    let [files, applied] = [0, 0];
    const property = fc.asyncProperty(lines, splices, fc.integer({ min: 1, max: 3 }), async (old, changes, context) => {
      const fresh = changes.reduce((all, [at, removed, added]) => all.toSpliced(at, removed, ...added), old);
      const [before = "", after = ""] = [old, fresh].map((each) => each.map((one) => `${one}\n`).join(""));
      fc.pre(before !== after);
      const [made, changed] = [`made${files}`, `changed${files++}`];
      const creation = old.map((each) => `+${each}\n`).join("");
      const { hunks } = structuredPatch("", "", before, after, "", "", { context });
      const diff = hunks.map((hunk) => `@@\n${hunk.lines.join("\n")}\n`).join("");
      writeFileSync(join(root, changed), before);
      const [, update] = await gpt(operation("create_file", made, creation), operation("update_file", changed, diff));
      expect(text(made)).toBe(applyDiff("", creation, "create"));
      if (update.status === "failed") return void expect(update.output).toMatch(/fits in \d+ places/);
      applied++;
      expect([text(changed), after]).toEqual([applyDiff(before, diff), text(changed)]);
    });
    await fc.assert(property, { seed: 16, numRuns: 100 });
    expect(applied).toBeGreaterThan(80);
  });
});
