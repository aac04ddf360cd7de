// The two ways in which a host is present on a server. Each rejects with the cause when that presence ends.

import { once } from "node:events";
import type { Client } from "../../client/client.js";
import type { McpHost } from "../../client/mcp-host/index.js";
import type { Environment } from "../../client/os/describe-environment.js";
import type { Activity } from "./activity.js";
import type { Lending } from "./lending.js";
import { stopWhenTyped } from "./typed-stop.js";

interface Host {
  client: Client;
  mcp: McpHost | undefined;
  lending: Lending;
  activity: Activity;
}

export async function listenTo(host: Host, conversation: string, name: string | undefined): Promise<never> {
  const { client, mcp, lending, activity } = host;
  const wanted = { ...(await lending.listenOptions()), name };
  const listener = await (mcp ? mcp.listen(client, conversation, wanted) : client.listen(conversation, wanted));
  activity.show("good", `Connected to conversation ${conversation}${name ? ` as ${name}` : ""}. Ctrl-C stops.`);
  lending.show(listener.refused);
  stopWhenTyped(() => [listener], activity, listener.signal);
  if (!listener.signal.aborted) await once(listener.signal, "abort");
  throw listener.signal.reason;
}

export async function standBy(
  host: Host,
  subject: string | undefined,
  name: string,
  info: Environment,
): Promise<never> {
  const { client, mcp, lending, activity } = host;
  const wanted = { name, info, join: () => lending.listenOptions() };
  const device = await (mcp ? mcp.standBy(client, wanted) : client.standBy(wanted));
  activity.show("good", `Standing by${subject ? ` for ${subject}` : ""} as ${name}. Ctrl-C stops.`);
  activity.show("note", `Machine: ${info.machine}`);
  lending.show();
  stopWhenTyped(() => device.listeners.filter(({ isPresent }) => isPresent), activity, device.signal);
  device.on("listener", (listener) => {
    const { conversationId } = listener;
    activity.show("good", `Joined conversation ${conversationId}.`);
    lending.showRefused(listener.refused);
    listener.on("close", ({ error }) => {
      if (error && client.state !== "closed")
        activity.show("note", `Left conversation ${conversationId}. ${error.message}`);
    });
  });
  if (!device.signal.aborted) await once(device.signal, "abort");
  throw device.signal.reason;
}
