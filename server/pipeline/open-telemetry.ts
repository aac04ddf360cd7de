import {
  type Attributes,
  context,
  diag,
  type Histogram,
  isSpanContextValid,
  type MeterProvider,
  metrics,
  type Span,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import type { Outcome } from "../../protocol/outcome.js";
import type { Call } from "../hook/call.js";
import { textOf } from "../hook/outcomes.js";
import { attemptsOf } from "./guards/retry.js";
import type { Stage } from "./stage.js";

const INSTRUMENTATION = "toolferry";
/** Where @opentelemetry/api 1.x keeps what an SDK has registered. One look there is all that an untraced call pays. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");
/** The GenAI conventions' advice for durations, in seconds. */
const BOUNDARIES = [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92];
const MAX_CONTENT_CHARS = 30_000;

const traceparents = new WeakMap<Call, string>();

/** The W3C `traceparent` of the call's span, if it has one. */
export const traceparentOf = (call: Call): string | undefined => traceparents.get(call);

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
        .getMeter(INSTRUMENTATION)
        .createHistogram(name, { description, unit: "s", advice: { explicitBucketBoundaries: BOUNDARIES } });
    // Unlike a tracer, a meter from before the SDK was registered stays silent for good.
    if (instruments?.of !== provider) {
      instruments = {
        of: provider,
        duration: histogram("gen_ai.execute_tool.duration", "The duration of a single tool execution."),
        waiting: histogram("toolferry.call.waiting.duration", "Time that a tool call spent not running."),
        running: histogram("toolferry.call.running.duration", "Time that a tool call spent running."),
      };
    }
    instruments.duration.record(durationMs / 1000, attributes);
    instruments.waiting.record(Math.max(0, durationMs - call.clock.runningMs) / 1000, attributes);
    instruments.running.record(call.clock.runningMs / 1000, attributes);
  };

  const traced: Stage = async (call, next) => {
    const span = safely(() => startSpan(call));
    if (!span) return next(call);
    let outcome: Outcome | undefined;
    try {
      outcome = await context.with(trace.setSpan(context.active(), span), () => next(call));
      return outcome;
    } finally {
      const durationMs = call.clock.elapsedMs;
      safely(() => endSpan(span, call, outcome, durationMs, includeContent));
      safely(() => measure(call, seriesOf(call, outcome), durationMs));
    }
  };
  return (call, next) => (sdkRegistered() ? traced(call, next) : next(call));
}

/** The SDK lets through what a sampler or a processor throws, which must not cost a call its result. */
function safely<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    diag.error("toolferry could not report a call", error);
    return undefined;
  }
}

const nameOf = (call: Call): string => call.spec?.name ?? call.name.slice(0, 100).toWellFormed();
const typeOf = (call: Call): string => (call.tool?.local ? "extension" : "function");
const failureOf = (outcome: Outcome | undefined): string | undefined => (outcome ? outcome.error?.code : "unavailable");
const shortened = (text: string): string => text.slice(0, MAX_CONTENT_CHARS).toWellFormed();

function startSpan(call: Call): Span {
  const span = trace.getTracer(INSTRUMENTATION).startSpan(`execute_tool ${nameOf(call)}`, {
    attributes: {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": nameOf(call),
      "gen_ai.tool.type": typeOf(call),
      "gen_ai.tool.call.id": call.id,
      "gen_ai.conversation.id": call.conversation.id,
    },
  });
  const ids = span.spanContext();
  // Only the trace's ids go to the client. Baggage is the server's own business.
  if (isSpanContextValid(ids))
    traceparents.set(call, `00-${ids.traceId}-${ids.spanId}-${ids.traceFlags.toString(16).padStart(2, "0")}`);
  return span;
}

function endSpan(span: Span, call: Call, outcome: Outcome | undefined, durationMs: number, content: boolean): void {
  const failure = failureOf(outcome);
  // By now the name has been resolved.
  span.updateName(`execute_tool ${nameOf(call)}`);
  span.setAttributes({
    "gen_ai.tool.name": nameOf(call),
    "gen_ai.tool.type": typeOf(call),
    "gen_ai.tool.description": call.spec?.description || undefined,
    "error.type": failure,
    "toolferry.call.ran": outcome?.error?.ran,
    "toolferry.call.attempts": attemptsOf(call),
    "toolferry.call.waiting_ms": Math.max(0, durationMs - call.clock.runningMs),
    "toolferry.call.running_ms": call.clock.runningMs,
  });
  if (content) {
    span.setAttribute("gen_ai.tool.call.arguments", shortened(textOf(call.args)));
    if (outcome?.ok) span.setAttribute("gen_ai.tool.call.result", shortened(outcome.text));
  }
  if (failure) {
    const message = content && outcome?.error ? shortened(outcome.error.message) : failure;
    span.setStatus({ code: SpanStatusCode.ERROR, message });
  }
  span.end();
}

function seriesOf(call: Call, outcome: Outcome | undefined): Attributes {
  const failure = failureOf(outcome);
  return {
    // A name that the model made up would make a new time series.
    "gen_ai.tool.name": call.spec || !failure ? nameOf(call) : "_OTHER",
    "gen_ai.tool.type": typeOf(call),
    ...(failure && { "error.type": failure }),
  };
}
