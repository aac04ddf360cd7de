import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

const names = (text: string): string[] => text.trim().split(/\s+/);

const CREDENTIALS = {
  home: [
    ...names(`
      .ssh .gnupg .password-store .pki .aws .azure .kube .docker .oci .netrc .git-credentials .git-credential-cache
      .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf .s3cfg .boto .vault-token .Xauthority .cargo/credentials
      .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties .composer/auth.json
      .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .cache/huggingface/token
      .claude .claude.json .codex .gemini .mozilla .thunderbird snap/firefox snap/chromium
      .bash_history .zsh_history .python_history .node_repl_history .psql_history .mysql_history
      Library/Keychains Library/Cookies`),
    "Library/Application Support/toolferry",
  ],
  config: names(`
    gh hub glab-cli gcloud doctl op rclone sops git/credentials containers/auth.json github-copilot
    google-chrome chromium BraveSoftware microsoft-edge mozilla`),
  data: names("keyrings kwalletd fish/fish_history"),
  state: ["toolferry"],
  system: names("/etc/shadow /etc/gshadow /etc/ssl/private"),
  variables: names(`
    GNUPGHOME KUBECONFIG DOCKER_CONFIG AWS_SHARED_CREDENTIALS_FILE GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG
    GH_CONFIG_DIR NETRC PGPASSFILE XAUTHORITY`),
};

const STARTUP_FILES = {
  home: names(`
    .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bashrc.d .zshenv .zprofile .zshrc .zlogin
    .zlogout .gitconfig .ssh`),
  config: names("git fish autostart systemd environment.d"),
};

/** A folder's usual place, and the one that its XDG variable names. */
function xdg(variable: string, usual: string, entries: string[]): string[] {
  const folders = [join(homedir(), usual), process.env[variable] ?? ""].filter((folder) => isAbsolute(folder));
  return folders.flatMap((folder) => entries.map((entry) => join(folder, entry)));
}

/** Where programs keep keys, tokens and passwords. Most do not exist. */
export function credentialStores(): string[] {
  const { home, config, data, state, system, variables } = CREDENTIALS;
  const homeFolder = homedir();
  return [
    ...home.map((entry) => join(homeFolder, entry)),
    ...xdg("XDG_CONFIG_HOME", ".config", config),
    ...xdg("XDG_DATA_HOME", ".local/share", data),
    ...xdg("XDG_STATE_HOME", ".local/state", state),
    ...system,
    ...variables.flatMap((name) => process.env[name]?.split(":") ?? []).filter((path) => isAbsolute(path)),
  ];
}

/** The files of the home folder that a shell, git or a login runs or obeys. */
export function startupFiles(): string[] {
  const homeFolder = homedir();
  return [
    ...STARTUP_FILES.home.map((entry) => join(homeFolder, entry)),
    ...xdg("XDG_CONFIG_HOME", ".config", STARTUP_FILES.config),
  ];
}
