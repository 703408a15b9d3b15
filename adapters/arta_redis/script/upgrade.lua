-- The steps of _upgrade.py. They are the only ones that run on format 1, and do nothing on format 2.

local OLD_ORDERS, upgrading = prefix .. 'removals', {}
-- A process that still works with format 1 would be locked out, and lose its job keys.
local IN_USE = { err = 'ARTA_IN_USE by an older version' }

local function is_old(entry) return not string.find(entry, '\n', 1, true) end

-- Return key, process, row and extra for each old row in a range of all keys, or nil past their end.
function upgrading.old_rows(range)
  local keys, result = call('ZRANGE', ALL, range[1], range[2]), {}
  if found == version or #keys == 0 then return nil end
  for _, key in ipairs(keys) do
    local fields = fields_of(key)
    for i = 1, #fields, 2 do
      if is_old(fields[i + 1]) then
        if lease_left(fields[i]) then return IN_USE end -- Version 0.1.0 lists no leases.
        local extra = redis.pcall('HGET', prefix .. 'extra:' .. key, fields[i])
        result[#result + 1] = { key, fields[i], fields[i + 1], type(extra) == 'string' and extra or '' }
      end
    end
  end
  return result
end

function upgrading.replace_rows(rows)
  for _, row in ipairs(rows) do
    local key, process, entry = unpack(row)
    if key ~= null and process ~= null then
      local stored = call('HGET', prefix .. key, process)
      if stored and is_old(stored) and entry ~= '' then call('HSET', prefix .. key, process, entry) end
      redis.pcall('HDEL', prefix .. 'extra:' .. key, process)
    end
  end
end

function upgrading.old_orders()
  local result = {}
  for i, entry in ipairs(call('XRANGE', OLD_ORDERS, '-', '+')) do
    result[i] = { entry[1], entry[2][1], entry[2][2] }
  end
  return result
end

function upgrading.finish_upgrade(orders)
  if found ~= '1' then return end
  local ms = call('PTTL', OLD_ORDERS)
  if ms > 0 then
    for _, order in ipairs(orders) do call('XADD', ORDERS, unpack(order)) end
    keep(ORDERS, ms)
  end
  call('DEL', OLD_ORDERS)
  call('SET', version_key, version, 'KEEPTTL')
end

-- Return why this operation cannot run on format 1, if it cannot.
local function format_1_refuses()
  if not upgrading[operation] then return { err = 'ARTA_UPGRADE is needed' } end
  for _, listed in ipairs(call('ZRANGE', LEASES, now, '+inf', 'BYSCORE')) do
    if lease_left(string.match(listed, '^[^:]*')) then return IN_USE end
  end
end
