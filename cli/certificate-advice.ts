/** OpenSSL's codes for a certificate that no trusted authority has signed. */
const UNKNOWN_AUTHORITY = /SELF_SIGNED_CERT|^UNABLE_TO_(GET_ISSUER_CERT|VERIFY_LEAF_SIGNATURE)/;

/** What to do about a connection that failed on a private authority's certificate. Otherwise `undefined`. */
export function certificateAdvice(error: unknown): string | undefined {
  if (!UNKNOWN_AUTHORITY.test(String((error as NodeJS.ErrnoException | undefined)?.code))) return undefined;
  return " To trust a private authority, set NODE_EXTRA_CA_CERTS to the path of its PEM file.";
}
