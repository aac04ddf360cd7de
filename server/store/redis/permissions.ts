import type { Redis } from "ioredis";
import { describeThrown } from "../../../protocol/errors.js";

/** The Redis user may not do all that the store does. */
class PermissionError extends Error {}

/** Every command that the store or its scripts run, with sample arguments. docs/reference/stores.md lists them. */
const commandsOn = (key: string): string[] => [
  "ping",
  "time",
  "eval return 0",
  "evalsha sha 0",
  "script load return",
  "scan 0",
  ...["get", "del", "pttl", "hgetall", "hrandfield", "xlen"].map((command) => `${command} ${key}`),
  ...["set", "decrby", "pexpire", "hget", "hmget", "hdel", "xdel"].map((command) => `${command} ${key} 1`),
  `hset ${key} field 1`,
  `xadd ${key} * field 1`,
  `xread streams ${key} 0`,
];

/** ARGV: command lines. Returns those that the user may not run, or that Redis lacks. Redis 6 cannot tell. */
const REFUSED_SCRIPT = `
local refused = {}
for _, line in ipairs(redis.acl_check_cmd and ARGV or {}) do
  local words = {}
  for word in string.gmatch(line, '%S+') do words[#words + 1] = word end
  local known, allowed = pcall(redis.acl_check_cmd, unpack(words))
  if not (known and allowed) then refused[#refused + 1] = line end
end
return refused`;

/**
 * Asks Redis about every command at once. Without this, a missing `XREAD` would only show as other servers' silence.
 * @throws PermissionError naming what the user lacks.
 */
export async function checkPermissions(client: Redis, root: string): Promise<void> {
  const refused = (await client.call("eval", REFUSED_SCRIPT, 0, ...commandsOn(`${root}{probe}`))) as string[];
  if (refused.length === 0) return;
  const names = refused.map((line) => line.replace("script load", "script|load").split(" ")[0]?.toUpperCase());
  const keys = refused.some((line) => line.includes(root)) ? ` on the keys ${root}*` : "";
  throw new PermissionError(`its user may not run ${names.join(", ")}${keys}`);
}

/** Whether connecting failed for want of a permission. Redis itself refuses a missing `EVAL` or `SELECT`. */
export const lacksPermission = (error: unknown): boolean =>
  error instanceof PermissionError || /^(NOPERM|ERR unknown command)/.test(describeThrown(error));
