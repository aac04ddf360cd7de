import { checkDuration, checkOptions, countUpTo, mustBe, type OptionChecks } from "../../base/options.js";

/** The config file's `webhook`. */
export interface WebhookOptions {
  /** Where `clientNeeded` events are posted. */
  url: string;
  /** How long the receiver has to answer. */
  timeoutMs?: number;
  /** The wait before each retry. */
  retryDelaysMs?: number[];
  /** How many events may be undelivered at once. */
  maxQueued?: number;
}

export type WebhookSettings = Required<WebhookOptions> & { key: Buffer };

/** A notification is of little use much later, so the retries span minutes and not days. */
const DEFAULTS = { timeoutMs: 15_000, retryDelaysMs: [1000, 5000, 30_000, 120_000, 300_000], maxQueued: 10_000 };
const MAX_RETRIES = 20;
/** The sizes of key that Standard Webhooks allows. */
const KEY_BYTES = { min: 24, max: 64 };
const MAKE_A_KEY = "export TOOLFERRY_WEBHOOK_SECRET=whsec_$(openssl rand -base64 32)";

const checkDelayList = mustBe(
  `a list of up to ${MAX_RETRIES} times in milliseconds`,
  (delays) => Array.isArray(delays) && delays.length <= MAX_RETRIES,
);

const CHECKS: OptionChecks<WebhookOptions> = {
  // The URL is not repeated in a message, since its path or query may be a secret.
  url(option, url) {
    if (typeof url !== "string" || !/^https?:\/\//i.test(url) || !URL.canParse(url))
      throw new TypeError(`${option} must be a URL that starts with https:// or http://.`);
    const { username, password } = new URL(url);
    if (username || password) throw new TypeError(`${option} cannot hold a user or a password. Check the signature.`);
    if (/\$\{[^}]*\}/.test(url))
      throw new TypeError(`${option} has a variable, which is not filled in. Use process.env in a .mjs file.`);
  },
  timeoutMs: checkDuration,
  retryDelaysMs(option, delays) {
    checkDelayList(option, delays);
    for (const ms of (delays as unknown[] | undefined) ?? []) checkDuration(`Each of ${option}`, ms);
  },
  maxQueued: countUpTo(1_000_000),
};

/** Checks the options, and adds the defaults and the key from the environment. */
export function readWebhookOptions(options: WebhookOptions): WebhookSettings {
  if (Object.hasOwn(Object(options), "secret"))
    throw new Error("Put the webhook's secret in TOOLFERRY_WEBHOOK_SECRET.");
  checkOptions("webhook", options, CHECKS, "webhook.");
  const { url, timeoutMs = DEFAULTS.timeoutMs, maxQueued = DEFAULTS.maxQueued } = options;
  return { url, timeoutMs, maxQueued, retryDelaysMs: options.retryDelaysMs ?? DEFAULTS.retryDelaysMs, key: readKey() };
}

function readKey(): Buffer {
  const secret = process.env.TOOLFERRY_WEBHOOK_SECRET?.trim();
  if (!secret) throw new Error(`webhook needs TOOLFERRY_WEBHOOK_SECRET, which is not set. To make one: ${MAKE_A_KEY}`);
  const [, base64 = ""] = /^whsec_([A-Za-z0-9+/]+={0,2})$/.exec(secret) ?? [];
  const key = Buffer.from(base64, "base64");
  if (key.length >= KEY_BYTES.min && key.length <= KEY_BYTES.max) return key;
  const rule = `"whsec_" and then ${KEY_BYTES.min} to ${KEY_BYTES.max} bytes in base64`;
  throw new Error(`TOOLFERRY_WEBHOOK_SECRET must be ${rule}. To make one: ${MAKE_A_KEY}`);
}
