import type { Client } from "../../client/client.js";
import type { McpHost } from "../../client/mcp-host/index.js";
import type { DiskState } from "../../client/state.js";
import { Screen } from "../../client/terminal/screen.js";
import { stopOnSignals } from "../stop-signal.js";
import { Activity } from "./activity.js";
import { HostConnection } from "./connection.js";
import { defaultName } from "./identity.js";
import { Lending } from "./lending.js";
import type { HostOptions } from "./options.js";
import { listenTo, standBy } from "./presence.js";
import { checkSandbox, describeHost } from "./sandbox.js";
import { openState } from "./state.js";

/** Runs `toolferry host`. Resolves once it is asked to stop, and rejects with the cause when it cannot go on. */
export async function runHost(url: URL, options: HostOptions): Promise<void> {
  const { conversation, root } = options;
  const stop = stopOnSignals();
  const screen = new Screen(process.stdin, process.stdout, () => stop.abort());
  const activity = new Activity(screen);
  const connection = new HostConnection(url, options, activity, stop.signal);
  // Until the host is connected it has nothing to clean up, so a stop exits as soon as a token command has been ended.
  const exit = (): void => process.nextTick(() => process.exit());
  stop.signal.addEventListener("abort", exit);
  let state: DiskState | undefined;
  let client: Client | undefined;
  let mcp: McpHost | undefined;
  try {
    await checkSandbox(options);
    // The MCP SDK is slow to load, so it is imported only when needed.
    const startMcp =
      options.mcp === undefined ? undefined : await (await import("./mcp.js")).prepareMcp(options.mcp, root, activity);
    const [environment, subject] = await Promise.all([describeHost(options), connection.identify()]);
    state = openState(url, options, subject, environment.root);
    const lending = new Lending(options, screen, activity, state);
    client = await connection.connect(state);
    stop.signal.removeEventListener("abort", exit);
    mcp = startMcp?.(lending.logged);
    // The client closes first, so that the MCP servers are told of their cancelled calls.
    stop.signal.addEventListener("abort", () => void client?.close().then(() => mcp?.close()));

    const host = { client, mcp, lending, activity };
    const name = options.name ?? defaultName(environment);
    if (conversation === undefined) await standBy(host, subject, name, environment);
    // A state is found again by its listener's name, so with a state there must be one.
    else await listenTo(host, conversation, state ? name : options.name);
  } catch (error) {
    if (!stop.signal.aborted) throw connection.withAdvice(error);
  } finally {
    await client?.close();
    await mcp?.close();
    await activity.idle();
    state?.close();
    // Ends a token command that is still running.
    stop.signal.removeEventListener("abort", exit);
    stop.abort();
  }
  activity.show("note", "Stopped. Goodbye.");
}
