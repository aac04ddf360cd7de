import { startServer } from "../support/pair.js";

export const SECRET = "a secret for tests only, 32 bytes or more";

/** A server with a secret. `issue` and `admit` take what should differ from Ann's token for `c1`. */
export async function startSigned(options: object = {}) {
  const started = await startServer({ secret: SECRET, ...options });
  const issue = (claims: object = {}) =>
    started.server.issueToken({ subject: "ann", conversations: ["c1"], ...claims });
  const admit = async (claims?: object) => started.join({ token: await issue(claims) });
  return { ...started, issue, admit };
}
