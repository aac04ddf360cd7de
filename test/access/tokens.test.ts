import { decodeJwt, SignJWT, UnsecuredJWT } from "jose";
import { pino } from "pino";
import { createToolServer } from "toolferry/server";
import { expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { RawClient } from "../support/raw-client.js";
import { SECRET, startSigned } from "./signed.js";

const sign = (claims: any, alg = "HS256", secret = SECRET) =>
  new SignJWT(claims).setProtectedHeader({ alg }).sign(Buffer.from(secret));

test("a token names its subject and its conversations, and lives an hour", async () => {
  const { issue, join, admit, conversation } = await startSigned();
  const token = await issue();
  const client = await join({ token });
  await client.listen("c1");
  expect(await conversation.listeners()).toMatchObject([{ subject: "ann" }]);
  for (const id of ["c2", "c", "*"]) await expect(client.listen(id)).rejects.toMatchObject({ code: "forbidden" });
  await (await admit({ conversations: "*" })).listen("c2");
  const { iat, exp } = decodeJwt(token);
  expect(exp - iat).toBeCloseTo(3600);
});

test("only a token signed with the secret, for this use, gets in", async () => {
  const { issue, join } = await startSigned();
  const good = await issue();
  const claims = decodeJwt(good);
  const [header, , signature] = good.split(".");
  const widened = Buffer.from(JSON.stringify({ ...claims, conversations: "*" })).toString("base64url");
  const refused = [
    undefined,
    "",
    "not a token",
    [header, widened, signature].join("."),
    new UnsecuredJWT(claims).encode(),
    await sign(claims, "HS256", `other ${SECRET}`),
    await sign(claims, "HS512"),
    await sign({ ...claims, aud: "elsewhere" }),
    await sign({ ...claims, exp: undefined }),
    await sign({ ...claims, exp: claims.iat + 31 * 24 * 3600 }),
    await sign({ ...claims, conversations: "c1" }),
    await sign({ ...claims, can: ["admin"] }),
  ];
  for (const token of refused) await expect(join({ token })).rejects.toMatchObject({ code: "unauthorized" });
  const expired = await sign({ ...claims, iat: claims.iat - 20, exp: claims.iat - 10 });
  await expect(join({ token: expired })).rejects.toMatchObject({ code: "token_expired" });
  expect((await join({ token: await sign(claims) })).state).toBe("connected");
});

test("a token in the URL counts for nothing, nor do the frames behind a refused Hello", async () => {
  const { server, url, own, issue } = await startSigned();
  const joined: unknown[] = [];
  server.on("listenerJoined", (event) => joined.push(event));
  const raw = own(await RawClient.open(`${url}/?token=${await issue()}`));
  raw.send({ type: "Hello" }, { type: "Listen", conversationId: "c1" });
  expect(await raw.closed).toEqual({ code: 4401, reason: "This server needs a token." });
  expect([raw.inbox, joined]).toEqual([[], []]);
});

test("the log has no token, argument or result", async () => {
  let log = "";
  const logger = pino({ level: "trace" }, { write: (line) => (log += line) });
  const { issue, join, call } = await startSigned({ logger });
  const token = await issue();
  const client = await join({ token });
  await client.listen("c1", { tools: [answering("read", "private result")] });
  await call("read", { path: "private path" });
  await client.refreshToken(`${token}x`).catch(() => {});
  expect(log).toContain("call succeeded");
  expect(log).toContain("frame refused");
  for (const text of ["private", token.split(".")[2]]) expect(log).not.toContain(text);
});

test("a token that cannot be issued is refused by its cause", async () => {
  const { issue } = await startSigned();
  await expect(issue({ subject: "" })).rejects.toThrow("subject must be");
  await expect(issue({ conversations: "c1" })).rejects.toThrow("conversations must be a list");
  await expect(issue({ can: ["hots"] })).rejects.toThrow("can must be a list of host, answer, watch, send");
  await expect(issue({ ttlMs: 31 * 24 * 3_600_000 })).rejects.toThrow("ttlMs must be a number from 1 to 2592000000");
  await expect(createToolServer().issueToken({ subject: "ann", conversations: "*" })).rejects.toThrow("secret");
});

test("a secret or an authenticate that would protect nothing is refused", () => {
  for (const secret of ["", null]) expect(() => createToolServer({ secret })).toThrow("secret must be");
  expect(() => createToolServer({ authenticate: null })).toThrow("authenticate must be a function");
  expect(() => createToolServer({ secret: SECRET, authenticate: () => null })).toThrow("not both");
});
