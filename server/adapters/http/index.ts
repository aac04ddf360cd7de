import { Hono } from "hono";
import { toJsonText } from "../../../base/codec/json-text.js";
import { errorFields } from "../../../base/log.js";
import { checkKeys, checkRange } from "../../../base/options.js";
import { ToolferryError } from "../../../protocol/errors.js";
import type { ToolServer } from "../../tool-server.js";
import { mcpHandler } from "../mcp/index.js";
import { type McpHandlerOptions, readMcpOptions } from "../mcp/options.js";
import { originCheck } from "../mcp/origin.js";
import { admit, type Needs } from "./admit.js";
import { readJson } from "./body.js";
import { answerCalls } from "./calls.js";
import { answerDevices, answerInvitation, MAX_INVITATION_BYTES } from "./devices.js";
import { jsonResponse, refusal } from "./refusal.js";
import { answerStop } from "./stop.js";

export type { McpHandlerOptions } from "../mcp/options.js";

/** What {@link httpHandler} takes. */
export interface HttpHandlerOptions {
  /** What comes before `/v1` in the requests' paths, such as `/tools`. */
  basePath?: string;
  /** The largest body of a `POST .../calls`: 48 MiB by default, which holds a 32 MiB value as base64. */
  maxBodyBytes?: number;
  /** The options of the MCP route. */
  mcp?: McpHandlerOptions;
}

/** The `/v1` routes of one server. */
export interface HttpHandler {
  /** Answers a request, and never rejects. `remoteAddress` is passed on to the server's `authenticate`. */
  fetch(request: Request, connection?: { remoteAddress?: string | undefined }): Promise<Response>;
  /** Ends the MCP clients' open streams. Call it after closing the server. */
  close(): Promise<void>;
}

type Answer = (request: Request, idOrSubject: string, caller: string) => Promise<Response>;

const MiB = 1024 * 1024;

/**
 * Lets an agent in any language list tools, dispatch calls and speak MCP over HTTP, with a token that can `dispatch`.
 * With a token that can `invite`, an application invites, dismisses and lists devices.
 * @example
 * const handler = httpHandler(server);
 * app.all("/v1/*", (context) => handler.fetch(context.req.raw));
 */
export function httpHandler(server: ToolServer, options: HttpHandlerOptions = {}): HttpHandler {
  if (!server?.parts) throw new TypeError("httpHandler takes a createToolServer() server.");
  checkKeys("httpHandler", options, ["basePath", "maxBodyBytes", "mcp"]);
  const { basePath = "", maxBodyBytes = 48 * MiB } = options;
  checkRange("maxBodyBytes", maxBodyBytes, 1, 256 * MiB);
  if (typeof basePath !== "string" || !/^(\/[\w.~-]+)*\/?$/.test(basePath)) {
    throw new TypeError(`basePath must be a plain path such as "/tools", not ${JSON.stringify(basePath)}.`);
  }
  if (server.parts.transport.authenticator.open) {
    throw new TypeError("httpHandler needs a server with secret or authenticate, since only a token may dispatch.");
  }
  const { limits, log } = server.parts.hook;
  const mcpOptions = readMcpOptions("mcp", options.mcp ?? {});
  const mcp = mcpHandler(server, mcpOptions);
  const refuseOrigin = originCheck(server, mcpOptions.allowedOrigins);
  const root = `${basePath.replace(/\/$/, "")}/v1`;
  const app = new Hono<{ Bindings: { remoteAddress: string | undefined } }>();

  /** A route's path has a conversation's `:id` or else a `:subject`, which `answer` is given. */
  const route = (method: string, path: string, permission: Needs["permission"], answer: Answer): void => {
    app.all(root + path, async ({ req, env }) => {
      if (method !== "*" && req.method !== method) {
        return refusal("method_not_allowed", `Use ${method} for this route.`, { allow: method });
      }
      const conversationId = req.param("id");
      const caller = await admit(server, req.raw, env.remoteAddress, { permission, conversationId });
      return answer(req.raw, conversationId ?? req.param("subject") ?? "", caller);
    });
  };
  route("GET", "/conversations/:id/tools", "dispatch", async (_request, id) =>
    jsonResponse(toJsonText(await server.conversation(id).tools())),
  );
  route("GET", "/conversations/:id/listeners", "dispatch", async (_request, id) =>
    jsonResponse(toJsonText(await server.conversation(id).listeners())),
  );
  route("POST", "/conversations/:id/calls", "dispatch", async (request, id) =>
    answerCalls(server.conversation(id), request, await readJson(request, maxBodyBytes, limits)),
  );
  // A foreign page gets its 403 whatever its token, so that it cannot try tokens.
  app.use(`${root}/conversations/:id/mcp`, async ({ req }, next) => refuseOrigin(req.raw) ?? next());
  route("*", "/conversations/:id/mcp", "dispatch", (request, id) => mcp.fetch(request, id));
  for (const action of ["invite", "dismiss"] as const) {
    route("POST", `/conversations/:id/${action}`, "invite", async (request, id) =>
      answerInvitation(server.conversation(id), action, await readJson(request, MAX_INVITATION_BYTES, limits)),
    );
  }
  route("POST", "/conversations/:id/stop", "answer", async (request, id, caller) =>
    answerStop(server.conversation(id), caller, await readJson(request, MAX_INVITATION_BYTES, limits)),
  );
  route("GET", "/subjects/:subject/devices", "invite", (_request, subject) => answerDevices(server, subject));

  const known = `${root}/conversations/ID/tools, /listeners, /calls, /mcp, /stop, /invite and /dismiss, and ${root}/subjects/SUBJECT/devices`;
  app.notFound(() => refusal("not_found", `No such route. There are ${known}.`));
  app.onError((error) => {
    if (error instanceof ToolferryError) return refusal(error.code, error.message);
    log.error(errorFields(error), "an HTTP request failed");
    return refusal("unavailable", "The server could not answer. Its store may be down, and its log has the cause.");
  });
  return {
    fetch: async (request, connection) => app.fetch(request, { remoteAddress: connection?.remoteAddress }),
    close: () => mcp.close(),
  };
}
