import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "./contender.js";
import { median, printTable, target, whole } from "./report.js";
import { type SlowPair, slowPairs } from "./slow-link-contenders.js";

/** Random, so that compression cannot shorten it. It takes 20 s to cross the link. */
const LARGE = randomBytes(5_000_000);
/** How far into the large value a small frame is sent, or the call is cancelled. */
const INTO_MS = 1000;
const CUT_EVERY_MS = 8000;
/** Twice what the large value takes without cuts. */
const GIVE_UP_MS = 40_000;

/** 500 KB of this project's own code. */
function sourceText(): string {
  const files = ["server", "client"].flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).map((file) => join(folder, file)),
  );
  const sources = files.filter((file) => file.endsWith(".ts")).sort();
  return Buffer.concat(sources.map((file) => readFileSync(file))).toString("utf8", 0, 500_000);
}

type Name = keyof typeof slowPairs;

/** Measures each contender on a link of its own. They run side by side, unless their CPU time is part of the figure. */
async function measureAll<T>(measure: (pair: SlowPair) => Promise<T>, inTurn = false): Promise<Record<Name, T>> {
  const results = { small: "ok", large: LARGE, source: sourceText(), random: LARGE.subarray(0, 500_000) };
  const entries: Promise<[string, T]>[] = [];
  for (const [name, start] of Object.entries(slowPairs)) {
    entries.push(start(results).then(async (pair) => [name, await measure(pair).finally(pair.close)]));
    if (inTurn) await entries.at(-1);
  }
  return Object.fromEntries(await Promise.all(entries)) as Record<Name, T>;
}

/** How long `work` takes, or `Infinity` if it fails or is given up on. */
async function msFor(work: Promise<unknown>): Promise<number> {
  const start = performance.now();
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, GIVE_UP_MS, Infinity);
    work
      .then(
        () => resolve(performance.now() - start),
        () => resolve(Infinity),
      )
      .finally(() => clearTimeout(timer));
  });
}

const showMs = (ms: number | undefined): string => (ms === undefined ? "" : ms === Infinity ? "never" : whole(ms));

function print<T>(title: string, head: string[], results: Record<Name, T>, cells: (result: T) => string[]): void {
  const rows = Object.entries(results).map(([name, result]) => [name, ...cells(result)]);
  printTable(`Slow link: ${title}`, ["Contender", ...head], rows);
}

async function overtaking(kind: "result" | "argument"): Promise<void> {
  const results = await measureAll(async (pair) => {
    void (kind === "result" ? pair.call("large") : pair.call("random", LARGE)).catch(() => {});
    await sleep(INTO_MS);
    const { call, stop, approvedCall } = pair;
    return Promise.all([msFor(call("small")), msFor(stop()), approvedCall && msFor(approvedCall())]);
  });
  const head = ["A small call", 'A "stop" from the client', "A call with an approval"];
  print(`the wait in ms during a 5 MB ${kind}`, head, results, (waits) => waits.map(showMs));
  const longest = Math.max(...results.toolferry.map((ms) => ms ?? 0));
  target(`Slow link, the longest wait during a 5 MB ${kind}`, longest / 1000, " s", "≤", 1);
}

async function cancelling(): Promise<void> {
  const results = await measureAll(async ({ call, proxy }) => {
    const controller = new AbortController();
    void call("large", undefined, controller.signal).catch(() => {});
    await sleep(INTO_MS);
    controller.abort();
    const before = proxy.bytes.up;
    for (let seen = -1; seen < proxy.bytes.up; await sleep(1000)) seen = proxy.bytes.up;
    return (proxy.bytes.up - before) / 1000;
  });
  print("a 5 MB result whose call is given up after 1 s", ["KB sent after that"], results, (kB) => [whole(kB)]);
  target("Slow link, sent after a cancellation", results.toolferry, " KB", "≤", 250);
}

async function cutting(): Promise<void> {
  const results = await measureAll(async ({ call, proxy }) => {
    const cuts = setInterval(proxy.cut, CUT_EVERY_MS);
    const large = msFor(call("large"));
    await sleep(1.5 * CUT_EVERY_MS);
    const [largeMs, smallMs] = await Promise.all([large, msFor(call("small"))]);
    clearInterval(cuts);
    return { largeMs, smallMs, bytes: proxy.bytes.up };
  });
  const head = ["It arrives after, ms", "KB sent", "A small call after the first cut, ms"];
  print("a 5 MB result with a cut every 8 s", head, results, ({ largeMs, smallMs, bytes }) => [
    showMs(largeMs),
    whole(bytes / 1000),
    showMs(smallMs),
  ]);
  const { largeMs, smallMs, bytes } = results.toolferry;
  target(
    "Slow link with cuts, bytes sent against the result's",
    largeMs < Infinity ? bytes / LARGE.length : Infinity,
    "×",
    "≤",
    1.1,
  );
  target("Slow link with cuts, a small call", smallMs / 1000, " s", "≤", 1);
}

/** Each round has new sockets, so that nothing is known of the link and no dictionary has seen the text. */
async function compressing(name: "source" | "random", what: string, rounds: number): Promise<void> {
  const all: Record<Name, { ms: number; bytes: number }>[] = [];
  const measure = async ({ call, proxy }: SlowPair) => {
    const before = proxy.bytes.up;
    return { ms: await msFor(call(name)), bytes: proxy.bytes.up - before };
  };
  for (let round = 0; round < rounds; round++) all.push(await measureAll(measure, true));
  const rows = (Object.keys(slowPairs) as Name[]).map((each) => [
    each,
    whole(median(all.map((round) => round[each].bytes)) / 1000),
    whole(median(all.map((round) => round[each].ms))),
  ]);
  printTable(`Slow link: ${what}`, ["Contender", "KB sent", "ms"], rows);
  for (const [figure, label] of [
    ["bytes", "bytes"],
    ["ms", "time"],
  ] as const) {
    const ratios = all.map(({ toolferry, bare }) => toolferry[figure] / bare[figure]);
    target(`Slow link, ${what}, ${label} against ws with deflate`, ratios, "×", "≤", 1.1);
  }
}

/** Large values on a link with 80 ms a round trip and 2 Mbit/s each way. */
export async function slowLink(rounds: number): Promise<void> {
  await overtaking("result");
  await overtaking("argument");
  await cancelling();
  await cutting();
  await compressing("source", "500 KB of source text", Math.min(rounds, 5));
  await compressing("random", "500 KB of random bytes", Math.min(rounds, 3));
}
