import { ToolferryError } from "../../../protocol/errors.js";

const STATUS_BY_CODE: Record<string, number> = {
  invalid_request: 400,
  unauthorized: 401,
  token_expired: 401,
  revoked: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  limit_reached: 409,
  too_large: 413,
  closed: 503,
  unavailable: 503,
};

/** The answer to a request that dispatched nothing. */
export function refusal(code: string, message: string, headers: Record<string, string> = {}): Response {
  const status = STATUS_BY_CODE[code] ?? 500;
  const challenge = status === 401 ? { "www-authenticate": "Bearer" } : undefined;
  return jsonResponse(JSON.stringify({ error: { code, message } }), status, { ...challenge, ...headers });
}

export function jsonResponse(json: string | string[], status = 200, headers: Record<string, string> = {}): Response {
  return new Response(typeof json === "string" ? `${json}\n` : new Blob([...json, "\n"]), {
    status,
    headers: { "content-type": "application/json", "cache-control": "no-store", ...headers },
  });
}

export const invalidRequest = (message: string): ToolferryError => new ToolferryError("invalid_request", message);
