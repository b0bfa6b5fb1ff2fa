-- Everything that is done to a cache's entries. ARGV[1] names the action.
--
-- The cache and each of its keys have a random stamp. A value or a lease counts only while it
-- carries both, so deleting one stamp invalidates any number of them.
local cache_stamp, key_stamp, entry, lease = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local actions = {}

local function stamp()
  local stamps = redis.call('MGET', cache_stamp, key_stamp)
  return (stamps[1] or '-') .. '/' .. (stamps[2] or '-')
end

-- Makes sure that both stamps exist for `ms` more.
local function keep_stamps(token, ms)
  for _, name in ipairs({ cache_stamp, key_stamp }) do
    if not redis.call('SET', name, token, 'NX', 'PX', ms) and redis.call('PTTL', name) < tonumber(ms) then
      redis.call('PEXPIRE', name, ms)
    end
  end
end

local function holds(token)
  return redis.call('GET', lease) == stamp() .. '/' .. token
end

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Gives the value and its age.
function actions.get()
  local fields = redis.pcall('HMGET', entry, 'stamp', 'at_ms', 'value')
  local at = tonumber(fields[2])
  if fields[1] == stamp() and at and at >= 0 and fields[3] then
    return { fields[3], math.max(0, now_ms() - at) }
  end
end

function actions.put(token, leased, value, keep_ms)
  if leased == '1' and not holds(token) then
    return
  end
  keep_stamps(token, keep_ms)
  redis.call('DEL', entry, lease)
  redis.call('HSET', entry, 'stamp', stamp(), 'at_ms', now_ms(), 'value', value)
  redis.call('PEXPIRE', entry, keep_ms)
end

-- Gives whether the lease was granted.
function actions.lease(token, ms, term_ms)
  keep_stamps(token, term_ms)
  local prefix, holder = stamp() .. '/', redis.call('GET', lease)
  if holder and holder:sub(1, #prefix) == prefix then
    return 0
  end
  redis.call('SET', lease, prefix .. token, 'PX', ms)
  return 1
end

function actions.renew(token, ms)
  if holds(token) then
    redis.call('PEXPIRE', lease, ms)
  end
end

function actions.release(token)
  if holds(token) then
    redis.call('DEL', lease)
  end
end

function actions.delete()
  redis.call('DEL', unpack(KEYS))
end

return actions[ARGV[1]](unpack(ARGV, 2))
