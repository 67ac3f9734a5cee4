---Scratch buffers, their keys, and the windows that show them.
local async = require("agentabi.async")
local rows = require("agentabi.ui.rows")

local M = {}

local api = vim.api

---The key, what it does, and its line in `g?`.
---@class agentabi.Key
---@field [1] string
---@field [2] async fun()
---@field [3] string
---@field hint? string A word for the window's edge.
---@field mode? string[]

---A read-only buffer in which no text can act as a modeline. It goes when its window closes.
---@param filetype? string
---@param name? string
---@return integer
function M.scratch(filetype, name)
  local buf = api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden = "wipe"
  vim.bo[buf].modeline = false
  vim.bo[buf].modifiable = false
  vim.bo[buf].undolevels = -1
  if name then
    api.nvim_buf_set_name(buf, ("agentabi://%d/%s"):format(buf, (name:gsub("%c", " "))))
  end
  if filetype then
    vim.bo[buf].filetype = filetype
  end
  return buf
end

---@param buf integer
---@param text string
function M.fill(buf, text)
  rows.edit(buf, function()
    api.nvim_buf_set_lines(buf, 0, -1, false, vim.split(text:gsub("\r?\n$", ""), "\r?\n"))
  end)
end

---Makes text literal in 'winbar' and 'statusline'.
---@param text string
---@return string
function M.literal(text)
  return (rows.fit(text, 200):gsub("%c", " "):gsub("%%", "%%%%"))
end

---@param keys agentabi.Key[]
---@return string
function M.hints(keys)
  local hints = {}
  for _, key in ipairs(keys) do
    hints[#hints + 1] = key.hint and key[1] .. " " .. key.hint
  end
  return " " .. table.concat(hints, " · ") .. " "
end

---Sets options for the window's present buffer only, over those of a plain text view.
---@param win integer
---@param options table<string, any>
function M.dress(win, options)
  local plain = {
    number = false,
    relativenumber = false,
    signcolumn = "no",
    foldcolumn = "0",
    foldenable = false,
    statuscolumn = " ",
    colorcolumn = "",
    cursorline = false,
    list = false,
    spell = false,
    scrolloff = 0,
    wrap = true,
    linebreak = true,
    breakindent = true,
    fillchars = "eob: ",
  }
  for name, value in pairs(vim.tbl_extend("force", plain, options)) do
    api.nvim_set_option_value(name, value, { win = win, scope = "local" })
  end
end

---@param win? integer
function M.close(win)
  if win and api.nvim_win_is_valid(win) and not pcall(api.nvim_win_close, win, true) then
    api.nvim_win_call(win, vim.cmd.enew) -- The last window cannot be closed.
  end
end

---@param buf integer
---@param title string
---@param keys agentabi.Key[]
---@return integer
function M.float(buf, title, keys)
  local width = math.max(1, math.min(88, vim.o.columns - 4))
  local win = api.nvim_open_win(buf, true, {
    relative = "editor",
    row = 0,
    col = 0,
    width = width,
    height = 1,
    border = vim.o.winborder:find("^none$") and "rounded"
      or vim.o.winborder == "" and "rounded"
      or nil,
    title = " " .. rows.fit(title:gsub("%c", " "), width - 2) .. " ",
    footer = { { M.hints(keys), "AgentabiMuted" } },
    footer_pos = "right",
  })
  M.dress(win, { winbar = "", winhighlight = "NormalFloat:Normal,FloatBorder:AgentabiMuted" })
  local height = math.max(1, math.min(api.nvim_win_text_height(win, {}).all, vim.o.lines - 6))
  api.nvim_win_set_config(win, {
    relative = "editor",
    row = (vim.o.lines - height) / 2 - 2,
    col = (vim.o.columns - width) / 2 - 1,
    height = height,
  })
  return win
end

---@param keys agentabi.Key[]
local function show_help(keys)
  local buf = M.scratch()
  local list = vim.tbl_map(function(key)
    return { { ("%-8s"):format(key[1]), "AgentabiKey" }, { key[3] } }
  end, keys)
  rows.write(buf, 0, -1, list)
  local close = { "q", vim.cmd.close, "Close", hint = "close" }
  M.map(buf, { close, { "<Esc>", vim.cmd.close, "Close" } })
  M.float(buf, "Keys", { close })
end

---The key that lists `keys`.
---@param keys agentabi.Key[]
---@return agentabi.Key[]
function M.with_help(keys)
  local function help()
    show_help(keys)
  end
  table.insert(keys, { "g?", help, "List these keys", hint = "keys" })
  return keys
end

---Maps keys in one buffer, except those that the user has mapped there on FileType.
---@param buf integer
---@param keys agentabi.Key[]
---@return string[] mapped
function M.map(buf, keys)
  local mapped, taken = {}, {}
  for _, mapping in ipairs(api.nvim_buf_get_keymap(buf, "n")) do
    taken[vim.keycode(mapping.lhs)] = true
  end
  for _, key in ipairs(keys) do
    if not taken[vim.keycode(key[1])] then
      vim.keymap.set(key.mode or "n", key[1], function()
        async.run(key[2])
      end, { buffer = buf, desc = key[3], nowait = true })
      table.insert(mapped, key[1])
    end
  end
  return mapped
end

---The window in this tab page whose buffer has the file type.
---@param filetype string
---@return integer?
function M.find(filetype)
  return vim.iter(api.nvim_tabpage_list_wins(0)):find(function(win)
    return vim.bo[api.nvim_win_get_buf(win)].filetype == filetype
  end)
end

---The window in which the user edits: this one, the one before, or any.
---@return integer?
function M.code_window()
  local candidates = { api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")) }
  return vim.iter(vim.list_extend(candidates, api.nvim_tabpage_list_wins(0))):find(function(win)
    return win ~= 0
      and vim.fn.win_gettype(win) == ""
      and vim.bo[api.nvim_win_get_buf(win)].buftype == ""
  end)
end

---@param location agentabi.Location
function M.jump(location)
  local win = M.code_window()
  if win then
    api.nvim_set_current_win(win)
  else
    vim.cmd("topleft vnew")
  end
  vim.cmd("normal! m'")
  local buf = vim.fn.bufadd(location.path)
  vim.bo[buf].buflisted = true
  api.nvim_win_set_buf(0, buf)
  if location.line then
    vim.fn.setcursorcharpos({ math.min(location.line, vim.fn.line("$")), location.column or 1 })
    vim.cmd("normal! zv")
  end
end

---Opens text from the server in a read-only split.
---@param document agentabi.Document
function M.show_document(document)
  local code = M.code_window()
  local buf = M.scratch(nil, document.title)
  api.nvim_open_win(buf, true, { split = "below", win = code or -1 })
  if document.path then
    -- Read, not edited: the file is the agent's output, and must not bring modelines.
    rows.edit(buf, function()
      vim.cmd("silent noautocmd keepalt 0read " .. vim.fn.fnameescape(document.path))
    end)
  else
    M.fill(buf, document.text)
  end
  M.map(buf, { { "q", vim.cmd.close, "Close" } })
  vim.bo[buf].filetype = document.language
  vim.wo[0][0].winbar = " " .. M.literal(document.title) .. "%=%#AgentabiMuted#q close "
end

return M
