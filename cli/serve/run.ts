import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { pino } from "pino";
import { visibleLine } from "../../base/visible-text.js";
import { describeThrown } from "../../protocol/errors.js";
import { type HttpHandler, httpHandler } from "../../server/adapters/http/index.js";
import type { ToolServerOptions } from "../../server/options.js";
import { createToolServer, type ToolServer } from "../../server/tool-server.js";
import { isLoopback } from "../../server/transport/exposure.js";
import { stopOnSignals } from "../stop-signal.js";
import { MAKE_A_SECRET, readSecret } from "../token/secret.js";
import type { ServeOptions } from "./command.js";
import { type Config, readConfig } from "./config.js";
import { Health } from "./health.js";
import { serverMetrics } from "./metrics.js";
import { openStore } from "./open-store.js";
import { openPort, type Port } from "./port.js";
import { quickStart } from "./quick-start.js";
import { routes } from "./routes.js";
import { Webhook } from "./webhook.js";
import { readWebhookOptions } from "./webhook-options.js";

/**
 * Runs `toolferry serve`. Resolves once it has been asked to stop and has drained. Rejects with the cause if it cannot
 * start.
 */
export async function runServe(options: ServeOptions): Promise<void> {
  let port: Port | undefined;
  try {
    const config = options.config === undefined ? {} : await readConfig(options.config);
    port = await openPort(options.port, options.host);
    await serveOn(port, options, config);
  } finally {
    await port?.close();
    // A config module may hold timers or sockets of its own, which would keep the process alive.
    if (options.config !== undefined) setTimeout(() => process.exit(), 500).unref();
  }
}

async function serveOn(
  { http, origin }: Port,
  options: ServeOptions,
  { mcp, webhook: webhookOptions, ...config }: Config,
): Promise<void> {
  const stop = stopOnSignals();
  const stopped = once(stop.signal, "abort");
  const signs = config.authenticate === undefined;
  const given = signs ? readSecret() : undefined;
  const resumeWindowMs = options.resumeWindow ?? config.resumeWindowMs;
  const { allowedOrigins } = config;
  const { store, label } = openStore(options.store ?? config.store);
  let server: ToolServer | undefined;
  let api: HttpHandler;
  let webhook: Webhook | undefined;
  try {
    server = createToolServer({
      logger: pino({ level: "warn" }, process.stderr),
      watchHistory: 1000,
      ...config,
      store,
      resumeWindowMs,
      secret: signs ? (given ?? randomBytes(32)) : undefined,
      // The port's own origin is added, so that the console can connect.
      allowedOrigins: Array.isArray(allowedOrigins) ? [...allowedOrigins, origin] : allowedOrigins,
    } satisfies ToolServerOptions);
    api = httpHandler(server, { mcp });
    if (webhookOptions !== undefined) {
      webhook = new Webhook(readWebhookOptions(webhookOptions), server.parts.hook.log);
      server.on("clientNeeded", (event) => webhook?.post(event));
    }
  } catch (error) {
    await (server ?? store)?.close?.();
    throw new Error(`${options.config}: ${describeThrown(error).replace(/^createToolServer/, "The server")}`);
  }

  const health = new Health(store);
  try {
    const app = routes(api, health, serverMetrics(server, health));
    // Hono must not replace the global `Request` and `Response`, since a config module shares them.
    const settings = { overrideGlobalObjects: false };
    http.on(
      "request",
      getRequestListener((request, env) => app.fetch(request, env as HttpBindings), settings),
    );
    await store.check?.();
    server.attach(http);

    if (signs && !given) warn(generatedSecret(store.durable));
    if (!isLoopback(options.host))
      warn("Other machines can reach this port, which has no TLS. Put a proxy with TLS in front.");
    if (!(await health.storeIsUp()))
      warn(
        `The store does not answer. Calls fail, and /healthz says so, until it does. ${visibleLine(health.cause, 500)}`,
      );
    const lines =
      signs && !options.quiet ? `\n${await quickStart(server, origin, options.conversation, resumeWindowMs)}` : "";
    const resuming = resumeWindowMs ? `${resumeWindowMs / 1000} s` : "none";
    console.log(`Listening on ${origin} (store: ${visibleLine(label)}; resume window: ${resuming})${lines}`);

    await stopped;
    health.draining = true;
    const { pendingCalls } = server.stats();
    if (pendingCalls > 0) console.log(`Draining: ${pendingCalls} open, for up to ${options.drain / 1000} s.`);
  } finally {
    await server.close({ drainMs: options.drain });
    await Promise.all([api.close(), webhook?.close()]);
  }
  console.log("Stopped.");
}

const warn = (message: string): void => console.error(`warning: ${message}`);

function generatedSecret(durable: boolean): string {
  const lost = durable
    ? "After a restart, or on another server with this store, no token will work and no client can resume."
    : "Its tokens stop working when the server stops.";
  return `TOOLFERRY_SECRET is not set, so a secret was generated, which "toolferry token" cannot use.
  ${lost}
  For one that lasts, run this, keep the value, and start again:
    ${MAKE_A_SECRET}`;
}
