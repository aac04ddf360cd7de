import { toJsonText } from "../../../base/codec/json-text.js";
import { isId } from "../../../base/options.js";
import { describeThrown } from "../../../protocol/errors.js";
import { MAX_ID_LENGTH } from "../../../protocol/limits.js";
import { isRecord } from "../../../protocol/value.js";
import type { Conversation } from "../../conversation.js";
import { checkInvitee, type InviteOptions } from "../../devices/invitations.js";
import type { ToolServer } from "../../tool-server.js";
import { invalidRequest, jsonResponse } from "./refusal.js";

/** Holds the largest `context` and two ids, even with every character escaped. */
export const MAX_INVITATION_BYTES = 64 * 1024;

/**
 * Invites or dismisses the subject or device that `body` names.
 * @throws ToolferryError
 */
export async function answerInvitation(
  conversation: Conversation,
  action: "invite" | "dismiss",
  body: unknown,
): Promise<Response> {
  await conversation[action](readInvitee(action, body));
  return jsonResponse('{"ok":true}');
}

/** @throws ToolferryError */
export async function answerDevices(server: ToolServer, subject: string): Promise<Response> {
  if (!isId(subject)) throw invalidRequest(`A subject has 1 to ${MAX_ID_LENGTH} characters.`);
  return jsonResponse(toJsonText(await server.devices(subject)));
}

/** `null` means "absent", which is how many languages write that. */
function readInvitee(action: "invite" | "dismiss", body: unknown): InviteOptions {
  if (!isRecord(body)) throw invalidRequest("The body must be an object: { subject, device }.");
  const given = Object.entries(body).map(([key, value]) => [key, value ?? undefined]);
  const invitee = Object.fromEntries(given) as InviteOptions;
  try {
    checkInvitee(action, invitee, action === "invite" ? ["context"] : []);
    return invitee;
  } catch (error) {
    throw invalidRequest(describeThrown(error).slice(0, 500));
  }
}
