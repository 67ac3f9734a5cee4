---The prompt box's buffer and window, with what the server says it would send.
local sidebar = require("agentabi.ui.sidebar")
local windows = require("agentabi.ui.windows")

local M = {}

local api = vim.api
local notes_namespace = api.nvim_create_namespace("agentabi.prompt")

local MIN_HEIGHT = 5

local buf = -1
---Where the cursor goes back to.
---@type integer?
local origin

---@return string
function M.text()
  local lines = api.nvim_buf_is_loaded(buf) and api.nvim_buf_get_lines(buf, 0, -1, false) or {}
  return vim.trim(table.concat(lines, "\n"))
end

---@param set_up fun(buf: integer) Called for a new buffer.
function M.create(set_up)
  if not api.nvim_buf_is_loaded(buf) then
    buf = windows.scratch("agentabi-prompt", "prompt")
    vim.bo[buf].bufhidden = "hide"
    vim.bo[buf].modifiable = true
    vim.bo[buf].undolevels = vim.go.undolevels
    set_up(buf)
  end
end

---@param text string
function M.set_text(text)
  api.nvim_buf_set_lines(buf, 0, -1, false, vim.split(text, "\r?\n"))
end

---@return integer?
function M.window()
  return windows.find("agentabi-prompt")
end

---@param title string
---@param notes [string, string][] Text and highlight group, shown under the prompt.
function M.annotate(title, notes)
  local win = M.window()
  if not win then
    return
  end
  vim.wo[win][0].winbar = " " .. windows.literal(title)
  -- Virtual lines do not wrap.
  local pattern = ([[\v.{1,%d}(\s|$)|.{%d}]]):format(
    api.nvim_win_get_width(win) - 3,
    api.nvim_win_get_width(win) - 3
  )
  local lines = {}
  for _, note in ipairs(notes) do
    local parts = vim.fn.matchstrlist(vim.split(note[1], "%c+"), pattern) --[[@as table[] ]]
    for _, part in ipairs(parts) do
      table.insert(lines, { { part.text, note[2] } })
    end
  end
  local last = api.nvim_buf_line_count(buf) - 1
  api.nvim_buf_set_extmark(buf, notes_namespace, last, 0, { id = 1, virt_lines = lines })
  local wanted = api.nvim_win_text_height(win, {}).all + 2
  local height = math.max(MIN_HEIGHT, math.min(wanted, math.floor(vim.o.lines / 2)))
  if height ~= api.nvim_win_get_height(win) then
    local tree = windows.find("agentabi-tree")
    local tree_height = tree and api.nvim_win_get_height(tree)
    api.nvim_win_set_height(win, height)
    if tree and tree_height then
      api.nvim_win_set_height(tree, tree_height)
    end
  end
end

---@param hints string
function M.enter(hints)
  local win = M.window()
  if api.nvim_get_current_win() ~= win then
    origin = api.nvim_get_current_win()
  end
  sidebar.open()
  if not win then
    win = api.nvim_open_win(
      buf,
      false,
      { split = "below", win = windows.find("agentabi"), height = MIN_HEIGHT }
    )
    windows.dress(win, { winfixheight = true, winfixwidth = true, statusline = hints })
  end
  api.nvim_set_current_win(win)
  if api.nvim_buf_line_count(buf) < MIN_HEIGHT then
    api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(buf), 0 })
    vim.cmd("startinsert!")
  else
    api.nvim_win_set_cursor(win, { 1, 0 })
  end
end

function M.leave()
  local win = M.window()
  if api.nvim_get_current_win() == win and origin and api.nvim_win_is_valid(origin) then
    api.nvim_set_current_win(origin)
  end
  windows.close(win)
end

return M
