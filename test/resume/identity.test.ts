import { once } from "node:events";
import { expect, test } from "vitest";
import WebSocket from "ws";
import { startServer } from "../support/pair.js";
import { pass, record, startRig, WINDOW_MS } from "./rig.js";

const authenticate = ({ token }) => ({ subject: token, conversations: ["c1", "test"] });

async function greet(started: any, token: string, resume?: object) {
  const socket = started.own(new WebSocket(started.url, "toolferry.v1.json"));
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "Hello", token, features: ["resume"], resume }));
  const [welcome] = [JSON.parse(String((await once(socket, "message"))[0]))].flat();
  return { socket, welcome, claim: { clientId: welcome.clientId, secret: welcome.resume.secret } };
}

test("resuming takes the same subject and the secret, and fences out the socket before", async () => {
  const started = await startServer({ authenticate, resumeWindowMs: WINDOW_MS });
  const first = await greet(started, "ada");
  const { clientId, secret } = first.claim;
  expect(secret.length).toBeGreaterThanOrEqual(32);
  for (const [subject, claim] of [
    ["bob", first.claim],
    ["ada", { clientId, secret: "x".repeat(secret.length) }],
    ["ada", { clientId, secret: secret.slice(1) }],
    ["ada", { clientId: "nobody", secret }],
  ]) {
    const other = await greet(started, subject, claim);
    expect(other.welcome.resume.resumed).toBe(false);
    expect(other.claim.clientId).not.toBe(clientId);
    expect(other.claim.secret).not.toBe(secret);
  }
  expect(first.socket.readyState).toBe(WebSocket.OPEN);

  const closed = once(first.socket, "close");
  expect((await greet(started, "ada", first.claim)).welcome).toMatchObject({ clientId, resume: { resumed: true } });
  expect((await closed)[0]).toBe(4409);
});

test("a client whose resume is refused aborts its handlers, and its results reach nobody", async () => {
  let subject = "ada";
  const { network, start, comeBack, client, runs } = await startRig({
    server: { authenticate },
    client: { token: () => subject },
  });
  const [running, finished] = [await start(), await start()];
  network.cut({ stayDown: true });
  finished.run.finish("done");
  subject = "bob";
  expect(await comeBack()).toMatchObject({ resumed: false });
  expect([running.run.signal.aborted, client.stats().openCalls]).toEqual([true, 0]);
  await pass(WINDOW_MS);
  for (const { outcome } of [running, finished]) expect((await outcome).error.ran).toBe("maybe");
  expect(runs).toHaveLength(2);
});

test("an abandoned attempt that the server admits late does not end the client", async () => {
  const waits = [0, 5000];
  const slow = async (credentials) => {
    const wait = waits.shift();
    if (wait) await new Promise((resolve) => setTimeout(resolve, wait));
    return authenticate(credentials);
  };
  const { network, start, client } = await startRig({
    server: { authenticate: slow },
    client: { token: "ada", connectTimeoutMs: 1000 },
  });
  const states = record(client, "state");
  const { outcome, run } = await start();
  network.cut();
  await pass(200);
  // The server is still checking that attempt's Hello, and never hears that the client has given it up.
  network.cut({ silent: true });
  await pass(2000);
  expect(client.state).toBe("connected");
  await pass(5000);
  expect(states.at(-1)).toEqual({ state: "connected", resumed: true });
  run.finish("done");
  expect((await outcome).output).toBe("done");
});
