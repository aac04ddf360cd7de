import type { Person } from "../../protocol/approval.js";
import type { CallError } from "../../protocol/outcome.js";
import type { Call } from "./call.js";

const refusers = new WeakMap<Call, Person>();

/** Notes who refused an approval that the server asked for. */
export const noteRefuser = (call: Call, person: Person): void => void refusers.set(call, person);

/** The person whose refusal or `stop` gave the call this error, if one did. */
export function personWhoEnded(call: Call, { code, category }: CallError): Person | undefined {
  if (code === "cancelled") return call.interruption?.by;
  if (code !== "denied" || category !== "refused") return undefined;
  return refusers.get(call) ?? { subject: call.executor?.peer.subject, name: call.executor?.name };
}
