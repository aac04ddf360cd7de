import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import type { Registry } from "prom-client";
import type { HttpHandler } from "../../server/adapters/http/index.js";
import { refusal } from "../../server/adapters/http/refusal.js";
import { consoleResponse } from "../console/serve.js";
import type { Health } from "./health.js";
import { metricsResponse } from "./metrics.js";

/** Every HTTP route of `toolferry serve`. WebSocket upgrades are handled by the tool server. */
export function routes(api: HttpHandler, health: Health, metrics: Registry): Hono<{ Bindings: HttpBindings }> {
  return new Hono<{ Bindings: HttpBindings }>()
    .all("/v1/*", ({ req, env }) => api.fetch(req.raw, { remoteAddress: env.incoming.socket.remoteAddress }))
    .get("/healthz", () => health.response())
    .get("/metrics", () => metricsResponse(metrics))
    .get("*", async (context) => (await consoleResponse(context.req.path)) ?? context.notFound())
    .notFound(() =>
      refusal("not_found", "No such route. The API is under /v1/conversations/ID and /v1/subjects/SUBJECT."),
    );
}
