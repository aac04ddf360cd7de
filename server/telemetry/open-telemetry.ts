import {
  type Attributes,
  context,
  type Histogram,
  isSpanContextValid,
  type MeterProvider,
  metrics,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import type { Outcome } from "../../protocol/outcome.js";
import type { Call } from "../hook/call.js";
import { textOf } from "../hook/outcomes.js";
import type { Stage } from "../pipeline/stage.js";

const SCOPE = "toolferry";
/** Where @opentelemetry/api 1.x keeps what an SDK has registered. One look there is all that an untraced call pays. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");
/** The GenAI conventions' advice for durations, in seconds. */
const BOUNDARIES = [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92];
const MAX_CONTENT_CHARS = 30_000;

function sdkRegistered(): boolean {
  const registry = (globalThis as { [REGISTRY]?: { trace?: unknown; metrics?: unknown } })[REGISTRY];
  return registry !== undefined && (registry.trace !== undefined || registry.metrics !== undefined);
}

/** A span and durations for each call, under the GenAI `execute_tool` conventions, once an SDK is registered. */
export function openTelemetry(includeContent: boolean): Stage {
  let instruments: { of: MeterProvider; duration: Histogram; waiting: Histogram; running: Histogram } | undefined;
  const measure = (call: Call, attributes: Attributes, durationMs: number): void => {
    const provider = metrics.getMeterProvider();
    const histogram = (name: string, description: string): Histogram =>
      provider
        .getMeter(SCOPE)
        .createHistogram(name, { description, unit: "s", advice: { explicitBucketBoundaries: BOUNDARIES } });
    // Unlike a tracer, a meter from before the SDK was registered stays silent for good.
    if (instruments?.of !== provider) {
      instruments = {
        of: provider,
        duration: histogram("gen_ai.client.operation.duration", "GenAI operation duration."),
        waiting: histogram("toolferry.call.waiting.duration", "Time that a tool call spent not running."),
        running: histogram("toolferry.call.running.duration", "Time that a tool call spent running."),
      };
    }
    instruments.duration.record(durationMs / 1000, attributes);
    instruments.waiting.record(Math.max(0, durationMs - call.runningMs) / 1000, attributes);
    instruments.running.record(call.runningMs / 1000, attributes);
  };

  const traced: Stage = async (call, next) => {
    const name = call.name.slice(0, 100);
    const span = trace.getTracer(SCOPE).startSpan(`execute_tool ${name}`, {
      attributes: {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call.id,
        "gen_ai.conversation.id": call.conversation.id,
      },
    });
    const ids = span.spanContext();
    // Only the trace's ids go to the client. Baggage is the server's own business.
    if (isSpanContextValid(ids))
      call.traceparent = `00-${ids.traceId}-${ids.spanId}-${ids.traceFlags.toString(16).padStart(2, "0")}`;
    let outcome: Outcome | undefined;
    try {
      outcome = await context.with(trace.setSpan(context.active(), span), () => next(call));
      return outcome;
    } finally {
      const durationMs = performance.now() - call.startedAt;
      const failure = outcome?.ok ? undefined : (outcome?.error.code ?? "unavailable");
      // A name that the model made up would make a new time series.
      const common = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.spec?.name,
        "error.type": failure,
      };
      const attributes = Object.fromEntries(Object.entries(common).filter(([, value]) => value !== undefined));
      if (call.spec) span.updateName(`execute_tool ${call.spec.name}`);
      span.setAttributes({
        ...attributes,
        "gen_ai.tool.description": call.spec?.description,
        "toolferry.call.ran": outcome?.error?.ran,
        "toolferry.call.attempts": call.attempts,
        "toolferry.call.waiting_ms": Math.max(0, durationMs - call.runningMs),
        "toolferry.call.running_ms": call.runningMs,
      });
      if (includeContent) {
        span.setAttribute("gen_ai.tool.call.arguments", textOf(call.args).slice(0, MAX_CONTENT_CHARS));
        if (outcome) span.setAttribute("gen_ai.tool.call.result", outcome.text);
      }
      if (failure) span.setStatus({ code: SpanStatusCode.ERROR, message: failure });
      span.end();
      measure(call, attributes, durationMs);
    }
  };
  return (call, next) => (sdkRegistered() ? traced(call, next) : next(call));
}
