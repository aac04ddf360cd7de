import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { startCli } from "./start-cli.js";

test("--version and --help", async () => {
  expect(await startCli(["--version"]).ended).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });
  const help = await startCli(["host", "--help"]).ended;
  expect(help).toMatchObject({ code: 0, stdout: expect.stringContaining("TOOLFERRY_TOKEN") });
});

// Each is refused before anything is dialled.
const HOST = ["host", "ws://127.0.0.1:1", "--conversation", "c1"];

test.each([
  [[], "Usage: toolferry"],
  [["hots"], "Did you mean host?"],
  [HOST, "required option '--root <dir>'"],
  [["host", "localhost", "--conversation", "c1", "--root", "."], "starts with ws:// or wss://"],
  [[...HOST, "--root", "no-such-folder"], "There is no such folder."],
  [[...HOST, "--root", ".", "--extra-root", "package.json"], "It is not a folder."],
  [[...HOST, "--root", ".", "--trust", "yes"], "plan, ask, auto, full"],
  [[...HOST, "--root", ".", "--allow-env", "A=b"], "without a value"],
])("%j exits with 2 and says why", async (args, cause) => {
  expect(await startCli(args).ended).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
});
