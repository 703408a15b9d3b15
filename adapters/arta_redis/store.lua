-- Every operation of the store, in one script, so that each is atomic and checks the format.
-- KEYS[1] is the version key. The other keys are built here, under the same hash tag.
-- ARGV: the format version, the key prefix, this process's id, and a JSON list of operations.

local version_key, version, prefix, me = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local call, null = redis.call, cjson.null
local operations = {}

local found = call('GET', version_key)
if found == '1' then return redis.error_reply('ARTA_UPGRADE is needed') end
if found and found ~= version then return redis.error_reply('ARTA_FORMAT is newer') end

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local LEASES = prefix .. 'leases'

local function whole(number) return string.format('%d', number) end

-- Let a key live for at least `ms` more.
local function keep(key, ms)
  if call('PEXPIRE', key, ms, 'NX') == 0 then call('PEXPIRE', key, ms, 'GT') end
end

local function keep_version(ms)
  if not found then found = call('SET', version_key, version) end
  keep(version_key, ms)
  keep(LEASES, ms)
end

local has_lease = {}
local function alive(process)
  if has_lease[process] == nil then
    has_lease[process] = process == me or call('EXISTS', prefix .. 'process:' .. process) == 1
  end
  return has_lease[process]
end

----------------------------------------------------------------------------------------------------
-- The indexes: sorted sets of row keys.

local ALL, DUE = prefix .. 'all', prefix .. 'due'

-- What the sweep needs once the row itself has expired. UTF-8 never holds the byte 255.
local function due_member(key, account, channel)
  if account == null then account = '' end
  if channel == null then channel = '' end
  return key .. '\255' .. account .. '\255' .. channel
end

local function unlist(member)
  local key, account, channel = string.match(member, '^(.*)\255(.*)\255(.*)$')
  call('ZREM', DUE, member)
  if not key then return end
  call('ZREM', ALL, key)
  call('ZREM', prefix .. 'account:' .. account, key)
  call('ZREM', prefix .. 'channel:' .. channel, key)
  call('ZREM', prefix .. 'shared:' .. channel, key)
end

-- Formatting a number costs as much as a call, and most rows of a batch share their lifetime.
local longest, last_ms, ttl, deadline = 0

local function add_to(index, score, key)
  call('ZADD', index, score, key)
  keep(index, ttl)
end

-- The two indexes of every row take a whole batch in one call each, in `finish_listing`.
local to_all, to_due = {}, {}

local function list(key, account, channel, score, ms, other_indexes)
  if ms ~= last_ms then
    last_ms, ttl, deadline, longest = ms, whole(ms), whole(now + ms), math.max(longest, ms)
  end
  if account ~= null then add_to(prefix .. 'account:' .. account, score, key) end
  if channel ~= null then add_to(prefix .. 'channel:' .. channel, score, key) end
  for _, name in ipairs(other_indexes) do add_to(prefix .. name, score, key) end
  local n = #to_all
  to_all[n + 1], to_all[n + 2] = score, key
  to_due[n + 1], to_due[n + 2] = deadline, due_member(key, account, channel)
end

local function finish_listing()
  if #to_all == 0 then return end
  call('ZADD', ALL, unpack(to_all))
  call('ZADD', DUE, unpack(to_due))
  to_all, to_due = {}, {}
  keep(ALL, longest)
  keep(DUE, longest)
  keep_version(longest)
end

-- Take expired rows out of the indexes, a batch at a time. Return whether it was a full one.
local function sweep()
  local members = call('ZRANGE', DUE, '-inf', now, 'BYSCORE', 'LIMIT', 0, 500)
  for _, member in ipairs(members) do
    local left = call('PTTL', prefix .. string.match(member, '^[^\255]*'))
    if left >= 0 then call('ZADD', DUE, now + left + 1, member) else unlist(member) end
  end
  return #members == 500
end

----------------------------------------------------------------------------------------------------
-- Writing and deleting rows. Each is stored as an entry of two lines: its head, and itself.

local ACCOUNT, CHANNEL, LAST, BOOST, BOOST_IF_DEAD, INDEXES = 1, 2, 3, 4, 5, 6 -- In a head.
local RUNNING = 4e12 -- The least boost of live work, as in _calls.py.

local function maybe_text(value) return value == null or type(value) == 'string' end

local function head_of(entry)
  local ok, head = pcall(cjson.decode, string.match(entry, '^[^\n]*'))
  return ok and type(head) == 'table' and maybe_text(head[ACCOUNT]) and maybe_text(head[CHANNEL])
    and type(head[LAST]) == 'number' and type(head[BOOST]) == 'number'
    and type(head[BOOST_IF_DEAD]) == 'number' and type(head[INDEXES]) == 'table' and head
end

-- Return a key's fields and values. A key of the wrong type has none.
local function fields_of(key)
  local fields = redis.pcall('HGETALL', prefix .. key)
  return fields.err and {} or fields, fields.err
end

-- Return the heads of a key's rows by process, and delete what is corrupt.
local function heads_of(key)
  local heads, fields, wrong_type = {}, fields_of(key)
  if wrong_type then call('DEL', prefix .. key) end
  for i = 1, #fields, 2 do
    heads[fields[i]] = head_of(fields[i + 1]) or nil
    if not heads[fields[i]] then call('HDEL', prefix .. key, fields[i]) end
  end
  return heads
end

local function boost_of(process, head) return head[alive(process) and BOOST or BOOST_IF_DEAD] end

local function score_of(last, boost) return whole(last * 1000 + boost) end

-- List a key anew, by the best of its rows.
local function relist(key)
  local heads, last, boost = heads_of(key), 0, 0
  for process, head in pairs(heads) do
    last, boost = math.max(last, head[LAST]), math.max(boost, boost_of(process, head))
  end
  local score, ms = score_of(last, boost), math.max(call('PTTL', prefix .. key), 1)
  for _, head in pairs(heads) do list(key, head[ACCOUNT], head[CHANNEL], score, ms, head[INDEXES]) end
  finish_listing()
end

local function leave_other_indexes(key, head)
  for _, name in ipairs(head[INDEXES]) do call('ZREM', prefix .. tostring(name), key) end
end

-- Take away the rows that a new one replaces. Return whether others are left.
local function make_way(key, new, is_slight)
  local others_left = false
  for process, old in pairs(heads_of(key)) do
    local is_over = process ~= me and old[LAST] <= new[LAST] and not alive(process)
    if is_over and is_slight then is_over = old[BOOST_IF_DEAD] == 0 end
    if is_over then call('HDEL', prefix .. key, process) end
    if is_over or process == me then
      leave_other_indexes(key, old)
      if old[ACCOUNT] ~= new[ACCOUNT] or old[CHANNEL] ~= new[CHANNEL] then
        unlist(due_member(key, old[ACCOUNT], old[CHANNEL]))
      end
    else
      others_left = true
    end
  end
  return others_left
end

local function write_row(key, entry, ms, is_slight)
  local hash, head = prefix .. key, head_of(entry)
  local has_others = call('EXISTS', hash) == 1 and make_way(key, head, is_slight)
  call('HSET', hash, me, entry)
  if has_others then
    keep(hash, ms)
    relist(key)
  else
    list(key, head[ACCOUNT], head[CHANNEL], score_of(head[LAST], head[BOOST]), ms, head[INDEXES])
    call('PEXPIRE', hash, ttl)
  end
end

-- Delete one process's row; if `expected` is given, only while it is still that.
local function delete_row(key, process, expected)
  if expected and redis.pcall('HGET', prefix .. key, process) ~= expected then return end
  local head = heads_of(key)[process]
  if head then
    call('HDEL', prefix .. key, process)
    leave_other_indexes(key, head)
    unlist(due_member(key, head[ACCOUNT], head[CHANNEL]))
    relist(key)
  end
end

function operations.write(a)
  for _, key in ipairs(a.gone) do delete_row(key, me) end
  for _, row in ipairs(a.rows) do write_row(unpack(row)) end
  finish_listing()
  sweep() -- So that it keeps up with any rate of writes.
end

function operations.delete(rows)
  for _, row in ipairs(rows) do delete_row(unpack(row)) end
end

----------------------------------------------------------------------------------------------------
-- Reading rows.

-- Return each stored row of `keys` as whether its process lives, key, process and entry.
-- They are joined into one text, which takes Python far less time to read than a list does.
-- UTF-8 never holds the byte 254 either.
local function fetch(keys, others_only)
  local result = {}
  for _, key in ipairs(keys) do
    local fields = fields_of(key)
    for i = 1, #fields, 2 do
      local process = fields[i]
      if process ~= me or not others_only then
        result[#result + 1] = table.concat({ alive(process) and '1' or '', key, process, fields[i + 1] }, '\255')
      end
    end
  end
  return table.concat(result, '\254')
end

local function has_dead_writer(key)
  local fields = fields_of(key)
  for i = 1, #fields, 2 do
    if not alive(fields[i]) then return true end
  end
end

-- Move dead processes' work out of an index's first places. Return 1 once none is left there.
function operations.tidy(a)
  if sweep() then return 0 end
  local index, count, moved = prefix .. a[1], a[2], 0
  repeat
    local before = moved
    local top = call('ZRANGE', index, '+inf', RUNNING, 'BYSCORE', 'REV', 'LIMIT', 0, count, 'WITHSCORES')
    for i = 1, #top, 2 do
      if has_dead_writer(top[i]) then
        relist(top[i])
        if call('ZSCORE', index, top[i]) ~= top[i + 1] then moved = moved + 1 end
        if moved >= 500 then return 0 end
      end
    end
  until moved == before
  return 1
end

-- Return one range of each index, how many rows come after those, and the rows of `a.keys`.
function operations.read(a)
  local keys, more = {}, 0
  for _, name in ipairs(a.indexes) do
    local index = prefix .. name
    local size = call('ZCARD', index)
    if a.limit > 0 and a.offset < size then
      for _, key in ipairs(call('ZRANGE', index, a.offset, a.offset + a.limit - 1, 'REV')) do
        keys[#keys + 1] = key
      end
    end
    more = more + math.max(size - a.offset - a.limit, 0)
  end
  return { fetch(keys, a.others_only), more, fetch(a.keys, a.others_only) }
end

----------------------------------------------------------------------------------------------------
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
  has_lease = {}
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

function operations.lease_number() return call('GET', MY_LEASE) end

function operations.resign(length)
  call('DEL', MY_LEASE)
  call('ZREM', LEASES, listed_lease(length))
end

local function holds_any(text, parts)
  for _, part in ipairs(parts) do
    if string.find(text, part, 1, true) then return true end
  end
end

local function is_erased(text, forget)
  if not holds_any(text, forget.mentions) then return false end
  local ok, order = pcall(cjson.decode, text)
  if not ok or type(order) ~= 'table' or type(order.at) ~= 'number' then return true end
  return order.order ~= 'forget' and order.at <= forget.at
end

-- Write the log anew without what `forgets` erase. XDEL would only mark an entry, and keep its bytes.
local function erase_orders(forgets)
  local entries = call('XRANGE', ORDERS, '-', '+')
  call('DEL', ORDERS)
  for i, entry in ipairs(entries) do
    local process, text = unpack(entry[2])
    local stays = true
    for _, forget in ipairs(forgets) do
      if i < #entries - forget.followed_by and is_erased(text, forget) then stays = false end
    end
    if stays then call('XADD', ORDERS, entry[1], process, text) end
  end
end

function operations.announce(a)
  for _, text in ipairs(a.orders) do call('XADD', ORDERS, 'MAXLEN', a.most, '*', me, text) end
  local left = call('PTTL', ORDERS)
  if #a.forgets > 0 then erase_orders(a.forgets) end
  call('XTRIM', ORDERS, 'MINID', whole(math.max(now - a.longest, 0)))
  -- A process that is cut off may still hold any row that Redis would, and so must find the order.
  local ms = math.min(math.max(a.keep, call('PTTL', version_key)), a.longest)
  keep(ORDERS, math.max(ms, left))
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

----------------------------------------------------------------------------------------------------
-- Values: links, link codes and other small texts.

-- The sorted set that lists expiring values by their ends, so that they can be capped and read.
local function list_of(group) return prefix .. (group == null and 'expiring' or 'group:' .. group) end

-- A key of the wrong type has no value.
local function value_of(name)
  local text = redis.pcall('GET', prefix .. name)
  return type(text) == 'string' and text
end

function operations.get(names)
  local values = {}
  for i, name in ipairs(names) do values[i] = value_of(name) end
  return values
end

-- Return names and texts in turn.
function operations.get_group(group)
  local result = {}
  for _, name in ipairs(call('ZRANGE', list_of(group), now, '+inf', 'BYSCORE')) do
    local text = value_of(name)
    if text then result[#result + 1], result[#result + 2] = name, text end
  end
  return result
end

-- Each of `a.new` has a name, a group and that group's cap, and any text and lifetime.
function operations.swap(a)
  for name, text in pairs(a.seen) do
    if (value_of(name) or null) ~= text then return 'changed' end
  end
  for _, value in ipairs(a.new) do
    local listed = list_of(value.group)
    call('ZREMRANGEBYSCORE', listed, '-inf', now)
    if value.ttl and call('ZCARD', listed) >= value.most and not call('ZSCORE', listed, value.name) then
      return 'full'
    end
  end
  for _, value in ipairs(a.new) do
    local key, listed = prefix .. value.name, list_of(value.group)
    if value.ttl then
      call('SET', key, value.text, 'PX', value.ttl)
      call('ZADD', listed, now + value.ttl, value.name)
      keep(listed, value.ttl)
      keep_version(value.ttl)
    else
      if value.text then call('SET', key, value.text) else call('DEL', key) end
      call('ZREM', listed, value.name)
    end
  end
  return 'done'
end

----------------------------------------------------------------------------------------------------
-- Run the operations, but only on a server that takes writes: leases prove nothing on any other.

local requests, replies = cjson.decode(ARGV[4]), {}

-- This key never exists, so nothing is stored. It comes first because a server that is out of
-- memory lets a script do anything once that has deleted something.
local probe = redis.pcall('SET', prefix .. 'probe', '', 'XX')
if type(probe) == 'table' and probe.err then
  for _, request in ipairs(requests) do
    if request[1] == 'renew' then extend_without_writing(request[2]) end
  end
  return probe
end

for i, request in ipairs(requests) do replies[i] = operations[request[1]](request[2]) or false end
return replies
