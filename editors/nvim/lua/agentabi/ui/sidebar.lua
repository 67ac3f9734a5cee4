---The column that holds the panel, the tree and the prompt box. It never takes the focus by itself.
local config = require("agentabi.config")
local rows = require("agentabi.ui.rows")
local state = require("agentabi.state")
local windows = require("agentabi.ui.windows")

local M = {}

local api = vim.api

local TREE_SHARE = 0.28
local MIN_TITLE = 8

---The conversation on show. There is none while a new one's first prompt is being written.
---@type agentabi.Conversation?
M.shown = nil

---@param conversation agentabi.Conversation
---@return boolean
function M.shows(conversation)
  return M.shown == conversation and M.is_open()
end

---@return boolean
function M.is_open()
  return windows.find("agentabi") ~= nil
end

function M.update_titles()
  local win = windows.find("agentabi")
  if not win then
    return
  end
  local run = state.latest(M.shown)
  local title = M.shown and (M.shown.title or run and M.shown.runs[1].view.prompt:match("[^\n]*"))
  local width = api.nvim_win_get_width(win) - 4
  local status = rows.fit(run and require("agentabi.status").of(run) or "", width - MIN_TITLE)
  local room = width - api.nvim_strwidth(status)
  local group = run and run.view.phase == "waiting" and "AgentabiWaiting" or "AgentabiMuted"
  vim.wo[win][0].winbar = (" %s%%=%%#%s# %s%%< "):format(
    windows.literal(rows.fit(title or "New conversation", room)),
    group,
    windows.literal(status)
  )
end

---@param conversation? agentabi.Conversation
function M.show(conversation)
  M.shown = conversation
  local win = windows.find("agentabi")
  if win then
    require("agentabi.panel").show(win, conversation)
    M.update_titles()
  end
  require("agentabi.tree").draw()
end

---Makes a conversation the one that commands act on.
---@param conversation? agentabi.Conversation
function M.switch(conversation)
  state.current = conversation
  M.show(conversation)
end

function M.open()
  local panel = windows.find("agentabi")
  if not panel then
    local width = config.options.width
    panel = api.nvim_open_win(require("agentabi.panel").buffer(M.shown), false, {
      split = config.options.side,
      win = -1,
      width = math.floor(width < 1 and width * vim.o.columns or width),
    })
  end
  if not windows.find("agentabi-tree") then
    local tree = require("agentabi.tree")
    local height = math.max(3, math.floor(api.nvim_win_get_height(panel) * TREE_SHARE))
    tree.dress(
      api.nvim_open_win(tree.buffer(), false, { split = "below", win = panel, height = height })
    )
  end
  M.show(M.shown)
end

function M.close()
  for _, filetype in ipairs({ "agentabi-prompt", "agentabi-tree", "agentabi" }) do
    windows.close(windows.find(filetype))
  end
  M.shown = state.current
end

function M.toggle()
  if M.is_open() then
    M.close()
  else
    M.open()
  end
end

-- Quitting the last window of the user's own should not leave ours behind.
api.nvim_create_autocmd("QuitPre", {
  group = api.nvim_create_augroup("agentabi.sidebar", {}),
  callback = function()
    local others = vim.tbl_filter(function(win)
      local filetype = vim.bo[api.nvim_win_get_buf(win)].filetype
      return not vim.startswith(filetype, "agentabi") and vim.fn.win_gettype(win) ~= "popup"
    end, api.nvim_tabpage_list_wins(0))
    if #others == 1 and others[1] == api.nvim_get_current_win() then
      M.close()
    end
  end,
})

return M
