---Neovim's own diff view, in a tab page of its own.
local windows = require("agentabi.ui.windows")

local M = {}

local api = vim.api

---@class agentabi.DiffView
---@field tab integer
---@field left integer
---@field right integer

---@return agentabi.DiffView
function M.open()
  vim.cmd("tab sbuffer " .. windows.scratch())
  local left = api.nvim_get_current_win()
  local right = api.nvim_open_win(windows.scratch(), true, { split = "right" })
  return { tab = api.nvim_get_current_tabpage(), left = left, right = right }
end

---@param view agentabi.DiffView
---@return boolean
function M.is_open(view)
  return api.nvim_win_is_valid(view.left) and api.nvim_win_is_valid(view.right)
end

---@param view agentabi.DiffView
function M.close(view)
  if api.nvim_tabpage_is_valid(view.tab) then
    local was_current = view.tab == api.nvim_get_current_tabpage()
    local previous = api.nvim_list_tabpages()[vim.fn.tabpagenr("#")]
    vim.iter(api.nvim_tabpage_list_wins(view.tab)):each(windows.close)
    if was_current and previous and api.nvim_tabpage_is_valid(previous) then
      api.nvim_set_current_tabpage(previous)
    end
  end
end

---A read-only buffer for one side. It has colours but no file type, so no language server or
---formatter takes it for the real file.
---@param side agentabi.Side
---@param path string
---@return integer
function M.buffer(side, path)
  local buf = windows.scratch(nil, side.label)
  windows.fill(buf, side.text)
  vim.bo[buf].syntax = vim.filetype.match({ filename = path, buf = buf }) or ""
  return buf
end

---@param win integer
---@param buf integer
---@param title string
---@param statusline? string
function M.show(win, buf, title, statusline)
  api.nvim_win_call(win, function()
    vim.cmd.diffoff()
    api.nvim_win_set_buf(win, buf)
    vim.cmd.diffthis()
  end)
  vim.wo[win][0].winbar = " " .. windows.literal(title)
  if statusline then
    vim.wo[win][0].statusline = statusline
  end
end

return M
