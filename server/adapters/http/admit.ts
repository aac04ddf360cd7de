import { isId } from "../../../base/options.js";
import { ToolferryError } from "../../../protocol/errors.js";
import { MAX_ID_LENGTH } from "../../../protocol/limits.js";
import type { ToolServer } from "../../tool-server.js";
import { invalidRequest } from "./refusal.js";

/** Whose token has each permission that a route can need. */
const HOLDERS = { dispatch: "an agent's", invite: "an inviter's", answer: "a client's" };

/** What a route needs of a request's token. */
export interface Needs {
  permission: keyof typeof HOLDERS;
  /** The conversation that the token must cover, if the route is about one. */
  conversationId?: string;
}

/**
 * Refuses a request unless its bearer token has what the route needs, and resolves with the token's subject.
 * @throws ToolferryError
 */
export async function admit(
  server: ToolServer,
  request: Request,
  remoteAddress: string | undefined,
  { permission, conversationId }: Needs,
): Promise<string> {
  const holder = HOLDERS[permission];
  // A bearer token is required even if `authenticate` accepts cookies, since any page can make a browser post its
  // cookies.
  const token = /^Bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  if (!token) throw new ToolferryError("unauthorized", `Send ${holder} token as "Authorization: Bearer TOKEN".`);
  const credentials = { token, headers: Object.fromEntries(request.headers), remoteAddress };
  const access = await server.authenticate(credentials, isId(conversationId) ? { conversationId } : {});
  if (!access.can.includes(permission)) {
    throw new ToolferryError("forbidden", `The token lacks the "${permission}" permission. Use ${holder} token.`);
  }
  if (conversationId !== undefined && !isId(conversationId)) {
    throw invalidRequest(`A conversation id has 1 to ${MAX_ID_LENGTH} characters.`);
  }
  return access.subject;
}
