-- The files here are joined into one script, so that each operation is atomic and checks the format.
-- KEYS[1] is the version key. The other keys are built here, under the same hash tag.
-- ARGV: the format version, the key prefix, this process's id, the operation, its arguments.

local version_key, version, prefix, me, operation = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local call, null = redis.call, cjson.null
local operations, NONE = {}, {}

local found = call('GET', version_key)
if found and found ~= version and found ~= '1' then return redis.error_reply('ARTA_FORMAT is newer') end

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local LEASES = prefix .. 'leases'

local function whole(number) return string.format('%d', number) end

-- Let a key live for at least `ms` more.
local function keep(key, ms)
  if call('PEXPIRE', key, ms, 'NX') == 0 then call('PEXPIRE', key, ms, 'GT') end
end

local function keep_version(ms)
  if not found then call('SET', version_key, version) end
  keep(version_key, ms)
  keep(LEASES, ms)
end

-- Return the milliseconds left of a process's lease, or false if it has none.
local known_leases = {}
local function lease_left(process)
  if known_leases[process] == nil then
    local left = call('PTTL', prefix .. 'process:' .. process)
    known_leases[process] = left ~= -2 and math.max(left, 0)
  end
  return known_leases[process]
end

local function alive(process) return process == me or lease_left(process) ~= false end
