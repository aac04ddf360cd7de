import type { ToolServer } from "../../tool-server.js";
import { Exposure, isLoopback } from "../../transport/exposure.js";
import { refusal } from "./revisions.js";

/** Makes the check that gives the 403 which MCP requires for a request from a foreign web page. */
export function originCheck(
  server: ToolServer,
  allowedOrigins: readonly string[] | undefined,
): (request: Request) => Response | undefined {
  const exposure = allowedOrigins ? new Exposure({ allowedOrigins }, false) : server.parts.exposure;
  return ({ headers, url }) => {
    const origin = headers.get("origin");
    if (origin === null || exposure.lists(origin)) return undefined;
    // The request's own origin counts only on loopback, since a foreign page can point its DNS name at this server.
    const own = new URL(url);
    if (origin === own.origin && isLoopback(own.hostname.replace(/^\[|\]$/g, ""))) return undefined;
    return refusal(403, "This origin is not in allowedOrigins.");
  };
}
