import { fingerprintOf } from "../hook/fingerprint.js";
import type { Policy, PolicySource, Rule } from "../pipeline/policy/policy.js";
import type { ToolFilter } from "../pipeline/tool-filter.js";

/** What `setPolicy` and `setOffer` set. */
export const SETTING_KINDS = ["policy", "offer"] as const;
export type SettingKind = (typeof SETTING_KINDS)[number];
export type Setting = PolicySource | ToolFilter | undefined;

/**
 * In the table `presence`, under its kind, held by an id that is new with each change. This shape is stored: add to it,
 * never change it.
 */
export interface SettingRecord {
  /** Missing once the setting has been cleared. */
  value?: Policy | readonly string[] | undefined;
  /** Where the setting has functions: a fingerprint of it with their source. `value` is then a stricter stand-in. */
  functions?: string | undefined;
  /** When it was written, in milliseconds since 1970. */
  at: number;
}

const REASON = "This conversation's policy was set on another server, or before a restart, and cannot be applied here.";

/** What holds in place of a setting that this server cannot apply. */
export const CLOSED: Record<SettingKind, Policy | readonly string[]> = {
  policy: { deny: [{ tool: "*", id: "unshared-policy", reason: REASON }] },
  offer: [],
};

export function recordOf(kind: SettingKind, setting: Setting): SettingRecord {
  const at = Date.now();
  if (setting === undefined) return { at };
  let hasFunctions = false;
  const json = JSON.stringify(setting, (_, value) => {
    hasFunctions ||= typeof value === "function";
    return typeof value === "function" ? String(value) : value;
  });
  if (!hasFunctions) return { value: JSON.parse(json), at };
  const value = typeof setting === "function" ? CLOSED[kind] : withoutTests(JSON.parse(json));
  return { value, functions: fingerprintOf(json), at };
}

/** The policy as if every `when` had thrown: its allow rules match nothing, and its ask and deny rules catch the call. */
function withoutTests(policy: Policy): Policy {
  const tested = (rule: Rule): boolean => typeof rule !== "string" && rule.when !== undefined;
  const untested = (rule: Rule): Rule => (typeof rule === "string" ? rule : { ...rule, when: undefined });
  const { allow, ask, deny } = policy;
  return {
    ...policy,
    allow: allow?.filter((rule) => !tested(rule)),
    ask: ask?.map(untested),
    deny: deny?.map(untested),
  };
}
