import { chmodSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { connect } from "toolferry/client";
import { diskState } from "toolferry/os";
import { describe, expect, test } from "vitest";
import { folderWith } from "../os/files/workspace.js";
import { until } from "../support/pair.js";
import { startStage, told } from "./stage.js";
import { newFolder, openState } from "./states.js";

const failing = (code: string, text: string) =>
  expect.objectContaining({ code, message: expect.stringContaining(text) });
const modeOf = (path: string) => statSync(path).mode & 0o777;

describe("who may use the folder", () => {
  test("a living process keeps it, and a killed one does not", async () => {
    const stage = await startStage();
    const holder = await stage.startProcess();
    expect(() => diskState(stage.folder)).toThrow(failing("state_in_use", `${stage.folder} is in use by`));
    expect(told(await stage.mark("a"))).toBe("marked a");
    await holder.kill();
    openState(stage.folder).close();
    await stage.startProcess();
  });

  test.runIf(process.platform === "linux")("a dead holder's pid, now another process's, does not keep it", () => {
    const folder = folderWith({ [`lock-${process.ppid}-1-00000000`]: "" });
    openState(folder);
    expect(readdirSync(folder).filter((name) => name.startsWith("lock"))).toEqual([
      expect.stringContaining(`-${process.pid}-`),
    ]);
  });

  test("within a process it is one object, for one client at a time", async () => {
    const stage = await startStage();
    const { state, client } = await stage.restart();
    const link = join(folderWith(), "link");
    symlinkSync(stage.folder, link);
    expect(diskState(`${link}/`)).toBe(state);
    await expect(connect({ url: stage.url, state })).rejects.toEqual(failing("state_in_use", "another client"));
    await client.close();
    await (await connect({ url: stage.url, state })).close();
    state.close();
    await expect(connect({ url: stage.url, state })).rejects.toEqual(failing("closed", "has been closed"));
    await expect(connect({ url: stage.url, state: link as never })).rejects.toThrow(
      "state must be what diskState(folder) returns",
    );
  });

  test("only its user can read it, and a folder with another purpose is left as it is", () => {
    const [made, open, shared] = [newFolder(), folderWith(), folderWith({ "notes.txt": "" })];
    for (const folder of [open, shared]) chmodSync(folder, 0o755);
    for (const { folder } of [openState(made), openState(open)]) {
      expect(modeOf(folder)).toBe(0o700);
      expect(new Set(readdirSync(folder).map((name) => modeOf(join(folder, name))))).toEqual(new Set([0o600]));
    }
    expect(() => diskState(shared)).toThrow(
      failing("state_unavailable", 'is open to other users, and holds "notes.txt"'),
    );
    expect(modeOf(shared)).toBe(0o755);
    expect(() => diskState(join(shared, "notes.txt"))).toThrow(failing("state_unavailable", "notes.txt"));
  });
});

describe("a damaged folder", () => {
  async function killedInHandler() {
    const stage = await startStage();
    const first = await stage.startProcess({ die: "handler" });
    const call = stage.mark("a");
    await first.exited;
    return { ...stage, call, file: join(stage.folder, "calls.state") };
  }

  test("is refused wherever it was cut or altered, and deleting the file runs nothing twice", async () => {
    const { file, folder, call, restart, runs } = await killedInHandler();
    const whole = readFileSync(file);
    const refuses = (bytes: Uint8Array | string) => {
      writeFileSync(file, bytes);
      expect(() => diskState(folder)).toThrow(failing("state_damaged", `${file} is damaged`));
    };
    for (let length = 0; length < whole.length; length++) refuses(whole.subarray(0, length));
    fc.assert(
      fc.property(fc.nat(whole.length - 1), fc.integer({ min: 1, max: 255 }), (at, bits) =>
        refuses(whole.map((byte, index) => (index === at ? byte ^ bits : byte))),
      ),
      { seed: 1, numRuns: 300 },
    );
    refuses(Buffer.alloc(whole.length));
    refuses(whole.toString("utf8").replaceAll("\n", "\r\n"));

    rmSync(file);
    await (await restart()).listen();
    expect([told(await call), runs()]).toEqual(["disconnected, ran: maybe", ["a"]]);
  });

  test("rubbish after the last flush, as a power cut leaves it, is no damage", async () => {
    const { file, call, restart, runs } = await killedInHandler();
    writeFileSync(file, Buffer.alloc(5000), { flag: "a" });
    writeFileSync(`${file}.new`, "half a rewrite");
    await (await restart()).listen();
    expect([told(await call), runs()]).toEqual(["unavailable, ran: maybe", ["a"]]);
  });

  test("if it is deleted while in use, calls are refused", async () => {
    const stage = await startStage();
    await (await stage.restart()).listen();
    rmSync(stage.folder, { recursive: true });
    expect((await stage.mark("a")).error).toMatchObject({
      ran: "no",
      message: expect.stringContaining("has been deleted"),
    });
    expect(stage.runs()).toEqual([]);
  });
});

describe("a full folder", () => {
  test("a result that does not fit is still sent, and the next call runs", async () => {
    const stage = await startStage();
    const { errors } = await stage.startProcess({}, 16);
    expect((await stage.mark("large", { size: 20_000 })).output).toHaveLength(20_012);
    expect(told(await stage.mark("small"))).toBe("marked small");
    await until(() => expect(errors).toEqual([failing("state_full", "has no room left")]));
  });

  test("a call that cannot be marked does not run, and a restart runs none twice", async () => {
    const stage = await startStage();
    const first = await stage.startProcess({}, 2);
    const calls = Array.from({ length: 30 }, (_, id) => stage.mark(`${id}`, { hang: true }));
    expect((await calls.at(-1))?.error).toMatchObject({
      code: "unavailable",
      category: "state_full",
      ran: "no",
      message: expect.stringContaining("could not record it"),
    });
    await until(() => expect(stage.runs()).not.toEqual([]));
    await first.kill();
    await (await stage.restart()).listen();
    const unsure = (await Promise.all(calls)).filter(({ error }) => error?.ran === "maybe").map(({ callId }) => callId);
    expect(stage.runs()).toEqual(unsure.slice(0, stage.runs().length));
  });
});

test("the file stays small however much has passed through it, and a goodbye leaves no secret or result", async () => {
  const stage = await startStage();
  const { client, listen, state } = await stage.restart();
  await listen();
  const file = join(stage.folder, "calls.state");
  const hanging = stage.mark("open", { hang: true });
  for (let id = 0; id < 40; id++) await stage.mark(`${id}`, { size: 200_000 });
  await until(() => expect(statSync(file).size).toBeLessThan(2 ** 20 + 10_000));
  expect(readFileSync(file, "latin1")).toContain("open");
  await client.close();
  await hanging;
  state.close();
  expect(statSync(file).size).toBe(32);
});
