import { isId } from "../../../base/options.js";
import { ToolferryError } from "../../../protocol/errors.js";
import { MAX_ID_LENGTH } from "../../../protocol/limits.js";
import type { ToolServer } from "../../tool-server.js";
import { invalidRequest } from "./refusal.js";

/**
 * Refuses a request unless its bearer token may dispatch in this conversation.
 * @throws ToolferryError
 */
export async function admitAgent(
  server: ToolServer,
  request: Request,
  conversationId: string,
  remoteAddress: string | undefined,
): Promise<void> {
  // A bearer token is required even if `authenticate` accepts cookies, since any page can make a browser post its
  // cookies.
  const token = /^Bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  if (!token) throw new ToolferryError("unauthorized", 'Send an agent\'s token as "Authorization: Bearer TOKEN".');
  const credentials = { token, headers: Object.fromEntries(request.headers), remoteAddress };
  const access = await server.authenticate(credentials, isId(conversationId) ? { conversationId } : {});
  if (!access.can.includes("dispatch")) {
    throw new ToolferryError("forbidden", 'The token lacks the "dispatch" permission. Use an agent\'s token.');
  }
  if (!isId(conversationId)) throw invalidRequest(`A conversation id has 1 to ${MAX_ID_LENGTH} characters.`);
}
