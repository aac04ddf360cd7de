import { Tokens } from "../../server/transport/tokens.js";
import type { TokenCommandOptions } from "./command.js";
import { ROLES } from "./roles.js";
import { MAKE_A_SECRET, readSecret } from "./secret.js";

export async function runToken({ conversation, role, subject = role, ttl }: TokenCommandOptions): Promise<void> {
  const secret = readSecret();
  if (!secret) {
    throw new Error(
      "TOOLFERRY_SECRET is not set. It must be the server's secret. If the server generated its own, use the tokens " +
        `that it printed, or run "${MAKE_A_SECRET}" and start it again.`,
    );
  }
  const byDefault = role === "inviter" ? "*" : [];
  const conversations = conversation === undefined ? byDefault : [conversation];
  console.log(await new Tokens(secret).issue({ subject, conversations, can: ROLES[role], ttlMs: ttl }));
}
