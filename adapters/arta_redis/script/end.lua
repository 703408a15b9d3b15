-- Run the operation, but only on a server that takes writes: leases prove nothing on any other.

local refusal = found == '1' and format_1_refuses()
if refusal then return refusal end

local arguments = cjson.decode(ARGV[5])

-- This key never exists, so nothing is stored. It comes first because a server that is out of
-- memory lets a script do anything once that has deleted something.
local probe = redis.pcall('SET', prefix .. 'probe', '', 'XX')
if type(probe) == 'table' and probe.err then
  if operation == 'renew' then extend_without_writing(arguments) end
  return probe
end

return (operations[operation] or upgrading[operation])(arguments)
