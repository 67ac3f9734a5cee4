---What the agents are doing, in one line.
local state = require("agentabi.state")

local M = {}

---A step that has lasted this long shows its own time too.
local SLOW_STEP_SECONDS = 10

---What to show before any run. Absent until a statusline first asks.
---@type string?
local idle

---@param since integer Milliseconds since 1970.
---@return integer
local function seconds_since(since)
  local seconds, microseconds = vim.uv.gettimeofday()
  return math.max(0, math.floor(seconds + microseconds / 1e6 - since / 1e3))
end

---@param seconds integer
---@return string
local function clock(seconds)
  return ("%d:%02d"):format(seconds / 60, seconds % 60)
end

---@param run agentabi.Run
---@return string
function M.of(run)
  local view = run.view
  if not run.live then
    return view.status_text
  end
  local parts = { view.status_text, clock(seconds_since(view.started)) }
  if view.activity then
    local lasted = seconds_since(view.activity_started)
    local suffix = lasted >= SLOW_STEP_SECONDS and " for " .. clock(lasted) or ""
    table.insert(parts, require("agentabi.ui.rows").fit(view.activity, 40) .. suffix)
  end
  return table.concat(parts, " · ")
end

local function ask_server()
  require("agentabi.server").send("agents", {}, function(problem, result)
    idle = problem and "agentabi: no server (:checkhealth agentabi)"
      or result.status .. (result.problem and " (:checkhealth agentabi)" or "")
    vim.cmd("redrawstatus!")
  end)
end

---@return string
function M.line()
  local active, text = state.active(), nil
  local run = active[1] or state.latest(state.current)
  if #active > 1 then
    text = vim
      .iter(active)
      :map(function(each)
        return each.view.status_text
      end)
      :join(" | ")
  elseif run then
    text = M.of(run)
  elseif not idle then
    idle = ""
    vim.schedule(ask_server)
  end
  -- Some statusline plugins evaluate a component's `%` items and some do not, so no escape suits
  -- all. The full-width sign is plain text in each.
  return ((text or idle or ""):gsub("%c", " "):gsub("%%", "％"))
end

return M
