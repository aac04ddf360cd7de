// What a row of the timeline says about its call.

import { visibleLine } from "../../../base/visible-text.js";
import type { Person, WatchedCall } from "../../../client/index.js";
import { isRecord } from "../../../protocol/value.js";
import { proseLine } from "./shown-text.js";

/** Why an open call's state is not known: the page or the executor is cut off, or the page missed the call's end. */
export type Doubt = "offline" | "executor" | "missed";

export interface Status {
  look: "pending" | "waiting" | "running" | "done" | "failed" | "unknown";
  label: string;
  /** A sentence for the opened row. */
  verdict?: string;
}

const RAN = { no: "The tool did not run.", yes: "The tool ran.", maybe: "The tool may have run." };
const DOUBTS: Record<Doubt, [label: string, verdict: string]> = {
  offline: ["state unknown", "The console has lost the server. This call may be going on, or may have ended."],
  executor: ["state unknown", "The server has lost the device that runs this call, and waits for it to come back."],
  missed: ["outcome not seen", "The console was disconnected, and has not heard how this call ended."],
};
const NEEDS = {
  executor: "waiting for a device to connect",
  approval: "waiting for an approver to connect",
  answer: "waiting for someone to connect and answer",
};
const FAILURES: Record<string, string> = {
  timeout: "timed out",
  approval_timeout: "not approved in time",
  no_listener: "no device",
};

export const failureWords = (code: string): string => FAILURES[code] ?? code.replaceAll("_", " ");

/** `device` names the call's executor. */
export function statusOf(call: WatchedCall, doubt: Doubt | undefined, device: string | undefined): Status {
  const { outcome, state, need, askedOn } = call;
  if (outcome?.error) {
    const { code, ran } = outcome.error;
    if (code === "disconnected" && ran === "maybe")
      return { look: "unknown", label: "outcome unknown", verdict: RAN[ran] };
    const label = code === "cancelled" && call.endedBy ? "stopped" : failureWords(code);
    return { look: "failed", label, verdict: RAN[ran] };
  }
  if (outcome?.exitCode) return { look: "failed", label: `exit code ${outcome.exitCode}` };
  if (state === "finished") return { look: "done", label: "done" };
  if (doubt) return { look: "unknown", label: DOUBTS[doubt][0], verdict: DOUBTS[doubt][1] };
  if (state !== "waiting") return { look: state, label: state };
  if (need) return { look: state, label: NEEDS[need] ?? state };
  if (askedOn === "server") return { look: state, label: "waiting for the server’s approval" };
  if (askedOn !== "executor") return { look: state, label: "waiting for a person" };
  const verdict = "A host asks in its own terminal. Start it with --accept-remote-approvals to answer here.";
  return { look: state, label: `waiting at the prompt on ${device ?? "its device"}`, verdict };
}

const who = ({ subject, name }: Person): string =>
  subject && name ? `${subject} (${name})` : (subject ?? name ?? "the server");

export function factsOf({ approvedBy, endedBy, childId, outcome }: WatchedCall, device: string | undefined): string {
  const facts = [
    device && `on ${device}`,
    childId && `for sub-agent ${childId}`,
    approvedBy && `approved by ${who(approvedBy)}`,
    endedBy && `${outcome?.error?.code === "denied" ? "denied" : "stopped"} by ${who(endedBy)}`,
  ];
  return facts.map((fact) => (fact ? ` · ${visibleLine(fact, 120)}` : "")).join("");
}

/** The argument that says best what a call is about. */
export function gistOf(args: unknown): string {
  if (!isRecord(args)) return typeof args === "string" ? visibleLine(args, 300) : "";
  const [asked] = Array.isArray(args.questions) ? args.questions : [];
  if (isRecord(asked) && typeof asked.question === "string") return proseLine(asked.question, 300);
  const likely = [args.command, args.pattern, args.path, ...Object.values(args)];
  return visibleLine(likely.find((value) => typeof value === "string") ?? "", 300);
}
