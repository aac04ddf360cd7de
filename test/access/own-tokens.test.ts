import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { startServer, until } from "../support/pair.js";

test("with authenticate, revoking a token closes the connections that gave it, and refuses it from then on", async () => {
  const { server, join } = await startServer({ authenticate: () => ({ subject: "ada", conversations: "*" }) });
  await join({ token: "stolen" });
  const other = await join({ token: "kept" });
  await server.revoke({ token: "stolen" });
  await until(() => expect(server.stats().connections).toBe(1));
  await other.listen("c1");
  await expect(join({ token: "stolen" })).rejects.toMatchObject({ code: "revoked" });
});

test("a token that is issued can connect, and a larger one is not issued", async () => {
  const secret = "s".repeat(32);
  const options = (count: number) => ({
    subject: "ada",
    conversations: Array.from({ length: count }, () => randomUUID()),
  });
  const { server, join } = await startServer({ secret, resumeWindowMs: 1000 });
  await join({ token: await server.issueToken(options(140)) });
  await expect(server.issueToken(options(300))).rejects.toThrow(/maxHelloBytes = 8192.*fewer conversations/);

  const roomy = await startServer({ secret, limits: { maxHelloBytes: 32_768 } });
  await roomy.join({ token: await roomy.server.issueToken(options(300)) });
});
