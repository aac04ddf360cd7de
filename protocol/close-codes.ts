/** Why a socket was closed. docs/reference/protocol.md says after which codes a client should reconnect. */
export const closeCodes = {
  normal: 1000,
  message_too_large: 1009,
  internal_error: 1011,
  restarting: 1012,
  bad_message: 4400,
  unauthorized: 4401,
  revoked: 4403,
  silent: 4408,
  replaced: 4409,
  token_expired: 4419,
  limit_reached: 4429,
} as const;

/** The name of a close code. */
export type CloseCause = keyof typeof closeCodes;

export function closeCause(code: number): CloseCause | undefined {
  return (Object.keys(closeCodes) as CloseCause[]).find((cause) => closeCodes[cause] === code);
}

/** Fits a message into a close reason, which holds 123 bytes. Keeping to ASCII makes that 123 characters. */
export function closeReason(message: string): string {
  return message.replace(/[^\x20-\x7e]/g, "?").slice(0, 123);
}
