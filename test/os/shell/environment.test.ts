import { afterEach, expect, test, vi } from "vitest";
import { startShell } from "./start-shell.js";

afterEach(() => vi.unstubAllEnvs());

/** Gives the host these variables, and returns the names of those that a command sees. */
async function passedOn(variables: Record<string, string>, options = {}) {
  const { bash } = await startShell(options);
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const seen = (await bash("compgen -e")).output.stdout.split("\n");
  expect(seen).toContain("PATH");
  return Object.keys(variables).filter((name) => seen.includes(name));
}

const named = (names: string) => Object.fromEntries(names.split(/\s+/).map((name) => [name, "x"]));

test("variables named like secrets are withheld", async () => {
  const secrets = named(`TOOLFERRY_TOKEN TOOLFERRY_SECRET OPENAI_API_KEY AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID GH_PAT
    PGPASSWORD MYSQL_PWD DB_PASS SSHPASS npm_config__authToken NPM_AUTH SENTRY_DSN OP_SESSION_home SLACK_WEBHOOK_URL
    GOOGLE_APPLICATION_CREDENTIALS myApiKey`);
  expect(await passedOn(secrets)).toEqual([]);
});

test("values that look like secrets are withheld under any name", async () => {
  const secrets = {
    DATABASE_URL: "postgres://app:hunter2@localhost/db",
    REDIS_URL: "redis://:hunter2@localhost",
    JDBC_URL: "jdbc:postgresql://localhost/db?user=app&password=hunter2",
    OTEL_EXPORTER_OTLP_HEADERS: "Authorization=Basic abc",
    DEPLOY: "-----BEGIN OPENSSH PRIVATE KEY-----\nabc",
    REMOTE: `https://ghp_${"a".repeat(36)}@localhost/repo`,
  };
  expect(await passedOn(secrets)).toEqual([]);
});

test("ordinary variables that resemble them are passed on", async () => {
  const ordinary = {
    ...named("GIT_AUTHOR_NAME SSH_AUTH_SOCK XAUTHORITY TOKENIZERS_PARALLELISM KEYBOARD GOPATH COMPASS_HOME"),
    DATABASE_URL: "postgres://app@localhost:5432/db",
    REGISTRY: "http://localhost:4873/@scope/name",
  };
  expect(await passedOn(ordinary)).toEqual(Object.keys(ordinary));
});

test("allowEnv lets through the names it lists and no others", async () => {
  expect(await passedOn(named("NPM_TOKEN TOOLFERRY_TOKEN"), { allowEnv: ["NPM_TOKEN"] })).toEqual(["NPM_TOKEN"]);
});

test("git still works when a setting in its environment is withheld", async () => {
  const { bash } = await startShell();
  vi.stubEnv("GIT_CONFIG_COUNT", "1");
  vi.stubEnv("GIT_CONFIG_KEY_0", "http.proxy");
  vi.stubEnv("GIT_CONFIG_VALUE_0", "http://localhost");
  expect((await bash("git config http.proxy")).text).toBe("http://localhost");
  vi.stubEnv("GIT_CONFIG_VALUE_0", "http://me:hunter2@localhost");
  expect((await bash("git init -q")).output.exit_code).toBe(0);
});

test("a call's env goes over the option's, which goes over the host's, and values stay text", async () => {
  const { bash } = await startShell({ env: { A: "option", B: "option", C: undefined, MY_TOKEN: "given" } });
  for (const name of "ABC") vi.stubEnv(name, "host");
  const { text } = await bash('echo "$A|$B|$C|$MY_TOKEN"', { env: { B: "$(echo call) '" } });
  expect(text).toBe("option|$(echo call) '||given");
});
