import type { CallFinishedEvent } from "../../server/telemetry/lifecycle.js";
import type { ToolServer } from "../../server/tool-server.js";
import type { Health } from "./health.js";

/** In seconds, from a read on the same machine to a person who takes an hour. */
const BUCKETS = [0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 3600];
/** Well over the number of error codes. A config's hooks can make up others. */
const MAX_OUTCOMES = 40;

type Sample = [suffix: string, value: number];

class Histogram {
  readonly #buckets = [...BUCKETS, Infinity].map((bound) => ({ bound, count: 0 }));
  #sum = 0;
  #count = 0;

  observe(seconds: number): void {
    for (const bucket of this.#buckets) if (seconds <= bucket.bound) bucket.count++;
    this.#sum += seconds;
    this.#count++;
  }

  samples(): Sample[] {
    const buckets = this.#buckets.map(
      ({ bound, count }): Sample => [`_bucket{le="${bound === Infinity ? "+Inf" : bound}"}`, count],
    );
    return [...buckets, ["_sum", this.#sum], ["_count", this.#count]];
  }
}

/** Totals in Prometheus's text format. Anyone may read them, so no label holds a conversation, subject or tool. */
export class Metrics {
  readonly #outcomes = new Map([["ok", 0]]);
  readonly #waiting = new Histogram();
  readonly #running = new Histogram();

  constructor(
    private readonly server: ToolServer,
    private readonly health: Health,
  ) {
    server.on("callFinished", (event) => this.#count(event));
  }

  async response(): Promise<Response> {
    const storeIsUp = await this.health.storeIsUp();
    const { connections, listeners, pendingCalls, earlyReplies } = this.server.stats();
    const outcomes = [...this.#outcomes].map(([outcome, count]): Sample => [`{outcome="${outcome}"}`, count]);
    const text = [
      gauge("toolferry_connections", "Open WebSockets.", connections),
      gauge("toolferry_listeners", "Listeners, those inside a resume window too.", listeners),
      gauge("toolferry_pending_calls", "Calls without an outcome.", pendingCalls),
      gauge("toolferry_early_replies", "Results that wait for their dispatch.", earlyReplies),
      gauge("toolferry_store_up", "1 if the store answers.", Number(storeIsUp)),
      gauge("toolferry_draining", "1 once the server is stopping.", Number(this.health.draining)),
      family("toolferry_calls_total", "counter", "Finished calls, by ok or their error code.", outcomes),
      family("toolferry_call_waiting_seconds", "histogram", "A call's time not running.", this.#waiting.samples()),
      family("toolferry_call_running_seconds", "histogram", "A call's time running.", this.#running.samples()),
      gauge("process_resident_memory_bytes", "Resident memory.", process.memoryUsage.rss()),
    ].join("");
    const headers = { "content-type": "text/plain; version=0.0.4; charset=utf-8", "cache-control": "no-store" };
    return new Response(text, { headers });
  }

  #count({ error, waitingMs, runningMs }: CallFinishedEvent): void {
    const code = error?.code ?? "ok";
    const fits = this.#outcomes.has(code) || (/^[a-z_]{1,40}$/.test(code) && this.#outcomes.size < MAX_OUTCOMES);
    const outcome = fits ? code : "other";
    this.#outcomes.set(outcome, (this.#outcomes.get(outcome) ?? 0) + 1);
    this.#waiting.observe(waitingMs / 1000);
    this.#running.observe(runningMs / 1000);
  }
}

const gauge = (name: string, help: string, value: number): string => family(name, "gauge", help, [["", value]]);

function family(name: string, type: string, help: string, samples: Sample[]): string {
  const lines = samples.map(([suffix, value]) => `${name}${suffix} ${value}\n`);
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}
