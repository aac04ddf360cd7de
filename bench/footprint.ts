import { resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { build, type Metafile, type OutputFile } from "esbuild";
import { sleep } from "./contender.js";
import { startPair, startPeer } from "./processes.js";
import { median, printTable, spread, target, whole } from "./report.js";

const KiB = 1024;
const IDLE_CLIENTS = 10_000;
const FINISHED_CALLS = 200_000;

/** The chunks that every page loads: the entry, and all that it imports other than by `import()`. */
function firstLoad({ outputs }: Metafile): string[] {
  const loaded = new Set(Object.keys(outputs).filter((name) => outputs[name]?.entryPoint === "<stdin>"));
  for (const name of loaded) {
    const { imports = [] } = outputs[name] ?? {};
    for (const { path, kind, external } of imports) if (kind === "import-statement" && !external) loaded.add(path);
  }
  return [...loaded];
}

/** Each chunk is compressed by itself, as a web server would send it. */
function gzippedKiB(
  built: { outputFiles: OutputFile[]; metafile: Metafile },
  chunks = firstLoad(built.metafile),
): number {
  const files = built.outputFiles.filter(({ path }) => chunks.some((name) => resolve(name) === path));
  return files.reduce((sum, { contents }) => sum + gzipSync(contents, { level: 9 }).length / KiB, 0);
}

export const footprintMeasures: Record<string, () => Promise<void>> = {
  async idle() {
    const rows = [];
    for (const name of ["toolferry", "socket.io", "bare"] as const) {
      let before = process.memoryUsage();
      const pair = await startPair(name, { connections: IDLE_CLIENTS, tools: 10 }, async (caller) => {
        before = await caller.call("memory");
      });
      const after = await pair.caller.call("memory");
      await pair.stop();
      const each = (kind: "rss" | "heapUsed"): number => (after[kind] - before[kind]) / IDLE_CLIENTS / KiB;
      rows.push([name, each("rss").toFixed(1), each("heapUsed").toFixed(1)]);
      if (name === "toolferry") target("Idle client with 10 tools, server RSS", each("rss"), " KiB", "≤", 17);
    }
    printTable(
      "10,000 idle clients, KiB each on the server (only toolferry's have tools)",
      ["Contender", "RSS", "Heap"],
      rows,
    );
  },

  async parked() {
    const measure = async (count: number) => {
      const peer = startPeer();
      return peer.call("parked", count).finally(peer.stop);
    };
    const [few, many] = [await measure(1000), await measure(100_000)];
    const rows = [
      ["1,000", spread(few.dropUs)],
      ["100,000", spread(many.dropUs)],
    ];
    printTable("Dropping a listener that has 100 calls, µs", ["Other calls parked", "Median (middle half)"], rows);
    target("Parked call, of 100,000, server heap", many.bytesEach / KiB, " KiB", "≤", 2);
    target(
      "Dropping a listener, 100,000 parked against 1,000",
      median(many.dropUs) / median(few.dropUs),
      "×",
      "≤",
      1.25,
    );
  },

  async finished() {
    const pair = await startPair("toolferry", { connections: 1, production: true });
    const before = await pair.caller.call("memory");
    await pair.caller.call("load", { connections: 1, inFlight: 64, ms: 600_000, calls: FINISHED_CALLS });
    const after = await pair.caller.call("memory");
    await pair.stop();
    const [idleMB, heapMB] = [before.heapUsed / 1e6, after.heapUsed / 1e6];
    printTable(
      "A production server's heap, with the memory store",
      ["Before any call, MB", `After ${whole(FINISHED_CALLS)} calls, MB`, "Bytes a call"],
      [[whole(idleMB), whole(heapMB), whole((after.heapUsed - before.heapUsed) / FINISHED_CALLS)]],
    );
  },

  async soak() {
    const pair = await startPair("toolferry", { connections: 1, recovery: true });
    const heaps: number[][] = [];
    let cuts = 0;
    for (let done = 0; done < 1_000_000; done += 100_000) {
      let running = true;
      const load = pair.caller
        .call("load", { connections: 1, inFlight: 64, ms: 600_000, calls: 100_000 })
        .finally(() => (running = false));
      for (await sleep(300); running; await sleep(300)) cuts += await pair.cut(0).then(() => 1);
      await load;
      heaps.push(
        (await Promise.all([pair.caller.call("memory"), pair.executor.call("memory")])).map(
          ({ heapUsed }) => heapUsed / KiB,
        ),
      );
    }
    await pair.stop();
    const rows = [1, 4, 9].map((i) => [whole((i + 1) * 100_000), ...(heaps[i] ?? []).map(whole)]);
    printTable(`Heap in KiB over 1,000,000 calls and ${cuts} cuts`, ["After calls", "Server", "Client"], rows);
    const growth = [0, 1].map((side) => (heaps[9]?.[side] ?? 0) / (heaps[1]?.[side] ?? 0));
    target("Heap after 1,000,000 calls against 200,000, the worse side", Math.max(...growth), "×", "≤", 1.05);
  },

  async bundle() {
    const stdin = {
      contents: 'export { connect, defineTool } from "./dist/client/index.js";',
      resolveDir: process.cwd(),
    };
    const options = {
      stdin,
      bundle: true,
      splitting: true,
      outdir: "bundle",
      minify: true,
      format: "esm",
      tsconfigRaw: {},
      target: "es2022",
      write: false,
      metafile: true,
    } as const;
    const split = await build(options);
    const { metafile } = split;
    const parts = new Map<string, number>();
    const inputs = firstLoad(metafile).flatMap((name) => Object.entries(metafile.outputs[name]?.inputs ?? {}));
    for (const [file, { bytesInOutput }] of inputs) {
      const owner = /node_modules\/((@[^/]+\/)?[^/]+)/.exec(file)?.[1] ?? "toolferry";
      parts.set(owner, (parts.get(owner) ?? 0) + bytesInOutput);
    }
    const rows = [...parts]
      .filter(([, bytes]) => bytes > KiB)
      .map(([owner, bytes]) => [owner, (bytes / KiB).toFixed(1)]);
    printTable("The browser client (connect and defineTool), KiB minified", ["From", "Size"], rows);
    const own = await build({ ...options, packages: "external" });
    console.log(`\nWithout its libraries it is ${gzippedKiB(own).toFixed(1)} KiB gzipped.`);
    for (const [name, { entryPoint = "<stdin>" }] of Object.entries(metafile.outputs)) {
      if (entryPoint !== "<stdin>")
        console.log(`On first use, ${entryPoint} adds ${gzippedKiB(split, [name]).toFixed(1)} KiB.`);
    }
    const unsplit = await build({ ...options, splitting: false });
    console.log(`As one file, from a bundler that does not split, it is ${gzippedKiB(unsplit).toFixed(1)} KiB.`);
    target("Browser client, minified and gzipped", gzippedKiB(split), " KiB", "≤", 40);
  },
};
