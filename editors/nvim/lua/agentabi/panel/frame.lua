---The lines that the panel shows above and below a run's answer.
local rows = require("agentabi.ui.rows")
local state = require("agentabi.state")

local M = {}

---@param run agentabi.Run
---@return agentabi.Row[]
function M.head(run)
  local view, queued = run.view, state.is_queued(run)
  local list = {} ---@type agentabi.Row[]
  if view.divider then
    list = { { { "── " .. view.divider .. " ──", "AgentabiWaiting" } }, {} }
  end
  local function manage()
    require("agentabi.runs").manage_queued(run)
  end
  for index, line in ipairs(vim.split(view.prompt, "\r?\n", { trimempty = true })) do
    table.insert(list, {
      { index == 1 and "❯ " or "  ", "AgentabiKey" },
      { line, queued and "AgentabiMuted" or nil },
      line_hl = "AgentabiPrompt",
      action = queued and manage or nil,
    })
  end
  for _, label in ipairs(view.attachments) do
    table.insert(list, { { "  + " .. label, "AgentabiMuted" }, line_hl = "AgentabiPrompt" })
  end
  if queued then
    local label = view.phase == "paused" and "Paused, not sent" or "Queued, not sent yet"
    table.insert(
      list,
      { rows.signs.pending, { label }, { "  :AgentQueue", "AgentabiKey" }, action = manage }
    )
  else
    vim.list_extend(list, { {}, { { view.heading, "AgentabiAgent" } } })
  end
  return list
end

local ENDINGS = { success = "done", cancelled = "cancelled", interrupted = "cancelled" }

---@param run agentabi.Run
---@return agentabi.Row[]
function M.foot(run)
  local view = run.view
  local list = { {} } ---@type agentabi.Row[]
  if state.is_queued(run) then
    return list
  end
  for _, ask in ipairs(view.asks) do
    table.insert(list, {
      rows.signs.waiting,
      { ask.title, "AgentabiWaiting" },
      { "  :AgentAnswer", "AgentabiKey" },
      action = function()
        require("agentabi.asks").open(run, ask)
      end,
    })
  end
  rows.add_text(list, view.problem or "", "AgentabiError")
  local sign = view.phase == "done" and (ENDINGS[view.status] or "failed") or "running"
  local footer = view.footer ~= "" and view.footer or view.status_text
  if view.activity and view.phase ~= "done" then
    footer = view.activity .. " · " .. footer
  end
  table.insert(list, { rows.signs[sign], { footer, "AgentabiMuted" } })
  rows.add_text(list, run.verdict or "", "AgentabiMuted")
  for _, offer in ipairs(view.offers) do
    table.insert(list, {
      { "→ " .. offer.label, "AgentabiKey" },
      action = function()
        require("agentabi.runs").take_offer(run, offer)
      end,
    })
  end
  table.insert(list, {})
  return list
end

return M
