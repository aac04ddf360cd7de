import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startCli } from "../cli/start-cli.js";
import { bundle, CHROMIUM, launchBrowser, servePage } from "../support/browser.js";
import { until } from "../support/pair.js";
import { onEachStore, startSite } from "./site.js";

const MIGRATION = `echo started >> runs.log
echo "migrating"
while [ ! -e go ]; do sleep 0.05; done
echo "42 rows migrated"
`;
// A Redis server is taken for dead after two heartbeats.
const OPTIONS = { secret: "s".repeat(32), heartbeatMs: 1000 };

describe.skipIf(!CHROMIUM)("a migration on a laptop, approved in a browser", () => {
  let browser: any;
  let script: string;
  beforeAll(async () => {
    [browser, script] = await Promise.all([launchBrowser(), bundle("test/durable/approval-page.ts")]);
  });
  afterAll(() => browser?.close());

  onEachStore((kind) => {
    test("runs once through a network cut and a killed server, and its output reaches the agent", async () => {
      const site = await startSite(kind);
      const root = join(site.dir, "project");
      mkdirSync(root);
      writeFileSync(join(root, "migrate.sh"), MIGRATION);
      const runs = () => readFileSync(join(root, "runs.log"), "utf8");
      await site.spawn(OPTIONS);
      const token = (subject) => site.app.server("issueToken", { subject, conversations: ["c1"] });

      const [laptop, phone] = [await site.road(), await site.road()];
      const flags = ["--conversation", "c1", "--root", root, "--name", "laptop", "--accept-remote-approvals"];
      startCli(["host", laptop.url, ...flags], { env: { TOOLFERRY_TOKEN: await token("laptop") } });
      const origin = await servePage(script, "default-src 'none'; script-src 'self'; connect-src ws://127.0.0.1:*");
      const page = await browser.newPage();
      onTestFinished(() => page.close());
      await page.goto(`${origin}/?${new URLSearchParams({ url: phone.url, token: await token("phone") })}`);
      for (const name of ["laptop", "tab"]) await site.app.conversation("c1", "waitForListener", { name });

      const call = { id: "call_1", name: "bash", args: { command: "bash migrate.sh" } };
      void site.app.dispatch("c1", [call], { turnId: "msg_1" });
      await page.getByRole("button", { name: "bash migrate.sh" }).click();
      await until(() => expect(runs()).toBe("started\n"));

      laptop.cut();
      await site.app.kill();
      await site.spawn(OPTIONS);

      // The new agent knows nothing but what the store tells it.
      const turn = await until(async () => (await site.app.server("unfinishedTurns"))[0] ?? expect.fail("No turn."));
      expect(turn).toMatchObject({ conversationId: "c1", turnId: "msg_1", calls: [{ ...call, started: true }] });
      const outcomes = site.app.dispatch(turn.conversationId, turn.calls, { turnId: turn.turnId });
      laptop.restore();
      writeFileSync(join(root, "go"), "");

      const output = { stdout: "migrating\n42 rows migrated\n", exit_code: 0 };
      expect(await outcomes).toMatchObject([{ ok: true, callId: "call_1", output }]);
      expect(runs()).toBe("started\n");
      expect(await page.getByRole("button").count()).toBe(1);
      await site.settled("c1");
    });
  });
});
