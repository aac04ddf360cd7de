import { context, metrics, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { onTestFinished } from "vitest";

/** Registers the real SDK for one test. `histograms()` gives what has been measured so far, by name. */
export function startSdk(tracing: object = {}) {
  const [spanExporter, metricExporter] = [
    new InMemorySpanExporter(),
    new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE),
  ];
  const tracers = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spanExporter)], ...tracing });
  const meters = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter: metricExporter })] });
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  trace.setGlobalTracerProvider(tracers);
  metrics.setGlobalMeterProvider(meters);
  onTestFinished(async () => {
    for (const api of [context, trace, metrics]) api.disable();
    await meters.shutdown();
  });
  const histograms = async (): Promise<Record<string, any>> => {
    await meters.forceFlush();
    const measured = metricExporter.getMetrics().at(-1)?.scopeMetrics[0].metrics ?? [];
    return Object.fromEntries(measured.map((metric) => [metric.descriptor.name, metric]));
  };
  return { spans: () => spanExporter.getFinishedSpans(), histograms };
}
