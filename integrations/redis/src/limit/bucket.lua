-- Refills the bucket by the server's clock, takes back unused tokens or charges a debt, and grants
-- as many of the wanted tokens as it can. Gives that number, and what is left.
local per_second, burst = tonumber(ARGV[1]), tonumber(ARGV[2])
local returned, wanted = tonumber(ARGV[3]), tonumber(ARGV[4])
local LONGEST_MS = 100 * 365 * 86400 * 1000

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local stored = redis.call('HMGET', KEYS[1], 'tokens', 'at_us')
local tokens, at = tonumber(stored[1]) or burst, tonumber(stored[2]) or now

-- A clock that steps back gives no credit.
tokens = math.min(burst, tokens + math.max(0, now - at) * per_second / 1e6)
tokens = math.min(burst, tokens + returned)
local granted = math.max(0, math.min(wanted, math.floor(tokens)))
tokens = tokens - granted

redis.call('HSET', KEYS[1], 'tokens', tokens, 'at_us', now)
-- A bucket that has filled is the same as none.
redis.call('PEXPIRE', KEYS[1], math.min(LONGEST_MS, math.ceil((burst - tokens) / per_second * 1000) + 1000))
-- Redis would drop a number's fraction.
return { granted, string.format('%.17g', tokens) }
