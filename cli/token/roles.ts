import type { Permission } from "../../server/hook/peer.js";

/** What each role's token may do. An agent cannot answer, so it cannot approve its own calls. */
export const ROLES = {
  client: ["host", "answer", "watch", "send"],
  agent: ["dispatch", "watch"],
} as const satisfies Record<string, readonly Permission[]>;
