/** Variables that stop the prompts that need no terminal: pagers, editors and password dialogs. */
const UNATTENDED = {
  TERM: "dumb",
  PAGER: "cat",
  GIT_PAGER: "cat",
  EDITOR: "false",
  VISUAL: "false",
  // `true` accepts the text that git proposes, so that a merge or a rebase can go on.
  GIT_EDITOR: "true",
  GIT_SEQUENCE_EDITOR: "true",
  GIT_TERMINAL_PROMPT: "0",
  GIT_ASKPASS: "",
  GCM_INTERACTIVE: "never",
  SSH_ASKPASS_REQUIRE: "never",
  DEBIAN_FRONTEND: "noninteractive",
  // Python holds back what it prints to a pipe, and a timeout would lose it.
  PYTHONUNBUFFERED: "1",
};

/** What differs for a command that has a terminal, on which it may prompt. */
export const ON_TERMINAL = { TERM: "xterm-256color" };

/** Marks a secret anywhere in a variable's name, as in `PGPASSWORD`. */
const SECRET_PART =
  /SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|TOKEN(?!IZ)|(API|ACCESS|PRIVATE)KEY|SSHPASS|WEBHOOK|CONNECTION_?STRING/;
/** Marks a secret only as a whole word of the name: `AUTH`, but not `GIT_AUTHOR_NAME`. */
const SECRET_WORD = /(^|[^A-Z])(KEYS?|PASS|PWD|PW|AUTH|AUTHORIZATION|BEARER|CREDS|COOKIES?|DSN|JWT|PAT)($|[^A-Z])/;
const PASSWORD_MANAGER_SESSION = /^(OP|BW)_SESSION/;
const HARMLESS_NAME = /^(PWD|SSH_AUTH_SOCK|GIT_CONFIG_KEY_\d+)$/;
const SECRET_VALUES = [
  /:\/\/[^\s/@:]*:[^\s/@]+@/,
  /(^|[?&; ])(password|pwd|secret|(access_|auth_?)?token|api_?key)=[^\s&;]/i,
  /\bauthorization[:=]/i,
  /-----BEGIN [A-Z ]*PRIVATE KEY/,
  /\b(gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk-ant-|sk-proj-|sk_live_)[\w-]{16}/,
];

function looksSecret(name: string, value: string): boolean {
  const upper = name.toUpperCase();
  const named = SECRET_PART.test(upper) || SECRET_WORD.test(upper) || PASSWORD_MANAGER_SESSION.test(upper);
  return (named && !HARMLESS_NAME.test(upper)) || SECRET_VALUES.some((pattern) => pattern.test(value));
}

/**
 * The host's variables for a command: without secrets, except those in `allowed`, and with interactive prompts turned
 * off.
 */
export function inheritedEnvironment(host: NodeJS.ProcessEnv, allowed: readonly string[]): NodeJS.ProcessEnv {
  const entries = Object.entries(host);
  const withheld = new Set(
    entries.filter(([name, value = ""]) => !allowed.includes(name) && looksSecret(name, value)).map(([name]) => name),
  );
  // git refuses to start if `GIT_CONFIG_COUNT` counts a setting that was withheld.
  if ([...withheld].some((name) => /^GIT_CONFIG_(KEY|VALUE)_/.test(name))) withheld.add("GIT_CONFIG_COUNT");
  return { ...Object.fromEntries(entries.filter(([name]) => !withheld.has(name))), ...UNATTENDED };
}

/** What is wrong with an environment variable's name or value, if anything. */
export function variableProblem(name: string, value: unknown): string | undefined {
  const shown = JSON.stringify(name.slice(0, 100));
  if (!/^[A-Za-z_]\w*$/.test(name)) {
    return `env: ${shown} is not a variable name. Use letters, digits and underscores, and no digit first.`;
  }
  if (typeof value !== "string" || value.includes("\0")) return `env: ${shown} must be a string with no NUL character.`;
  return undefined;
}
