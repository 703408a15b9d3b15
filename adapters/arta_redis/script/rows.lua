-- Writing and deleting rows. Each is stored as an entry of two lines: its head, and itself.

local ACCOUNT, CHANNEL, LAST, BOOST, BOOST_IF_DEAD, INDEXES = 1, 2, 3, 4, 5, 6 -- In a head.
local RUNNING = 4e12 -- The least boost of live work, as in _format.py.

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

local function write_row(entry, head, key, ms, is_slight)
  local hash = prefix .. key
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

-- ARGV[6] holds the entries' lines, and `a.rows` has each one's key, lifetime and slightness.
function operations.write(a)
  local lines, start = ARGV[6], 1
  for _, key in ipairs(a.gone) do delete_row(key, me) end
  for _, row in ipairs(a.rows) do
    local middle = string.find(lines, '\n', start, true)
    local stop = string.find(lines, '\n', middle + 1, true)
    local head = cjson.decode(string.sub(lines, start, middle - 1))
    write_row(string.sub(lines, start, stop - 1), head, unpack(row))
    start = stop + 1
  end
  finish_listing()
  sweep() -- So that it keeps up with any rate of writes.
end

function operations.delete(rows)
  for _, row in ipairs(rows) do delete_row(unpack(row)) end
end
