import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BoundedText } from "../../../client/os/shell/bounded-text.js";
import { startShell } from "./start-shell.js";

const GAP = /\n\[\.\.\. (\d+) characters omitted.*\]\n/;

function record() {
  const updates: any[] = [];
  const joined = (stream) => updates.map((update) => update[stream] ?? "").join("");
  return { updates, joined, onProgress: (update) => updates.push(update) };
}

test("output arrives while the command runs, and never half a character", async () => {
  const { bash, root } = await startShell();
  const { updates, joined, onProgress } = record();
  const command = "printf 'a\\360\\237'; printf e >&2; until [ -e go ]; do sleep 0.01; done; printf '\\230\\200b'";
  const outcome = bash(command, {}, { onProgress });
  await expect.poll(() => [joined("stdout"), joined("stderr")]).toEqual(["a", "e"]);
  writeFileSync(join(root, "go"), "");
  expect((await outcome).output).toEqual({ stdout: "a😀b", stderr: "e", exit_code: 0 });
  expect(updates.at(-1)).toEqual({ stdout: "😀b" });
});

test("many small writes are gathered into few pieces, which add up to the output", async () => {
  const { bash } = await startShell();
  const { updates, joined, onProgress } = record();
  const { output, durationMs } = await bash("for n in {1..5000}; do echo $n; done", {}, { onProgress });
  expect(output.stdout.split("\n")).toHaveLength(5001);
  expect(joined("stdout")).toBe(output.stdout);
  expect(updates.length).toBeLessThanOrEqual(durationMs / 90 + 2);
});

test("a flood keeps its two ends and says what is missing, without crowding out the other stream", async () => {
  const { bash } = await startShell();
  const { updates, onProgress } = record();
  const command = "echo first; echo warning >&2; yes | head -c 50000000; echo last";
  const { output } = await bash(command, {}, { onProgress });
  const [head, missing, tail] = output.stdout.split(GAP);
  expect([head.length, Number(missing), tail.length]).toEqual([15_000, 50_000_011 - 30_000, 15_000]);
  expect([head.slice(0, 6), tail.slice(-5), output.stderr]).toEqual(["first\n", "last\n", "warning\n"]);
  expect(Math.max(...updates.map((update) => update.stdout?.length ?? 0))).toBeLessThan(30_200);
});

test("streaming stops after its budget, and the result still has the end", async () => {
  const { bash, root } = await startShell({ maxOutputChars: 60_000 });
  const { joined, onProgress } = record();
  const outcome = bash("until [ -e go ]; do yes | head -c 600000; done; echo last", {}, { onProgress });
  await expect.poll(() => joined("stdout").slice(-100)).toContain("No more is streamed");
  writeFileSync(join(root, "go"), "");
  expect((await outcome).output.stdout.slice(-5)).toBe("last\n");
  expect(joined("stdout")).not.toContain("last");
});

test("bytes that are not UTF-8 are replaced, and a byte-order mark and NUL survive", async () => {
  const { bash } = await startShell();
  expect((await bash("printf '\\357\\273\\277a\\000\\377b\\342\\202'")).output.stdout).toBe("\ufeffa\0\ufffdb\ufffd");
});

test("however text arrives, what is kept is its two ends, in whole characters, and the count is right", () => {
  const piece = fc.string({ unit: fc.constantFrom("a", "b", "é", "😀"), maxLength: 30 });
  const property = fc.property(fc.array(piece), fc.integer({ min: 2, max: 60 }), (pieces, limit) => {
    const text = new BoundedText(limit);
    for (const piece of pieces) text.append(piece);
    const [whole, kept] = [pieces.join(""), text.toString()];
    if (whole.length <= limit) return void expect(kept).toBe(whole);
    const [head, missing, tail] = kept.split(GAP);
    expect([whole.startsWith(head), whole.endsWith(tail), kept.isWellFormed()]).toEqual([true, true, true]);
    expect(head.length + Number(missing) + tail.length).toBe(whole.length);
    expect([limit, limit - 1, limit - 2]).toContain(head.length + tail.length);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
