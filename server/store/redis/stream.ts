// The Redis stream that holds a node's messages. A second key counts its bytes, since limiting its length would not
// limit memory.
import { escapeText } from "../encoding.js";

/** A stream expires when its node has not read it for this long, since the node is then presumed dead. */
const TTL_MS = 600_000;
/** Beyond this a stream takes no more, and its senders wait. Dropping the oldest would lose a slow node's messages. */
const MAX_BYTES = 128 * 1024 * 1024;
/** What an entry or a queued message costs besides its own bytes. */
export const OVERHEAD_BYTES = 100;

/** The keys of the stream and of its count. */
export function streamKeys(root: string, node: string): [string, string] {
  const stream = `${root}bus:{${escapeText(node)}}`;
  return [stream, `${stream}:bytes`];
}

/**
 * ARGV: the sender, the entry's number and its messages. Returns 0 if the stream is full. Appending does not renew the
 * stream's time to live.
 */
export const APPEND_SCRIPT = `
local bytes = redis.call('XLEN', KEYS[1]) > 0 and tonumber(redis.call('GET', KEYS[2])) or 0
if bytes >= ${MAX_BYTES} then return 0 end
redis.call('XADD', KEYS[1], '*', 'from', ARGV[1], 'number', ARGV[2], 'messages', ARGV[3])
if redis.call('PTTL', KEYS[1]) < 0 then redis.call('PEXPIRE', KEYS[1], ${TTL_MS}) end
redis.call('SET', KEYS[2], bytes + #ARGV[3] + ${OVERHEAD_BYTES}, 'PX', ${TTL_MS})
return 1`;

/** ARGV: the bytes of the entries that have been read, then their ids. Deletes them, and renews the stream. */
export const CONSUME_SCRIPT = `
if #ARGV > 1 and redis.call('XDEL', KEYS[1], unpack(ARGV, 2)) > 0 then redis.call('DECRBY', KEYS[2], ARGV[1]) end
redis.call('PEXPIRE', KEYS[1], ${TTL_MS})
redis.call('PEXPIRE', KEYS[2], ${TTL_MS})`;
