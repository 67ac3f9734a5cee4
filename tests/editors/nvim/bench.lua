-- What a stream costs Neovim, through the real server, with a UI attached and highlighting on.
-- Prints a JSON list of figures. It takes the same environment as run.lua.
package.path = vim.fs.dirname(vim.fs.abspath(arg[0])) .. "/?.lua;" .. package.path

local World = require("support.world")

-- The stall is the longest gap between two turns of the main loop, seen by a timer that cannot run
-- while anything else does. It would itself cost CPU, so the steady streams go without it.
local MEASURE = [[
  local watch_stalls = ...
  local function cpu()
    local usage = vim.uv.getrusage()
    return usage.utime.sec + usage.stime.sec + (usage.utime.usec + usage.stime.usec) / 1e6
  end
  local before, last, stall, timer = cpu(), vim.uv.hrtime(), 0, vim.uv.new_timer()
  local function tick()
    local now = vim.uv.hrtime()
    stall, last = math.max(stall, now - last), now
  end
  if watch_stalls then
    timer:start(2, 2, vim.schedule_wrap(tick))
  end
  vim.api.nvim_create_autocmd("User", { pattern = "AgentabiRunDone", once = true, callback = function()
    vim.cmd.redraw()
    tick()
    timer:close()
    vim.rpcnotify(1, "measured", { cpu = cpu() - before, stall = stall / 1e6 })
  end })
]]

local function deltas(texts, times, every_ms)
  local steps = vim.tbl_map(function(text)
    return { line = { type = "message_delta", text = text } }
  end, texts)
  return { ["repeat"] = { times = times / #texts, every_ms = every_ms * #texts, steps = steps } }
end

local LINES = { "Line {{i}} has **bold** and `code` in it.\n" }
local WORDS = { "word{{i}} " }
local PROSE =
  { "The ", "`value` ", "of ", "item ", "{{i}} ", "is ", "**kept** ", "as ", "it ", "was.\n" }

local function measure(earlier, stream, watch_stalls)
  local world = World.new()
  local gate, open = world:gate("gate")
  local ready = { type = "message_delta", text = "Ready\n" }
  world:replay("a", { earlier, ready, gate, stream, { type = "session_end" } })
  local nvim = world:editor()
  nvim:command("AgentRun a go")
  nvim:see("Ready")
  nvim:lua(MEASURE, watch_stalls)
  open()
  local finished = vim.wait(60000, function()
    return nvim.notifications.measured ~= nil
  end, 50)
  local result = finished and nvim:result()
  local drawn = result and nvim:text_of("agentabi"):find(result.result_text, 1, true)
  world:close()
  assert(result and result.status == "success" and drawn, "the stream was not drawn whole")
  return nvim.notifications.measured[1]
end

local figures = {}
local function report(name, value, unit, target)
  table.insert(figures, { name = "Neovim, " .. name, value = value, unit = unit, target = target })
end

local nothing = { sleep_ms = 0 }
for _, case in ipairs({ { "as many lines", LINES }, { "as one line", WORDS } }) do
  local cost = measure(nothing, deltas(case[2], 50000, 0), true)
  report("50,000 deltas at once, " .. case[1] .. ": longest stall", cost.stall, "ms", 30)
  report("50,000 deltas at once, " .. case[1] .. ": CPU", cost.cpu, "s", 0.37)
end
local steady = deltas(PROSE, 5000, 2)
report("500 deltas a second for 10 s: CPU", measure(nothing, steady, false).cpu, "s", 0.5)
local after = measure(deltas(LINES, 50000, 0), steady, false)
report("500 deltas a second for 10 s, after 50,000 lines: CPU", after.cpu, "s", 0.5)

io.write(vim.json.encode(figures), "\n")
