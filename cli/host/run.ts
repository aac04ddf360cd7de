import { once } from "node:events";
import { type Client, connect } from "../../client/client.js";
import { osTools } from "../../client/os/os-tools.js";
import { proxyAgent } from "../../client/proxy/agent.js";
import { chooseProxy } from "../../client/proxy/choose.js";
import { promptsOn } from "../../client/terminal/prompts.js";
import { Screen } from "../../client/terminal/screen.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { Tool } from "../../protocol/tool.js";
import { certificateAdvice } from "../certificate-advice.js";
import { stopOnSignals } from "../stop-signal.js";
import { Activity } from "./activity.js";
import { type HostOptions, TRUST_MEANINGS } from "./command.js";
import { loggedTool } from "./logged-tool.js";

/** Runs `toolferry host`. Resolves once it is asked to stop, and rejects with the cause when it cannot go on. */
export async function runHost(url: URL, options: HostOptions): Promise<void> {
  const { conversation, root, extraRoot = [], allowEnv, trust, name, acceptRemoteApprovals } = options;
  const stop = stopOnSignals();
  const screen = new Screen(process.stdin, process.stdout, () => stop.abort());
  const activity = new Activity(screen);
  const prompts = screen.interactive ? promptsOn(screen) : undefined;
  const rules = { trust, approve: prompts?.approve, acceptRemoteApprovals };
  const logged = (tool: Tool): Tool => loggedTool(tool, rules, activity);
  const tools = osTools({ root, extraRoots: extraRoot, allowEnv }).map(logged);
  if (prompts) tools.push(prompts.askUser);
  // The MCP SDK is slow to load, so it is imported only when needed.
  const startMcp =
    options.mcp === undefined
      ? undefined
      : await (await import("./mcp.js")).prepareMcp(options.mcp, root, activity, logged);
  if (stop.signal.aborted) return;

  // The URL's credentials and query are not shown, since they may hold a password or a key.
  const server = `${url.protocol}//${url.host}${url.pathname.replace(/^\/$/, "")}`;
  const proxy = chooseProxy(url);
  activity.show("note", `Connecting to ${server}${proxy ? ` through the proxy ${proxy.label}` : ""}`);
  // `connect` cannot be cancelled, and there is nothing to clean up yet, so a stop exits at once.
  const exit = (): void => process.exit();
  stop.signal.addEventListener("abort", exit);
  const token = process.env.TOOLFERRY_TOKEN?.trim() || undefined;
  const socketOptions = { agent: proxyAgent(url, { signal: stop.signal }) };
  const client = await connect({ url: url.href, token, socketOptions }).catch((error) => {
    throw withAdvice(error, token);
  });
  stop.signal.removeEventListener("abort", exit);
  showConnection(client, activity);
  const mcp = startMcp?.();
  // The client closes first, so that the MCP servers are told of their cancelled calls.
  stop.signal.addEventListener("abort", () => void client.close().then(() => mcp?.close()));

  try {
    const wanted = { tools, name, ...rules };
    const listener = await (mcp ? mcp.listen(client, conversation, wanted) : client.listen(conversation, wanted));
    const refused = new Map(listener.refused.map((tool) => [tool.name, tool.reason]));
    const lent = tools.map((tool) => tool.name).filter((tool) => !refused.has(tool));
    activity.show("good", `Connected to conversation ${conversation}${name ? ` as ${name}` : ""}. Ctrl-C stops.`);
    activity.show("note", `Folders: ${[root, ...extraRoot].join(", ")}`);
    activity.show("note", `Tools: ${lent.join(", ") || "none"}`);
    activity.show(trust === "full" ? "warning" : "note", `Trust: ${trust} (${TRUST_MEANINGS[trust]})`);
    for (const [tool, reason] of refused) activity.show("warning", `The server did not take ${tool}: ${reason}`);
    if (acceptRemoteApprovals) activity.show("warning", "Approvals that the server reports are trusted.");
    if (!prompts) {
      const fate = acceptRemoteApprovals ? "must get it on another device" : "are denied";
      activity.show("warning", `No terminal: ask_user is not offered, and calls that need approval ${fate}.`);
    }
    if (!listener.signal.aborted) await once(listener.signal, "abort");
    throw listener.signal.reason;
  } catch (error) {
    if (!stop.signal.aborted) throw withAdvice(error, token);
  } finally {
    await client.close();
    await mcp?.close();
    await activity.idle();
  }
  activity.show("note", "Stopped. Goodbye.");
}

function showConnection(client: Client, activity: Activity): void {
  let lastCause: string | undefined;
  client.on("error", (error) => activity.show("warning", error.message));
  client.on("state", (event) => {
    if (event.state === "connected") {
      lastCause = undefined;
      activity.show("good", event.resumed ? "Reconnected. Open calls carry on." : "Reconnected.");
    } else if (event.state === "reconnecting" && event.error.message !== lastCause) {
      // Each cause is logged once, however long the server is away.
      lastCause = event.error.message;
      activity.show("warning", `Reconnecting. ${lastCause}`);
    }
  });
}

function withAdvice(error: unknown, token: string | undefined): unknown {
  if (!(error instanceof ToolferryError)) return error;
  const aboutToken = ["unauthorized", "token_expired", "revoked"].includes(error.code);
  const advice = token ? " Put a new token in TOOLFERRY_TOKEN." : " TOOLFERRY_TOKEN is not set.";
  return new Error(
    `${error.message.replace(/\.$/, "")} (${error.code}).${aboutToken ? advice : (certificateAdvice(error.cause) ?? "")}`,
  );
}
