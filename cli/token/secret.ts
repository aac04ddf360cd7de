export const MAKE_A_SECRET = "export TOOLFERRY_SECRET=$(openssl rand -hex 32)";

/** What RFC 7518 asks of a key for HS256. A shorter one could be guessed from any token. */
const MIN_BYTES = 32;

/** The secret in the environment, if there is one. A file that it was read from may have ended in a newline. */
export function readSecret(): string | undefined {
  const secret = process.env.TOOLFERRY_SECRET?.trim() || undefined;
  if (secret && Buffer.byteLength(secret) < MIN_BYTES) {
    console.error(`warning: TOOLFERRY_SECRET is under ${MIN_BYTES} bytes, so it could be guessed from a token.`);
  }
  return secret;
}
