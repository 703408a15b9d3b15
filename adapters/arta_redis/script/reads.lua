-- Reading rows.

-- Return each stored row of `keys` as what is left of its process's lease, key, process and entry.
-- They are joined into one text, which takes Python far less time to read than a list does.
local function fetch(keys, others_only)
  local result = {}
  for _, key in ipairs(keys) do
    local fields = fields_of(key)
    for i = 1, #fields, 2 do
      local process = fields[i]
      if process ~= me or not others_only then
        local lease = process == me and 'own' or lease_left(process) and whole(lease_left(process))
        result[#result + 1] = table.concat({ lease or '', key, process, fields[i + 1] }, '\255')
      end
    end
  end
  return result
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
