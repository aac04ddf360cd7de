export const MAKE_A_SECRET = "export TOOLFERRY_SECRET=$(openssl rand -hex 32)";

/** The least key size that RFC 7518 allows for HS256. A shorter key could be guessed from any token. */
const MIN_BYTES = 32;

/** The secret in the environment, if any. It is trimmed, since it may come from a file that ends in a newline. */
export function readSecret(): string | undefined {
  const secret = process.env.TOOLFERRY_SECRET?.trim() || undefined;
  if (secret && Buffer.byteLength(secret) < MIN_BYTES) {
    console.error(`warning: TOOLFERRY_SECRET is under ${MIN_BYTES} bytes, so it could be guessed from a token.`);
  }
  return secret;
}
