/** What the script can do to a key. */
export type Verb = "get" | "set" | "swap" | "increment" | "delete" | "list" | "scan" | "forget";

/** The first item of the reply to an operation that failed. The second says why. */
export const FAILED = -1;

/**
 * Runs a numbered batch of operations once, and answers with Redis's time and a reply to each. The replies are kept
 * as a receipt until the sender has them, so a batch that is sent again gets the same answer and changes nothing.
 *
 * KEYS: the sender's receipts, then each key of the operations, once.
 * ARGV: the batch's number, the lowest number still unanswered, the batch's deadline and the receipts' time to live;
 * a JSON array that has for each operation its verb, its key's place in KEYS, its field, expected holder, new holder
 * and time to live; then the value of each operation that takes one.
 * A field or a holder has "=" before it, and is empty where there is none.
 */
export const RECORDS_SCRIPT = String.raw`
local call = redis.call
local receipts, number, lowest = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local state = call('HMGET', receipts, ARGV[1], 'last', 'lowest')
if state[1] then return {now, cmsgpack.unpack(state[1])} end
if now > tonumber(ARGV[3]) then return redis.error_reply('LATE a command arrived after its deadline') end

-- Redis checks its memory only at a script's first write, so that must be one which it can refuse.
local probe = redis.pcall('HSET', receipts, 'lowest', ARGV[2])
local full = type(probe) == 'table' and probe.err
if full and not string.find(full, 'OOM', 1, true) then return probe end
if not full then
  call('PEXPIRE', receipts, ARGV[4])
  local last = tonumber(state[2]) or 0
  for old = tonumber(state[3]) or lowest, math.min(lowest - 1, last) do call('HDEL', receipts, old) end
  if number ~= math.max(last + 1, lowest) then return redis.error_reply('ORDER a command arrived out of turn') end
end

local function alive(record)
  return tonumber(string.match(record, '^%d+')) > now
end

-- Gives a record that has not expired, and its holder.
local function read(key, field)
  local record
  if field == '' then record = call('GET', key) else record = call('HGET', key, field) end
  if not record then return false end
  local expiry, holder = string.match(record, '^(%d+)([^\n]*)')
  return tonumber(expiry) > now and record, holder
end

-- Takes a list of field, record, field, record. Deletes the expired records and returns the others.
local function prune(key, items)
  local living = {}
  for i = 1, #items, 2 do
    if alive(items[i + 1]) then
      living[#living + 1] = items[i]
      living[#living + 1] = items[i + 1]
    else
      call('HDEL', key, items[i])
    end
  end
  return living
end

-- Formatting is slow, and a batch's records have few different times to live.
local formatted = {}
local function decimal(whole)
  formatted[whole] = formatted[whole] or string.format('%.0f', whole)
  return formatted[whole]
end

-- The longest time to live that this batch has written to each hash.
local longest = {}
local added = number
local function write(key, field, holder, ttl, value)
  if full then error(full, 0) end
  local record = decimal(now + ttl) .. holder .. '\n' .. value
  if ttl == 0 then ttl = 1 end
  if field == '' then
    call('SET', key, record, 'PX', decimal(ttl))
    return 1
  end
  local new = call('HSET', key, field, record) == 1
  if ttl > (longest[key] or 0) then longest[key] = ttl end
  if not new then return 1 end
  -- Samples two fields for each new one on average, so that expired records also leave a hash that is never listed.
  -- The period is a prime, so that no steady rhythm of batches misses it.
  added = added + 1
  if added % 17 == 0 then prune(key, call('HRANDFIELD', key, 34, 'WITHVALUES')) end
  return 1
end

local verbs = {get = read}

function verbs.set(key, field, _, _, ttl, value)
  return write(key, field, '', ttl, value)
end

function verbs.swap(key, field, from, to, ttl, value)
  local record, holder = read(key, field)
  if record then
    if holder == '' or (holder ~= from and holder ~= to) then return record end
  elseif from ~= '' then
    return false
  end
  return write(key, field, to, ttl, value)
end

function verbs.increment(key, field, _, _, ttl, by)
  local record, read_ok, count = read(key, field), true, 0
  if record then read_ok, count = pcall(cmsgpack.unpack, string.match(record, '\n(.*)')) end
  local sum = read_ok and type(count) == 'number' and count + cmsgpack.unpack(by)
  if not sum or sum - sum ~= 0 then error('the sum is not a finite number', 0) end
  local value = struct.pack('>Bd', 0xcb, sum)
  write(key, field, '', ttl, value)
  return value
end

function verbs.delete(key, field, holder)
  if holder ~= '' then
    local record, held = read(key, field)
    if not record or held ~= holder then return 0 end
  end
  if field == '' then return call('DEL', key) end
  return call('HDEL', key, field)
end

function verbs.list(key)
  return prune(key, call('HGETALL', key))
end

function verbs.scan(_, _, pattern, _, _, cursor)
  return call('SCAN', cursor, 'MATCH', pattern, 'COUNT', 2000)
end

-- One step of a scan that deletes the keys which start with one of the given lines. Those end in "}:<table>:".
function verbs.forget(_, _, pattern, lines, _, cursor)
  local doomed = {}
  for start in string.gmatch(lines, '[^\n]+') do doomed[start] = true end
  local found = call('SCAN', cursor, 'MATCH', pattern, 'COUNT', 2000)
  for _, key in ipairs(found[2]) do
    if doomed[string.match(key, '^.-}:%a+:') or ''] then call('DEL', key) end
  end
  return found[1]
end

local replies = {}
local plan, values = cjson.decode(ARGV[5]), 5
for i = 1, #plan / 6 do
  local verb, place, field, from, to, ttl = unpack(plan, 6 * i - 5, 6 * i)
  if verb ~= 'get' and verb ~= 'delete' and verb ~= 'list' then values = values + 1 end
  local ok, reply = pcall(verbs[verb], KEYS[place], field, from, to, ttl, ARGV[values])
  if ok then replies[i] = reply
  else replies[i] = {${FAILED}, type(reply) == 'table' and reply.err or reply} end
end
for key, ttl in pairs(longest) do
  if call('PTTL', key) < ttl then call('PEXPIRE', key, decimal(ttl)) end
end
if not full then call('HSET', receipts, 'last', ARGV[1], ARGV[1], cmsgpack.pack(replies)) end
return {now, replies}
`;
