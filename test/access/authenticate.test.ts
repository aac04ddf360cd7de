import { expect, test } from "vitest";
import { startServer, until } from "../support/pair.js";
import { RawClient } from "../support/raw-client.js";

const ANN = { subject: "ann", conversations: "*" };

/** A server whose `authenticate` waits for the test when it is given the token `slow`. */
async function startSlow(options: object = {}) {
  const waiting: ((grant: unknown) => void)[] = [];
  const authenticate = ({ token }) => (token === "slow" ? new Promise((resolve) => waiting.push(resolve)) : ANN);
  const asked = () => until(() => expect(waiting).toHaveLength(1)).then(() => waiting[0]);
  return { ...(await startServer({ authenticate, ...options })), asked };
}

test("authenticate sees the token, the headers and the address, and its grant applies", async () => {
  let seen: unknown;
  const authenticate = async (credentials: unknown) => {
    seen = credentials;
    return { subject: "ann", can: ["host"], conversations: (id: string) => JSON.parse(id) };
  };
  const { join } = await startServer({ authenticate });
  const client = await join({ token: "t", socketOptions: { headers: { cookie: "session=1" } } });
  expect(seen).toMatchObject({ token: "t", headers: { cookie: "session=1" }, remoteAddress: "127.0.0.1" });
  await client.listen("true");
  for (const id of ["false", "1", "throws"]) await expect(client.listen(id)).rejects.toThrow("does not cover");
  await expect(client.listen("true", { watch: true })).rejects.toMatchObject({ code: "forbidden" });
});

test.each([
  ["nothing", () => null, "unauthorized"],
  ["a grant that has expired", () => ({ ...ANN, expiresAt: 1 }), "token_expired"],
  ["true", () => true, "internal_error"],
  ["a grant of the wrong shape", () => ({ subject: "ann", conversations: "c1" }), "internal_error"],
  ["a rejection", () => Promise.reject(new Error("password of the database")), "internal_error"],
])("when it returns %s, the client is refused", async (_, authenticate, code) => {
  const { join } = await startServer({ authenticate });
  await expect(join()).rejects.toMatchObject({ code, message: expect.not.stringContaining("password") });
});

test("frames behind a Hello wait for it, and other clients do not", async () => {
  const { server, url, own, join, asked } = await startSlow();
  const raw = own(await RawClient.open(url));
  raw.send({ type: "Hello", token: "slow" }, { type: "Listen", conversationId: "c1" });
  const grant = await asked();
  raw.send({ type: "Listen", conversationId: "c2" });
  await join();
  expect(server.stats().listeners).toBe(0);
  grant(ANN);
  expect((await raw.sync()).map((frame) => frame.conversationId ?? frame.type)).toEqual(["Welcome", "c1", "c2"]);
});

test("a revocation catches a grant that was being checked, and later ones are authenticate's to refuse", async () => {
  const { server, join, asked } = await startSlow();
  const joining = join({ token: "slow" });
  const grant = await asked();
  await server.revoke({ subject: "ann" });
  grant(ANN);
  await expect(joining).rejects.toMatchObject({ code: "revoked" });
  expect((await until(() => join())).state).toBe("connected");
});

test("a refresh that stalls blocks others on its socket only", async () => {
  const { url, own, asked } = await startSlow({ resumeWindowMs: 600_000 });
  const first = own(await RawClient.greet(url, { features: ["resume"] }));
  first.send({ type: "Refresh", token: "slow" }, { type: "Refresh", token: "quick", requestId: 2 });
  await asked();
  expect(await first.next("Error")).toMatchObject({ code: "limit_reached", requestId: 2 });
  const resume = { clientId: first.welcome.clientId, secret: first.welcome.resume.secret };
  const second = own(await RawClient.greet(url, { features: ["resume"], resume }));
  second.send({ type: "Refresh", token: "quick", requestId: 3 });
  await until(() => expect(second.inbox).toHaveLength(1));
  expect(second.inbox).toEqual([{ type: "Refreshed", requestId: 3 }]);
});
