import { execFile } from "node:child_process";
import { once } from "node:events";
import { serve } from "@hono/node-server";
import { httpHandler } from "toolferry/http";
import { onTestFinished } from "vitest";
import { needs } from "../support/needs.js";
import { startServer } from "../support/pair.js";
import { SECRET } from "../support/serve.js";

export const curlPath = needs("curl");

/** Real curl. The status is printed last, on a line of its own. */
export function curl(...args: string[]) {
  return new Promise<{ status: number; body: string }>((resolve, reject) => {
    execFile(curlPath, ["-sS", "--noproxy", "*", "-w", "\n%{http_code}", ...args], (error, stdout) =>
      error ? reject(error) : resolve({ status: Number(stdout.slice(-3)), body: stdout.slice(0, -4) }),
    );
  });
}

/** The handler on a port of an application's own, with one client that lends `tools` to `c1`. */
export async function startApi(tools: any[] = [], options: any = {}) {
  const started = await startServer({ secret: SECRET });
  const issue = (grant: object = {}) => started.server.issueToken({ subject: "a", conversations: ["c1"], ...grant });
  const client = await started.join({ token: await issue() });
  await client.listen("c1", { tools, name: "laptop" });
  const handler = httpHandler(started.server, options);
  const http: any = serve({ fetch: handler.fetch, port: 0, hostname: "127.0.0.1", overrideGlobalObjects: false });
  await once(http, "listening");
  onTestFinished(async () => {
    await handler.close();
    http.close().closeAllConnections();
  });
  const origin = `http://127.0.0.1:${http.address().port}`;
  const routes = `${origin}${options.basePath ?? ""}/v1/conversations/c1`;
  const agent = await issue({ can: ["dispatch"] });
  const auth = { authorization: `Bearer ${agent}` };
  const send = (body: any, { headers, ...init }: any = {}) =>
    fetch(`${routes}/calls`, { method: "POST", body, headers: { ...auth, ...headers }, ...init });
  const post = (body: unknown, init?: any) => send(JSON.stringify(body), init);
  return { ...started, handler, http, origin, routes, agent, auth, issue, send, post };
}

export const answerOf = async (pending: Response | Promise<Response>) => {
  const response = await pending;
  return { status: response.status, body: await response.json() };
};

export const refused = (status: number, code: string, message: unknown) => ({
  status,
  body: { error: { code, message } },
});

export const EVENTS = { headers: { accept: "text/event-stream" } };

export const eventsIn = (text: string) =>
  [...text.matchAll(/^event: (\w+)\ndata: ([^\n]*)\n\n/gm)].map(([, event, data]) => [event, JSON.parse(data)]);
