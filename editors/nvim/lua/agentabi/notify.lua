local M = {}

---The answer to something that the user just did.
---@param message string
---@param level? integer
function M.say(message, level)
  vim.notify(message, level or vim.log.levels.INFO, { title = "agentabi" })
end

---@param message string
function M.warn(message)
  M.say(message, vim.log.levels.WARN)
end

---@type string?
local latest

local function show_latest()
  if vim.api.nvim_get_mode().mode:find("^[cr]") then
    vim.defer_fn(show_latest, 500)
    return
  end
  local message = assert(latest):gsub("%c+", " ")
  latest = nil
  M.say(require("agentabi.ui.rows").fit(message, vim.v.echospace))
end

---News that arrives while the user may be typing. A long message, or two in a row, would raise a
---"Press ENTER" prompt that swallows a key, so only the latest is shown, cut to one line.
---@param message string
function M.quietly(message)
  if not latest then
    vim.defer_fn(show_latest, 50)
  end
  latest = message
end

return M
