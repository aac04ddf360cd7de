import { writeFileSync } from "node:fs";
import { startServer } from "../support/pair.js";
import { SECRET } from "../support/serve.js";
import { folderWith } from "./folder-with.js";
import { startCli } from "./start-cli.js";

/** A server that has invited `ada` to `c1`, and what it takes to start her hosts, with a home folder of their own. */
export async function startSite(options: object = {}) {
  const started = await startServer({ secret: SECRET, resumeWindowMs: 600_000, ...options });
  await started.conversation.invite({ subject: "ada" });
  const [home, root] = [folderWith(), folderWith({ "a.txt": "hello\n" })];
  const issue = (grant: object = {}) => started.server.issueToken({ subject: "ada", ...grant });
  const saveToken = async (grant?: object) => writeFileSync(home("token"), await issue(grant));
  const homeEnv = { HOME: home(), XDG_STATE_HOME: "" };
  const host = async (flags: string[] = [], env: object = {}, token?: string) =>
    startCli(["host", started.url, "--root", root(), ...flags], {
      env: { ...homeEnv, TOOLFERRY_TOKEN: token ?? (await issue()), ...env },
    });
  return { ...started, home, homeEnv, root, issue, saveToken, host };
}
