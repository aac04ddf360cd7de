import { isId } from "../../../base/options.js";
import { isRecord } from "../../../protocol/value.js";
import type { Conversation } from "../../conversation.js";
import { invalidRequest, jsonResponse } from "./refusal.js";

/**
 * Stops the calls that `body` names, in the name of the token's subject.
 * @throws ToolferryError
 */
export async function answerStop(conversation: Conversation, subject: string, body: unknown): Promise<Response> {
  const { callId = null, ...rest } = isRecord(body) ? body : { callId: "" };
  // A misspelt key would stop every call.
  if (Object.keys(rest).length > 0 || (callId !== null && !isId(callId))) {
    throw invalidRequest('The body must be { "callId": "…" } to stop one call, or {} to stop all.');
  }
  const stopped = await conversation.stop({ callId: callId ?? undefined, by: { subject } });
  return jsonResponse(JSON.stringify({ stopped }));
}
