---Paces drawing: the first change after a pause is drawn at once, and a stream a few times a second.
local M = {}

local FRAME_MS = 66
local CLOCK_MS = 1000

local frame = assert(vim.uv.new_timer())
local clock = assert(vim.uv.new_timer())
local scheduled, last_drawn = false, 0

---@type table<agentabi.Conversation, true>
local stale = {}
---More than an answer's text has changed.
local restructured = false
---@type table[]
local results = {}

local function redraw_status()
  require("agentabi.ui.sidebar").update_titles()
  vim.cmd("redrawstatus!")
end

local function draw_structure()
  require("agentabi.tree").draw()
  require("agentabi.asks").close_if_withdrawn()
  redraw_status()
  if #require("agentabi.state").active() == 0 then
    clock:stop()
  elseif not clock:is_active() then
    clock:start(CLOCK_MS, CLOCK_MS, vim.schedule_wrap(redraw_status))
  end
end

---@type fun(delay: integer)
local schedule

local function draw()
  scheduled, last_drawn = false, vim.uv.now()
  for conversation in pairs(stale) do
    stale[conversation] = not require("agentabi.panel").draw(conversation) or nil
  end
  if restructured then
    restructured = false
    draw_structure()
  end
  if next(stale) then
    return schedule(1) -- A burst is drawn in slices, with the user's keys in between.
  end
  while #results > 0 do
    local options =
      { pattern = "AgentabiRunDone", data = table.remove(results, 1), modeline = false }
    vim.api.nvim_exec_autocmds("User", options)
  end
end

local draw_soon = vim.schedule_wrap(draw)

function schedule(delay)
  if not scheduled then
    scheduled = true
    frame:start(delay, 0, draw_soon)
  end
end

---@param conversation agentabi.Conversation
---@param structure boolean More than the answer's text has changed.
function M.changed(conversation, structure)
  stale[conversation] = true
  restructured = restructured or structure
  schedule(math.max(0, last_drawn + FRAME_MS - vim.uv.now()))
end

---Fires `User AgentabiRunDone` once all of the run is drawn.
---@param result table
function M.finished(result)
  table.insert(results, result)
  scheduled = false
  schedule(0)
end

return M
