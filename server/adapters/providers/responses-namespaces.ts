import { isRecord } from "../../../protocol/value.js";
import type { Conversation } from "../../conversation.js";
import type { ResponsesItem } from "./responses-calls.js";

/**
 * Whether a call's `namespace`, if it has one, holds the conversation's tools. A function in another namespace may share
 * a tool's name, and must not run that tool.
 * @param declared The request's tools, which a response repeats.
 * @param own The namespace that the application named as the conversation's.
 */
export async function isOwnNamespace(
  conversation: Conversation,
  { namespace, name }: ResponsesItem,
  declared: unknown,
  own: string | undefined,
): Promise<boolean> {
  if (!namespace || namespace === own) return true;
  const group = recordsIn(declared).find((tool) => tool.type === "namespace" && tool.name === namespace);
  // A function that a tool search has loaded, and that is in no namespace, gets its own name as one.
  if (!group) return namespace === name;
  const member = recordsIn(group.tools).find((tool) => tool.name === name);
  if (own !== undefined || !member) return false;
  // Answering must not reject while the store is down. The call then fails either way.
  const tools = await conversation.tools().catch(() => []);
  return tools.some((tool) => tool.name === name && tool.description.toWellFormed() === member.description);
}

const recordsIn = (list: unknown): Record<string, unknown>[] => (Array.isArray(list) ? list.filter(isRecord) : []);
