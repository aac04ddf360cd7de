import { type Forwarder, questionOf } from "../hook/forwarder.js";
import type { Run } from "../hook/pending.js";
import type { ClientApprovals, ClientRequest } from "../hook/request.js";
import type { Watchers } from "../hook/watchers.js";
import { traceparentOf } from "./open-telemetry.js";
import type { Recorder } from "./recorder.js";
import type { Timeouts } from "./timeouts.js";

interface ForwardParts {
  forwarder: Forwarder;
  watchers: Watchers;
  recorder: Recorder;
  timeouts: Timeouts;
  approvals?: ClientApprovals;
}

/** The end of the chain: sends the call to a client, and waits for the reply. */
export function forwardToClient({ forwarder, watchers, recorder, timeouts, approvals }: ForwardParts): Run {
  return (call) => {
    const question = call.spec.interactive ? questionOf(call) : undefined;
    // A call that an earlier server forwarded is with its client already.
    const listener = recorder.progressOf?.(call) === "forwarded" ? undefined : forwarder.assign(call, question);
    if (listener && "ok" in listener) return listener;
    watchers.show(call, question ? "waiting" : "running");
    const request: ClientRequest = {
      owner: call,
      name: call.spec.name,
      args: call.args,
      timeoutMs: timeouts.of(call),
      traceparent: traceparentOf(call),
      question,
      approvals,
      answeredBy: undefined,
    };
    return recorder.park(call, request, listener);
  };
}
