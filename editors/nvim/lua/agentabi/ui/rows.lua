---Writes highlighted lines of literal text into a read-only buffer.
require("agentabi.ui.highlights")

local M = {}

local api = vim.api

M.namespace = api.nvim_create_namespace("agentabi.rows")

---Byte columns from 0, and a highlight group.
---@alias agentabi.Highlight [integer, integer, string]

---A list of `{ text, highlight group }` pieces.
---@class agentabi.Row
---@field [integer] [string, string?]
---@field line_hl? string
---@field spans? agentabi.Highlight[]
---@field action? async fun() What <CR> does on it.

---The sign and the highlight group for a step's state.
---@type table<string, [string, string]>
M.signs = {
  pending = { "○ ", "AgentabiMuted" },
  running = { "● ", "AgentabiRunning" },
  waiting = { "◆ ", "AgentabiWaiting" },
  done = { "✓ ", "AgentabiDone" },
  failed = { "✗ ", "AgentabiError" },
  denied = { "⊘ ", "AgentabiWaiting" },
  cancelled = { "■ ", "AgentabiMuted" },
}

---Cuts text to a display width.
---@param text string
---@param width integer
---@return string
function M.fit(text, width)
  local cut = vim.fn.strcharpart(text:gsub("%z", " "), 0, math.max(width, 0) + 1, true)
  if api.nvim_strwidth(cut) <= width then
    return cut
  end
  repeat
    cut = vim.fn.slice(cut, 0, -1)
  until cut == "" or api.nvim_strwidth(cut) < width
  return cut .. "…"
end

---Adds a row for each line of `text`.
---@param list agentabi.Row[]
---@param text string
---@param group? string
function M.add_text(list, text, group)
  for line in vim.gsplit(text, "\r?\n", { trimempty = true }) do
    table.insert(list, { { line, group } })
  end
end

---@param buf integer
---@param change fun()
function M.edit(buf, change)
  vim.bo[buf].modifiable = true
  change()
  vim.bo[buf].modifiable = false
end

---@param buf integer
---@param row integer
---@param spans agentabi.Highlight[]
function M.highlight(buf, row, spans)
  for _, span in ipairs(spans) do
    local options = { end_col = span[2], hl_group = span[3], strict = false }
    api.nvim_buf_set_extmark(buf, M.namespace, row, span[1], options)
  end
end

---Replaces the lines from `first` up to `last`, counted from 0.
---@param buf integer
---@param first integer
---@param last integer
---@param list agentabi.Row[]
function M.write(buf, first, last, list)
  local lines = {}
  for index, row in ipairs(list) do
    local line = ""
    for _, piece in ipairs(row) do
      line = line .. piece[1]
    end
    lines[index] = line:gsub("\n", " ")
  end
  if last ~= first then
    api.nvim_buf_clear_namespace(buf, M.namespace, first, last)
  end
  M.edit(buf, function()
    api.nvim_buf_set_lines(buf, first, last, false, lines)
  end)
  for index, row in ipairs(list) do
    local spans, column = vim.list_slice(row.spans or {}), 0
    for _, piece in ipairs(row) do
      spans[#spans + 1] = piece[2] and { column, column + #piece[1], piece[2] }
      column = column + #piece[1]
    end
    M.highlight(buf, first + index - 1, spans)
    if row.line_hl then
      api.nvim_buf_set_extmark(
        buf,
        M.namespace,
        first + index - 1,
        0,
        { line_hl_group = row.line_hl }
      )
    end
  end
end

---@param a agentabi.Row
---@param b agentabi.Row
---@return boolean
local function looks_same(a, b)
  return a == b or (a.line_hl == b.line_hl and vim.deep_equal({ unpack(a) }, { unpack(b) }))
end

---Turns the rows `old`, which begin at line `first`, into `new`. Lines that stay the same are not
---touched, so a cursor or a selection on them holds.
---@param buf integer
---@param first integer
---@param old agentabi.Row[]
---@param new agentabi.Row[]
function M.update(buf, first, old, new)
  local old_end, new_end = #old, #new
  while old_end > 0 and new_end > 0 and looks_same(old[old_end], new[new_end]) do
    old_end, new_end = old_end - 1, new_end - 1
  end
  local shared = math.min(old_end, new_end)
  for index = 1, shared do
    if not looks_same(old[index], new[index]) then
      M.write(buf, first + index - 1, first + index, { new[index] })
    end
  end
  if old_end ~= new_end then
    M.write(buf, first + shared, first + old_end, vim.list_slice(new, shared + 1, new_end))
  end
end

return M
