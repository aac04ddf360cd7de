import { expect, test } from "vitest";
import { aborted, collect, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";
import { startSigned } from "./signed.js";

test("revoking a subject ends its connections and calls for good, even with a resume window", async () => {
  const { server, admit, issue, join, call } = await startSigned({ resumeWindowMs: 600_000 });
  const [client, bob, unused] = [await join({ token: issue }), await admit({ subject: "bob" }), await issue()];
  const [work, states] = [heldTool("work"), collect(client, "state")];
  await client.listen("c1", { tools: [work.tool] });
  const outcome = call("work");
  await work.started();
  await server.revoke({ subject: "ann" });
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  await until(() => expect(states).toMatchObject([{ state: "closed", error: { code: "revoked" } }]));
  await aborted(work.runs[0]);
  await expect(join({ token: unused })).rejects.toMatchObject({ code: "revoked" });
  await bob.listen("c1");
});

test("a token issued just after a revocation works, and the next revocation catches it", async () => {
  const { server, issue, join } = await startSigned();
  for (let round = 0; round < 5; round++) {
    void server.revoke({ subject: "ann" });
    const caught = issue();
    void server.revoke({ subject: "ann" });
    const fresh = issue();
    await expect(join({ token: await caught })).rejects.toMatchObject({ code: "revoked" });
    await join({ token: await fresh });
  }
});

test("revoking one token leaves the subject's others, and it cannot come back by a refresh", async () => {
  const { server, admit, issue, join } = await startSigned();
  const token = await issue();
  const [stolen, other] = [await join({ token }), await admit()];
  await server.revoke({ token });
  await until(() => expect(stolen.state).toBe("closed"));
  await expect(join({ token })).rejects.toMatchObject({ code: "revoked" });
  await expect(other.refreshToken(token)).rejects.toMatchObject({ code: "revoked" });
  await other.listen("c1");
  await expect(server.revoke({ token: "nonsense" })).rejects.toThrow("must be one that issueToken made");
});

test("revocation reaches a client that is inside its resume window", async () => {
  const { server, url, issue, call } = await startSigned({ resumeWindowMs: 600_000 });
  const raw = await RawClient.greet(url, { token: await issue(), features: ["resume"] });
  await raw.listen("c1", [rawTool("work")]);
  await raw.close();
  await until(() => expect(server.stats()).toMatchObject({ connections: 0, listeners: 1 }));
  const outcome = call("work");
  await server.revoke({ subject: "ann" });
  expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "no" });
  expect(server.stats().listeners).toBe(0);
});
