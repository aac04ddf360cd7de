import { readLogger } from "../base/log.js";
import { readGroup } from "../base/options.js";
import { CallEvents } from "./call-events.js";
import { Cluster } from "./cluster/cluster.js";
import { Conversation, type ConversationParts, dropHeld } from "./conversation.js";
import { ConversationGrants } from "./conversation-grants.js";
import { Devices } from "./devices/devices.js";
import { alone } from "./devices/sharing.js";
import { EventBus } from "./events.js";
import { Extensions } from "./extensions.js";
import { Hook, type HookOwner } from "./hook/hook.js";
import type { ToolServerOptions } from "./options.js";
import { Audit } from "./pipeline/audit.js";
import { readGuards } from "./pipeline/guards/options.js";
import { Pipeline } from "./pipeline/pipeline.js";
import { memoryRecorder } from "./pipeline/recorder.js";
import { Settings } from "./pipeline/settings.js";
import { DEFAULT_RESULT_CHARS } from "./pipeline/shape/shape.js";
import { SPOOL_DEFAULTS, SPOOL_OPTIONS, Spool } from "./pipeline/shape/spool.js";
import { StoredResults } from "./pipeline/shape/stored-results.js";
import { Timeouts } from "./pipeline/timeouts.js";
import { memoryStore } from "./store/memory.js";
import type { TurnMemory } from "./store/turn-memory.js";
import { Supervision } from "./supervision.js";
import { Authenticator } from "./transport/authenticator.js";
import { Endpoint } from "./transport/endpoint.js";
import { Exposure } from "./transport/exposure.js";
import { type MessageSink, Receiver } from "./transport/receive.js";
import { Sessions } from "./transport/sessions.js";
import { Transport } from "./transport/transport.js";
import { WatchHistory } from "./watch-history.js";

/** A server's parts. */
export interface ServerParts extends ConversationParts {
  extensions: Extensions;
  transport: Transport;
  endpoint: Endpoint;
  exposure: Exposure;
  close(): Promise<void>;
}

/** Builds a server's parts from the bottom layer up, giving each what it needs of those before it. */
export function assemble(options: ToolServerOptions): ServerParts {
  const { resumeWindowMs = 0, heartbeatMs = 15_000, maxResultChars = DEFAULT_RESULT_CHARS } = options;
  const log = readLogger(options.logger);
  const closed = new AbortController();
  const events = new EventBus(log);
  const callEvents = new CallEvents(events, options.telemetry);
  const store = options.store ?? memoryStore();
  const history = options.watchHistory ? new WatchHistory(store, options.watchHistory, log) : undefined;
  const hook = new Hook(options, {
    socketsHoldProcess: true,
    emit: events.emit.bind(events) as HookOwner["emit"],
    callChanged(call, outcome) {
      callEvents.changed(call, outcome);
      // A call that was refused an entry never finished, and watchers were not shown it.
      if (outcome && call.clock.phase === "finished") history?.add(call, outcome);
    },
  });
  const { limits, registry, replies, watchers } = hook;

  const authenticator = new Authenticator(options.secret, options.authenticate, log, limits);
  const exposure = new Exposure(options, authenticator.open);
  const sessions = new Sessions(hook, resumeWindowMs);
  const timeouts = new Timeouts(options, options.waitForClientMs);
  const settings = new Settings(options.aliases);
  settings.server.setPolicy(options.policy);
  const cluster = store.durable
    ? new Cluster({ hook, store, sessions, authenticator, settings, timeouts, heartbeatMs, events })
    : undefined;

  const sharing = cluster?.deviceSharing ?? alone();
  const devices = new Devices({ hook, store, sessions, sharing, idleMs: options.deviceIdleMs ?? 300_000 });
  const grants = new ConversationGrants(hook, store);
  const supervision = new Supervision({
    conversations: hook.conversations,
    pending: hook.pending,
    grants,
    cluster,
    history,
  });
  const messages = messageSink(events, cluster);
  const receiver = new Receiver({
    limits,
    catalog: hook.catalog,
    registry,
    replies,
    watchers,
    authenticator,
    messages,
    devices,
    supervisor: supervision,
    others: cluster,
  });
  const transport = new Transport({
    hook,
    sessions,
    receiver,
    authenticator,
    heartbeatMs,
    devices,
    others: cluster,
    quotas: options.quotas,
  });
  const endpoint = new Endpoint(transport, exposure);

  const spooling = readGroup("spool", options.spool, SPOOL_DEFAULTS, SPOOL_OPTIONS);
  const storedResults = store.durable ? new StoredResults(store) : undefined;
  const spool = spooling && new Spool(spooling, storedResults, log);
  const pipeline = new Pipeline({
    hook,
    settings,
    timeouts,
    store,
    guards: readGuards(options.guards),
    shaping: { maxResultChars, compress: options.compress, spool, log },
    recorder: cluster?.journaling ?? memoryRecorder(store.turns as TurnMemory, hook.forwarder),
    audit: new Audit(events),
    approve: options.approve,
    invitees: devices.summons,
    clientNeeded: (event) => events.emit("clientNeeded", event),
    includeContent: callEvents.includeContent,
    closed: closed.signal,
    conversationWithin: (call) => new Conversation(call.conversation.id, parts, { agent: call.agent, parent: call }),
  });

  const extensions = new Extensions(hook.catalog, settings, log);
  if (spool) extensions.addTool(spool.tool(maxResultChars));
  for (const tool of options.tools ?? []) extensions.addTool(tool);
  for (const hooks of [options.hooks ?? []].flat()) extensions.addHooks(hooks);

  const closeCalls = async (): Promise<void> => {
    closed.abort();
    devices.close();
    await hook.close();
    await Promise.all([extensions.close(), history?.written()]);
    await cluster?.close();
    await store.close();
    for (const part of [settings, events, callEvents, pipeline.loops, spool]) part?.clear();
  };
  const parts: ServerParts = {
    hook,
    store,
    settings,
    pipeline,
    spool,
    storedResults,
    cluster,
    devices,
    supervision,
    history,
    events,
    callEvents,
    extensions,
    transport,
    endpoint,
    exposure,
    closed: closed.signal,
    async close() {
      transport.refuseNew();
      const portsClosed = endpoint.close();
      const preparing = cluster?.prepareToClose();
      if (preparing) await preparing;
      cluster?.beginClosing();
      transport.close();
      await Promise.all([closeCalls(), portsClosed]);
    },
  };
  cluster?.onDrop((conversationId, what) => dropHeld(parts, conversationId, what));
  cluster?.start();
  return parts;
}

/** A client's messages are events here, and on the other servers that follow its conversation. */
function messageSink(events: EventBus, cluster: Cluster | undefined): MessageSink {
  return {
    message(from, data) {
      const { conversationId, info: listener } = from;
      const passedOn = cluster?.tellFollowers(from, "message", { listener, data });
      events.emit("message", { conversationId, listener, data });
      return passedOn;
    },
    messageGap(from, missed) {
      const { conversationId, info: listener } = from;
      void cluster?.tellFollowers(from, "messageGap", { listener, missed });
      events.emit("messageGap", { conversationId, listener, missed });
    },
  };
}
