import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";

/** What a program needs to get through a company's proxy and to trust its certificate authority. In any case. */
const NETWORK_VARIABLES = [
  /^(HTTPS?|ALL|NO)_PROXY$/i,
  /^NODE_(EXTRA_CA_CERTS|USE_ENV_PROXY|USE_SYSTEM_CA)$/i,
  /^NPM_CONFIG_(PROXY|HTTPS_PROXY|NOPROXY|CAFILE)$/i,
  /^(SSL_CERT_(FILE|DIR)|NIX_SSL_CERT_FILE|(REQUESTS|CURL|AWS)_CA_BUNDLE|GIT_SSL_CA(INFO|PATH))$/i,
  /^(PIP_(CERT|PROXY)|UV_(NATIVE_TLS|SYSTEM_CERTS)|DENO_(CERT|TLS_CA_STORE)|GRPC_DEFAULT_SSL_ROOTS_FILE_PATH)$/i,
];

const isForNetwork = (name: string): boolean => NETWORK_VARIABLES.some((pattern) => pattern.test(name));

/** Windows ignores the case of every name, and programs read `https_proxy` and `HTTPS_PROXY` as one setting. */
const identityOf = (name: string): string =>
  process.platform === "win32" || isForNetwork(name) ? name.toUpperCase() : name;

function inherited(): [string, string | undefined][] {
  const network = Object.entries(process.env).filter(([name]) => isForNetwork(name));
  return [...Object.entries(getDefaultEnvironment()), ...network];
}

/** Whether a server may get this variable from the host without asking for it. */
export const isInherited = (name: string): boolean =>
  isForNetwork(name) || Object.hasOwn(getDefaultEnvironment(), identityOf(name));

/** A server's whole environment: its own variables, and those of the host's that it neither replaces nor unsets. */
export function serverEnvironment(own: Record<string, string> = {}, unset: string[] = []): NodeJS.ProcessEnv {
  const replaced = new Set([...Object.keys(own), ...unset].map(identityOf));
  return { ...Object.fromEntries(inherited().filter(([name]) => !replaced.has(identityOf(name)))), ...own };
}
