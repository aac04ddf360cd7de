import { expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { answerOf, refused, startApi } from "./start-api.js";

const OK = { status: 200, body: { ok: true } };

async function start() {
  const api = await startApi([], { basePath: "/tools" });
  const inviter = await api.issue({ can: ["invite"] });
  const request = (path: string, body?: unknown, token = inviter) =>
    answerOf(
      fetch(`${api.origin}/tools/v1/${path}`, {
        method: body === undefined ? "GET" : "POST",
        headers: { authorization: `Bearer ${token}` },
        body: JSON.stringify(body),
      }),
    );
  const contexts: unknown[] = [];
  const standBy = async (subject: string) => {
    const client = await api.join({ token: await api.server.issueToken({ subject }) });
    const join = ({ context }) => contexts.push(context) && { tools: [answering("where", "desk")] };
    return client.standBy({ name: "desk", info: { system: "linux" }, join });
  };
  const where = async (options?: object) => (await answerOf(api.post({ id: "a", name: "where", ...options }))).body;
  return { ...api, inviter, request, contexts, standBy, where };
}

test("a device is listed, invited, called and dismissed", async () => {
  const { request, standBy, where, contexts } = await start();
  const subject = "auth0|ada/é 100%";
  await standBy(subject);
  const listed = [{ name: "desk", connected: true, info: { system: "linux" } }];
  expect(await request(`subjects/${encodeURIComponent(subject)}/devices`)).toEqual({ status: 200, body: listed });
  expect(await request("subjects/bob/devices")).toEqual({ status: 200, body: [] });

  expect(await request("conversations/c1/invite", { subject, device: null, context: { folder: "site" } })).toEqual(OK);
  expect(await where()).toMatchObject({ ok: true, output: "desk" });
  expect(contexts).toEqual([{ folder: "site" }]);
  expect(await request("conversations/c1/dismiss", { subject, device: "desk" })).toEqual(OK);
  expect(await where()).toMatchObject({ ok: false, error: { ran: "no" } });
});

test("an agent reads the info of its own conversation's listeners, and of no other's", async () => {
  const { request, standBy, agent, inviter } = await start();
  await standBy("ada");
  await request("conversations/c1/invite", { subject: "ada" });
  await request("conversations/c1/tools", undefined, agent);
  const body = [{ name: "desk", subject: "ada", connected: true, tools: ["where"], info: { system: "linux" } }];
  const { status, body: listed } = await request("conversations/c1/listeners", undefined, agent);
  expect([status, listed.filter(({ name }) => name === "desk")]).toMatchObject([200, body]);
  expect(await request("conversations/c2/listeners", undefined, agent)).toMatchObject({ status: 403 });
  expect(await request("conversations/c1/listeners", undefined, inviter)).toMatchObject({ status: 403 });
});

test("with waitForClientMs a call waits for its device", async () => {
  const { request, standBy, where, server } = await start();
  const needs: string[] = [];
  server.on("clientNeeded", ({ need }) => needs.push(need));
  await request("conversations/c1/invite", { subject: "ada", device: "desk" });
  expect(await where({ waitForClientMs: null })).toMatchObject({ ok: false });
  const outcome = where({ waitForClientMs: 60_000 });
  await until(() => expect(needs).toEqual(["executor"]));
  await standBy("ada");
  expect(await outcome).toMatchObject({ ok: true });
  expect(await where({ waitForClientMs: "1h" })).toMatchObject({ error: { code: "invalid_request" } });
});

test("neither an agent nor a client can invite, and an inviter can do nothing else", async () => {
  const { request, agent, inviter, issue } = await start();
  const lacks = (permission: string) => refused(403, "forbidden", expect.stringContaining(`"${permission}"`));
  for (const token of [agent, await issue()]) {
    expect(await request("conversations/c1/invite", { subject: "ada" }, token)).toEqual(lacks("invite"));
    expect(await request("conversations/c1/dismiss", { subject: "ada" }, token)).toEqual(lacks("invite"));
    expect(await request("subjects/ada/devices", undefined, token)).toEqual(lacks("invite"));
  }
  expect(await request("conversations/c1/tools", undefined, inviter)).toEqual(lacks("dispatch"));
  const elsewhere = await request("conversations/c2/invite", { subject: "ada" });
  expect(elsewhere).toEqual(refused(403, "forbidden", expect.stringContaining("does not cover")));
});

test("a wrong request is refused with its cause", async () => {
  const { request, conversation } = await start();
  for (let i = 0; i < 1000; i++) await conversation.invite({ subject: `s${i}` });
  const cases = [
    ["invite", "ada", 400, "invalid_request", "must be an object"],
    ["invite", { subject: 42 }, 400, "invalid_request", "subject"],
    ["dismiss", { subject: "ada", devices: ["desk"] }, 400, "invalid_request", 'Did you mean "device"?'],
    ["invite", { subject: "ada", context: "x".repeat(9000) }, 413, "too_large", "context"],
    ["invite", { subject: "ada" }, 409, "limit_reached", "1000 invitations"],
    ["invite", undefined, 405, "method_not_allowed", "POST"],
  ] as const;
  for (const [route, body, status, code, cause] of cases) {
    const expected = refused(status, code, expect.stringContaining(cause));
    expect(await request(`conversations/c1/${route}`, body)).toEqual(expected);
  }
  expect(await request(`subjects/${"s".repeat(513)}/devices`)).toMatchObject({ status: 400 });
});
