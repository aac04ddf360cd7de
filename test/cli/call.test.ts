import { defineTool } from "toolferry/client";
import { expect, test } from "vitest";
import { startApi } from "../http/start-api.js";
import { aborted, answering, heldTool } from "../support/held-tool.js";
import { needs } from "../support/needs.js";
import { startCli } from "./start-cli.js";

const script = needs("script");
const saying = (text: string) => expect.stringContaining(text);
const HOSTILE = "a\x1b]0;title\x07\u2028é\n";

async function start(...tools: unknown[]) {
  const api = await startApi(tools, { basePath: "/api" });
  const call = (args: string[], { token = api.agent, ...options }: any = {}) =>
    startCli(["call", `${api.origin}/api/`, ...args, "--conversation", "c1"], {
      env: { TOOLFERRY_TOKEN: token },
      ...options,
    });
  return { ...api, call };
}

test("a pipe gets the text exactly, with arguments from stdin", async () => {
  const { call } = await start(defineTool({ name: "echo", run: (args: any) => args.text }));
  const { child, ended } = call(["echo", "-"]);
  child.stdin.end(JSON.stringify({ text: HOSTILE }));
  expect(await ended).toEqual({ code: 0, stdout: HOSTILE, stderr: "" });
});

test.skipIf(!script)("a terminal gets control characters as marks", async () => {
  const { call } = await start(answering("title", HOSTILE));
  const stdout = "a⟨U+001B⟩]0;title⟨U+0007⟩⟨U+2028⟩é\r\n";
  expect(await call(["title"], { script }).ended).toMatchObject({ code: 0, stdout });
});

test("the exit code says whether a failed call ran", async () => {
  const fails = defineTool({ name: "fails", run: () => Promise.reject(new Error(HOSTILE)) });
  const { call } = await start(fails, heldTool("slow").tool);
  const ended = await Promise.all([["nope"], ["fails"], ["slow", "--timeout", "50ms"]].map((args) => call(args).ended));
  expect(ended).toEqual([
    { code: 3, stdout: "", stderr: saying("unknown_tool (ran: no)") },
    { code: 4, stdout: "", stderr: saying("a⟨U+001B⟩]0;title") },
    { code: 5, stdout: "", stderr: saying("timeout (ran: maybe)") },
  ]);
});

test("what dispatches nothing exits with 1 or 2", async () => {
  const { call, issue, http } = await start();
  const runs = [call(["t"], { token: "" }), call(["t"], { token: await issue() }), call(["t", "{path:1}"])];
  expect(await Promise.all(runs.map((run) => run.ended))).toMatchObject([
    { code: 1, stderr: saying("TOOLFERRY_TOKEN is not set") },
    { code: 1, stderr: saying("Use an agent's token (forbidden)") },
    { code: 2, stderr: saying("The arguments are not JSON") },
  ]);
  http.close();
  expect(await call(["t"]).ended).toMatchObject({ code: 1, stderr: saying("Cannot reach") });
});

test("Ctrl-C cancels the call, whose progress was on stderr", async () => {
  const slow = heldTool("slow");
  const { child, ended } = (await start(slow.tool)).call(["slow", "--progress"]);
  child.stderr.once("data", () => child.kill("SIGINT"));
  (await slow.started()).context.progress({ done: 1 });
  expect(await ended).toMatchObject({ code: 5, stderr: saying('{"done":1}\nerror: Interrupted.') });
  await aborted(slow.runs[0]);
});

test("after a lost connection, --turn-id gets the outcome without a second run", async () => {
  const slow = heldTool("slow");
  const { call, http } = await start(slow.tool);
  const args = ["slow", "--turn-id", "t1", "--json"];
  const first = call(args);
  await slow.started();
  http.closeAllConnections();
  expect(await first.ended).toMatchObject({ code: 5, stderr: saying("The tool may have run.") });
  slow.runs[0].finish(Uint8Array.of(1));
  expect(JSON.parse((await call(args).ended).stdout)).toMatchObject({ ok: true, output: { $bytes: "AQ==" } });
  expect(slow.runs).toHaveLength(1);
});
