import type { Permission } from "../../server/hook/peer.js";

/**
 * What each role's token may do. An agent cannot answer, so it cannot approve its own calls. Nor can it invite, so it
 * reaches only the machines that someone else has brought into its conversation.
 */
export const ROLES = {
  client: ["host", "answer", "watch", "send"],
  agent: ["dispatch", "watch"],
  device: ["host", "answer", "watch", "send"],
  inviter: ["invite"],
} as const satisfies Record<string, readonly Permission[]>;
