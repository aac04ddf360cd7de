import { expect, test } from "vitest";
import { until } from "../support/pair.js";
import { isRunning, lend, listing, sdkServer } from "./lending.js";

const node = (code: string) => ({ command: process.execPath, args: ["-e", code] });

test("a crash ends open calls as maybe run, though a child holds the pipes, and the server comes back", async () => {
  const refusals: Promise<any>[] = [];
  const onEvent = ({ type }: any) => type === "down" && refusals.push(call("s__state"));
  const { call } = await lend({ s: sdkServer(), other: listing("ping") }, { onEvent });
  const { pid } = (await call("s__state")).output;
  const child = (await call("s__fork")).text;
  const outcomes = await Promise.all([call("s__wait"), call("s__crash")]);
  const lost = { code: "unavailable", ran: "maybe", message: expect.stringContaining("exited with code 3") };
  expect(outcomes.map(({ error }) => error)).toMatchObject([lost, lost]);
  expect(isRunning(child)).toBe(false);
  expect((await call("other__ping")).ok).toBe(true);
  await until(() => expect(refusals).toHaveLength(1));
  expect((await refusals[0]).error).toMatchObject({ code: "unavailable", ran: "no", retryable: true });
  await until(async () => expect((await call("s__state")).output.pid).not.toBe(pid));
});

test("servers that cannot start are reported and tried ever less often, and the others work", async () => {
  const { names, events } = await lend({
    missing: { command: "toolferry-no-such-program" },
    lost: { ...listing(), cwd: "/no/such/folder" },
    failing: node("console.error('no API key'); process.exit(2)"),
    good: listing("ping"),
  });
  const of = (name: string) => events.filter(({ server }) => server === name);
  expect(await names()).toEqual(["good__ping"]);
  expect(of("missing")[0].reason).toBe('the command "toolferry-no-such-program" was not found');
  expect(of("lost")[0].reason).toBe("its folder /no/such/folder does not exist");
  expect(of("failing")[0]).toMatchObject({ type: "down", reason: "it exited with code 2", stderr: "no API key" });
  await until(() =>
    expect(of("missing").slice(0, 3)).toMatchObject([250, 500, 1000].map((restartInMs) => ({ restartInMs }))),
  );
});

test("a server that never answers holds nobody up", async () => {
  const { names } = await lend({ mute: node("setInterval(() => {}, 1000)"), good: listing("ping") }, { waitMs: 0 });
  await until(async () => expect(await names()).toEqual(["good__ping"]));
});

test("a server that never answers is given up on", async () => {
  const { events } = await lend({ mute: node("setInterval(() => {}, 1000)") }, { startTimeoutMs: 50 });
  expect(events[0]).toMatchObject({ type: "down", reason: "it did not answer within 50 ms" });
});

test("a server that floods its output is stopped", async () => {
  const { events } = await lend({ s: node("process.stdout.write('x'.repeat(65 << 20)); process.stdin.resume()") });
  expect(events[0]).toMatchObject({ type: "down", reason: "it sent a message of over 64 MiB" });
});

test("closing withdraws the tools and leaves no process", async () => {
  const { call, host, names } = await lend({ s: sdkServer() });
  const pids = [(await call("s__state")).output.pid, (await call("s__fork")).text];
  expect(pids.map(isRunning)).toEqual([true, true]);
  await host.close();
  expect(pids.map(isRunning)).toEqual([false, false]);
  await until(async () => expect(await names()).toEqual([]));
});
