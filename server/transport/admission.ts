import type { ClientFrame } from "../../protocol/frames.js";
import type { Admission, Listener } from "../hook/listener.js";
import { type Access, mayJoin } from "./access.js";
import type { DeviceDesk } from "./device-desk.js";
import type { Session } from "./session.js";

interface AdmissionParts {
  devices: DeviceDesk;
}

/** Whether a `Listen` may be worth following its conversation for. `byToken` is what `mayJoin` said. */
export async function mayBeAdmitted(
  { devices }: AdmissionParts,
  { subject }: Session,
  { conversationId, name }: ClientFrame<"Listen">,
  byToken: boolean,
): Promise<boolean> {
  return byToken || devices.admits(conversationId, subject, name) || devices.mayAdmit(conversationId, subject, name);
}

/** What lets a new listener into its conversation, if anything does. One that answers an `Invite` needs the invitation. */
export function admissionOf(
  { devices }: AdmissionParts,
  { subject }: Session,
  { conversationId, name, invited }: ClientFrame<"Listen">,
  byToken: boolean,
): Admission | undefined {
  if (byToken && !invited) return "token";
  if (!devices.admits(conversationId, subject, name)) return undefined;
  return invited ? "standby" : "invitation";
}

/** Tests a session's listeners against a new token, and gives a function that says which of them may stay. */
export async function whoMayStay(
  { devices }: AdmissionParts,
  session: Session | undefined,
  access: Access,
): Promise<(listener: Listener) => boolean> {
  const covered = new Map<string, boolean | Promise<boolean>>();
  const untested = (): Listener[] =>
    [...(session?.listeners.values() ?? [])].filter(
      (each) => each.admission === "token" && !covered.has(each.conversationId),
    );
  // Listeners may join under the old token while a test is under way.
  for (let due = untested(); due.length > 0; due = untested()) {
    for (const { conversationId } of due) covered.set(conversationId, mayJoin(access, conversationId));
    for (const { conversationId } of due) covered.set(conversationId, (await covered.get(conversationId)) === true);
  }
  return ({ admission, conversationId, name }) =>
    admission === "token" ? covered.get(conversationId) === true : devices.admits(conversationId, access.subject, name);
}
