import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { proxyAgent } from "../../client/proxy/agent.js";
import { describeThrown } from "../../protocol/errors.js";
import type { Outcome } from "../../protocol/outcome.js";
import { certificateAdvice } from "../certificate-advice.js";

/** The request went out and no outcome came back, so the tool may have run. */
export class OutcomeLost extends Error {}

/** The server sends a keep-alive every 15 s, so a silence this long means that the connection is dead. */
const SILENCE_MS = 60_000;
const MAX_REFUSAL_CHARS = 4096;

interface Post {
  token: string;
  body: object;
  signal: AbortSignal;
  onProgress(update: unknown): void;
}

/**
 * Posts one call and waits for its outcome, in which bytes stay in their `$bytes` form. This uses `node:http`, because
 * `fetch` cannot tell whether a request that failed was sent.
 */
export async function postCall(url: URL, { token, body, signal, onProgress }: Post): Promise<Outcome> {
  const secure = url.protocol === "https:";
  const headers = { authorization: `Bearer ${token}`, accept: "text/event-stream", "content-type": "application/json" };
  const agent = proxyAgent(url, { signal }) ?? false;
  const request = (secure ? httpsRequest : httpRequest)(url, { method: "POST", headers, signal, agent });
  let connected = false;
  request.on("socket", (socket) => {
    socket.setTimeout(SILENCE_MS, () => request.destroy(new Error(`Nothing came for ${SILENCE_MS / 1000} s`)));
    // A proxy's tunnel is open already, so without TLS the request goes out at once.
    if (agent && !secure) connected = true;
    else socket.once(secure ? "secureConnect" : "connect", () => (connected = true));
  });
  const lost = (cause: string): Error => new OutcomeLost(`No outcome came (${cause}). The tool may have run.`);
  // An error after the response has begun also ends the response stream, and is reported from there.
  request.on("error", () => {}).end(JSON.stringify(body));
  const [response] = (await once(request, "response").catch((error) => {
    const cause = error.message || error.code;
    const advice = certificateAdvice(error) ?? (agent ? "" : " Is the server running there?");
    throw connected ? lost(cause) : new Error(`Cannot reach ${url.origin}: ${cause}.${advice}`);
  })) as [IncomingMessage];

  try {
    if (!response.headers["content-type"]?.startsWith("text/event-stream")) throw await refusalIn(response, lost);
    return await outcomeIn(response, onProgress).catch((error) => Promise.reject(lost(describeThrown(error))));
  } finally {
    request.destroy();
  }
}

async function outcomeIn(response: IncomingMessage, onProgress: Post["onProgress"]): Promise<Outcome> {
  const events: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  for await (const chunk of response.setEncoding("utf8")) {
    parser.feed(chunk);
    for (const { event, data } of events.splice(0)) {
      const { index: _, ...fields } = JSON.parse(data);
      if (event === "outcome") return fields;
      if (event === "progress") onProgress(fields.update);
    }
  }
  throw new Error("the stream ended");
}

async function refusalIn(response: IncomingMessage, lost: (cause: string) => Error): Promise<Error> {
  const { statusCode = 0 } = response;
  try {
    let text = "";
    for await (const chunk of response.setEncoding("utf8")) {
      text += chunk;
      if (text.length > MAX_REFUSAL_CHARS) break;
    }
    const { code, message } = JSON.parse(text).error;
    const advice = statusCode === 401 ? ' Put a token from "toolferry token --role agent" in TOOLFERRY_TOKEN.' : "";
    if (typeof code === "string") return new Error(`${message.replace(/\.$/, "")} (${code}).${advice}`);
  } catch {
    // The body is not a toolferry server's error.
  }
  // A proxy that gives up may have passed the call on.
  if (statusCode >= 500) return lost(`HTTP status ${statusCode}`);
  return new Error(`The answer, with HTTP status ${statusCode}, is not a toolferry server's. Check the URL.`);
}
