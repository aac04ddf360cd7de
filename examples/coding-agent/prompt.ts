// The system prompt, which tells the model where its tools run.
import type { Conversation } from "toolferry/server";
import * as z from "zod";

const ROLE = `You are a coding agent. Your tools run in the user's project, on their machine.
Read a file before you edit it, run the tests after a change, and keep your answers short.`;

/** The part of `describeEnvironment`'s result that a model needs. A listener's `info` is the client's own word. */
const environment = z.object({
  system: z.string(),
  arch: z.string(),
  shell: z.string().optional(),
  root: z.string(),
  branch: z.string().optional(),
});

export async function systemPrompt(conversation: Conversation): Promise<string> {
  const [place] = (await conversation.listeners()).flatMap(({ info }) => environment.safeParse(info).data ?? []);
  // As JSON, the name of a folder or a branch cannot pass for a line of the prompt.
  return place ? `${ROLE}\nWhen the user connected, their environment was: ${JSON.stringify(place)}` : ROLE;
}
