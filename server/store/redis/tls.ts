import { createSecureContext } from "node:tls";
import { checkOptions, checkString } from "../../../base/options.js";
import { checkPem } from "../../../base/pem.js";
import { describeThrown } from "../../../protocol/errors.js";

/** How to secure a connection to Redis. Certificates and keys are the contents of PEM files. */
export interface RedisTlsOptions {
  /** The authorities to trust, in place of Node's own. */
  ca?: string | Buffer | (string | Buffer)[] | undefined;
  /** The client's certificate, for a Redis that asks for one. */
  cert?: string | Buffer | undefined;
  /** The private key of `cert`. */
  key?: string | Buffer | undefined;
  /** The passphrase of `key`. */
  passphrase?: string | undefined;
  /** The name that Redis's certificate must have. The host's name by default. */
  servername?: string | undefined;
}

/** Refuses at once what would otherwise fail every connection. */
export function checkTls(option: string, tls: RedisTlsOptions): void {
  const checks = { ca: checkPem, cert: checkPem, key: checkPem, passphrase: checkString, servername: checkString };
  checkOptions(option, tls, checks, `${option}.`);
  if (!tls.cert !== !tls.key) throw new TypeError(`${option}.cert and ${option}.key must be given together.`);
  try {
    createSecureContext(tls);
  } catch (cause) {
    throw new TypeError(`${option} cannot be used: ${describeThrown(cause)}`, { cause });
  }
}
