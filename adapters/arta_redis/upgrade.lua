-- The steps of _upgrade.py. They do nothing unless the namespace is in format 1.
-- KEYS[1] is the version key. ARGV: the key prefix, the step, its arguments.

local version_key, prefix, step, call = KEYS[1], ARGV[1], ARGV[2], redis.call
local OLD_ORDERS, ORDERS, steps = prefix .. 'removals', prefix .. 'orders', {}

-- A process that still works with format 1 would be locked out, and lose its job keys.
local IN_USE = redis.error_reply('ARTA_IN_USE by an older version')

local function lives(process) return call('EXISTS', prefix .. 'process:' .. process) == 1 end

local function is_old(entry) return not string.find(entry, '\n', 1, true) end

-- Return key, process, row and extra for each old row in a range of all keys, or nil past their end.
function steps.old_rows(range)
  local keys, result = call('ZRANGE', prefix .. 'all', range[1], range[2]), {}
  if #keys == 0 then return nil end
  for _, key in ipairs(keys) do
    local fields = redis.pcall('HGETALL', prefix .. key) -- A key of the wrong type has none.
    for i = 1, #fields, 2 do
      local process, row = fields[i], fields[i + 1]
      if lives(process) then return IN_USE end -- The first release did not list its leases.
      if is_old(row) then
        local extra = redis.pcall('HGET', prefix .. 'extra:' .. key, process)
        result[#result + 1] = { key, process, row, type(extra) == 'string' and extra or '' }
      end
    end
  end
  return result
end

function steps.replace_rows(rows)
  for _, row in ipairs(rows) do
    local key, process, entry = unpack(row)
    local stored = call('HGET', prefix .. key, process)
    if stored and is_old(stored) then call('HSET', prefix .. key, process, entry) end
    redis.pcall('HDEL', prefix .. 'extra:' .. key, process)
  end
end

function steps.old_orders()
  local result = {}
  for i, entry in ipairs(call('XRANGE', OLD_ORDERS, '-', '+')) do
    result[i] = { entry[1], entry[2][1], entry[2][2] }
  end
  return result
end

function steps.finish(orders)
  local ms = call('PTTL', OLD_ORDERS)
  call('DEL', OLD_ORDERS, ORDERS, prefix .. 'leases') -- None lives, and none is to be brought back.
  for _, order in ipairs(orders) do call('XADD', ORDERS, unpack(order)) end
  call('PEXPIRE', ORDERS, ms)
  call('SET', version_key, 2, 'KEEPTTL')
end

if call('GET', version_key) ~= '1' then return nil end
for _, listed in ipairs(call('ZRANGE', prefix .. 'leases', 0, -1)) do
  if lives(string.match(listed, '^[^:]*')) then return IN_USE end
end
return steps[step](cjson.decode(ARGV[3]))
