import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { ToolServer } from "../../server/tool-server.js";
import type { Health } from "./health.js";

/** In seconds, from a read on the same machine to a person who takes an hour. */
const BUCKETS = [0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 3600];
/** Values of the `outcome` label: well over the number of error codes, since a config's middleware can make up others. */
const MAX_OUTCOMES = 40;

/** The server's totals for Prometheus. Anyone may read them, so no label holds a conversation, subject or tool. */
export function serverMetrics(server: ToolServer, health: Health): Registry {
  const registry = new Registry();
  const registers = [registry];
  const gauge = (name: string, help: string, read: () => number | Promise<number>): Gauge =>
    new Gauge({
      name,
      help,
      registers,
      async collect() {
        this.set(await read());
      },
    });
  const histogram = (name: string, help: string): Histogram =>
    new Histogram({ name, help, registers, buckets: BUCKETS });

  gauge("toolferry_connections", "Open WebSockets.", () => server.stats().connections);
  gauge("toolferry_listeners", "Listeners, those inside a resume window too.", () => server.stats().listeners);
  gauge("toolferry_pending_calls", "Calls without an outcome.", () => server.stats().pendingCalls);
  gauge("toolferry_early_replies", "Results that wait for their dispatch.", () => server.stats().earlyReplies);
  gauge("toolferry_store_up", "1 if the store answers.", async () => Number(await health.storeIsUp()));
  gauge("toolferry_draining", "1 once the server is stopping.", () => Number(health.draining));
  gauge("process_resident_memory_bytes", "Resident memory.", () => process.memoryUsage.rss());
  const waiting = histogram("toolferry_call_waiting_seconds", "A call's time not running.");
  const running = histogram("toolferry_call_running_seconds", "A call's time running.");
  const calls = new Counter({
    name: "toolferry_calls_total",
    help: "Finished calls, by ok or their error code.",
    labelNames: ["outcome"],
    registers,
  });

  const outcomes = new Set(["ok"]);
  calls.inc({ outcome: "ok" }, 0);
  server.on("callFinished", ({ error, waitingMs, runningMs }) => {
    const code = error?.code ?? "ok";
    const fits = outcomes.has(code) || (/^[a-z_]{1,40}$/.test(code) && outcomes.size < MAX_OUTCOMES);
    const outcome = fits ? code : "other";
    outcomes.add(outcome);
    calls.inc({ outcome });
    waiting.observe(waitingMs / 1000);
    running.observe(runningMs / 1000);
  });
  return registry;
}

export async function metricsResponse(registry: Registry): Promise<Response> {
  // Without blank lines, so that a script can take every line for a comment or a sample.
  const text = (await registry.metrics()).replaceAll("\n\n", "\n");
  return new Response(text, { headers: { "content-type": registry.contentType, "cache-control": "no-store" } });
}
