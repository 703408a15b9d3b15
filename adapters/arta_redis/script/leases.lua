-- Leases, job keys and the log of orders.

local ORDERS, MY_LEASE = prefix .. 'orders', prefix .. 'process:' .. me

local function job_key(hash) return prefix .. 'key:' .. hash end

-- LEASES lists each lease as "process:length", by its end, until one sees that it has run out.
local function listed_lease(length) return me .. ':' .. whole(length) end

-- After an outage, give every process the time to come back.
local function extend_all_leases()
  for _, listed in ipairs(call('ZRANGE', LEASES, 0, -1)) do
    local process, length = string.match(listed, '^(.*):(%d+)$')
    if process then
      call('SET', prefix .. 'process:' .. process, 0, 'NX', 'PX', length)
      call('PEXPIRE', prefix .. 'process:' .. process, length)
      call('ZADD', LEASES, now + length, listed)
    end
  end
end

-- A server that is out of memory still lets keys live longer.
local function extend_without_writing(a)
  redis.pcall('PEXPIRE', MY_LEASE, a.lease)
  for holder, hash in pairs(a.keys) do
    if call('GET', job_key(hash)) == holder then redis.pcall('PEXPIRE', job_key(hash), a.lease) end
  end
end

-- Return other processes' orders, where they end, and whether there may be more.
local function new_orders(a)
  if call('EXISTS', ORDERS) == 0 then return {}, '0-0', false end
  local cursor, texts = a.cursor, {}
  if cursor == null then
    local older = call('XREVRANGE', ORDERS, whole(math.max(now - a.age, 0)), '-', 'COUNT', 1)[1]
    cursor = older and older[1] or '0-0'
  end
  local entries = call('XRANGE', ORDERS, '(' .. cursor, '+', 'COUNT', a.limit)
  for _, entry in ipairs(entries) do
    cursor = entry[1]
    if entry[2][1] ~= me then texts[#texts + 1] = entry[2][2] end
  end
  return texts, cursor, #entries == a.limit
end

function operations.renew(a)
  local previous = call('SET', MY_LEASE, a.number, 'PX', a.lease, 'GET')
  if a.after_outage then
    extend_all_leases()
  elseif previous then
    call('ZREMRANGEBYSCORE', LEASES, '-inf', now)
  end
  call('ZADD', LEASES, now + a.lease, listed_lease(a.lease))
  keep_version(a.lease)
  keep(LEASES, call('PTTL', version_key))
  for holder, hash in pairs(a.keys) do
    local key = job_key(hash)
    if (call('GET', key) or holder) == holder then call('SET', key, holder, 'PX', a.lease) end
  end
  local texts, cursor, more = new_orders(a)
  return { previous, time[1], time[2], texts, cursor, more and 1 or 0, sweep() and 1 or 0 }
end

operations.lease_left = lease_left

function operations.lease_number() return call('GET', MY_LEASE) end

function operations.resign(length)
  call('DEL', MY_LEASE)
  call('ZREM', LEASES, listed_lease(length))
end

function operations.announce(a)
  for _, text in ipairs(a.orders) do call('XADD', ORDERS, 'MAXLEN', a.most, '*', me, text) end
  call('XTRIM', ORDERS, 'MINID', whole(math.max(now - a.longest, 0)))
  -- A process that is cut off may still hold any row that Redis would, and so must find the order.
  local ms = math.min(math.max(a.keep, call('PTTL', version_key)), a.longest)
  keep(ORDERS, ms)
  keep_version(ms)
end

function operations.claim(a)
  local left = call('PTTL', MY_LEASE)
  local holder = call('SET', job_key(a.key), a.holder, 'NX', 'PX', left > 0 and left or a.lease, 'GET')
  return (holder or a.holder) == a.holder and 1 or 0
end

function operations.release(keys)
  for holder, hash in pairs(keys) do
    if call('GET', job_key(hash)) == holder then call('DEL', job_key(hash)) end
  end
end
