---Turns selections, files, diagnostics and the clipboard into items to send with a prompt.
local buffers = require("agentabi.buffers")

local M = {}

local api = vim.api
local anchors = api.nvim_create_namespace("agentabi.context")

---Rows and byte columns from 0; the end is exclusive.
---@alias agentabi.Span [integer, integer, integer, integer]

---@class agentabi.Selection
---@field buf integer
---@field spans agentabi.Span[] One for each line of a block, else just one.

---Where each selection item is now, should its buffer be edited while the prompt is written.
---@type table<agentabi.ContextItem, { buf: integer, marks: integer[], encoding: string }>
local anchored = setmetatable({}, { __mode = "k" })

---@param buf integer
---@param span agentabi.Span
---@param encoding string
---@return lsp.Range
local function to_range(buf, span, encoding)
  ---@param row integer
  ---@param column integer
  ---@return lsp.Position
  local function position(row, column)
    local line = api.nvim_buf_get_lines(buf, row, row + 1, false)[1] or ""
    return { line = row, character = vim.str_utfindex(line, encoding, column, false) }
  end
  return { start = position(span[1], span[2]), ["end"] = position(span[3], span[4]) }
end

---@param first integer From 1.
---@param last integer
---@return agentabi.Selection
local function lines(first, last)
  local span = { first - 1, 0, last - 1, #vim.fn.getline(last) }
  return { buf = api.nvim_get_current_buf(), spans = { span } }
end

---The selection, if Neovim is in a visual mode.
---@return agentabi.Selection?
function M.visual()
  local kind = vim.fn.mode()
  if not kind:find("^[vV\22]") then
    return
  end
  local is_block = kind == "\22"
  if is_block and vim.fn.winsaveview().curswant == vim.v.maxcol then
    kind = kind .. 2 ^ 24 -- After `$`, a block is as wide as its longest line.
  end
  local region = vim.fn.getregionpos(vim.fn.getpos("v"), vim.fn.getpos("."), { type = kind })
  ---@type agentabi.Span[]
  local spans = vim.tbl_map(function(ends)
    local row, first, last = ends[1][2], ends[1][3], ends[2][3]
    if first == 0 then -- The line ends before the selection begins.
      local length = #vim.fn.getline(row)
      return { row - 1, length, row - 1, length }
    end
    return { row - 1, first - 1, row - 1, last }
  end, region)
  if not is_block then
    spans = { { spans[1][1], spans[1][2], spans[#spans][3], spans[#spans][4] } }
  end
  return { buf = api.nvim_get_current_buf(), spans = spans }
end

---The exact selection that a command was given, and otherwise its range of lines.
---@param command vim.api.keyset.create_user_command.command_args
---@return agentabi.Selection?
function M.of_command(command)
  local view = vim.fn.winsaveview()
  if command.range > 0 then
    -- A command is told its line numbers, but not whether they came from `'<,'>`.
    local typed = vim.fn.histget(":")
    local numbered = typed:find("^[%d%%.$]%S*%s*Agent") and vim.endswith(typed, command.args)
    local marked = command.line1 == vim.fn.line("'<") and command.line2 == vim.fn.line("'>")
    if numbered or not marked or vim.fn.visualmode() == "" then
      return lines(command.line1, command.line2)
    end
    vim.cmd("normal! gv")
  end
  local selection = M.visual()
  if selection then
    vim.cmd("normal! \27")
    vim.fn.winrestview(view)
  end
  return selection
end

---@param item agentabi.ContextItem
---@param ranges lsp.Range[]
local function set_ranges(item, ranges)
  item.range = { start = ranges[1].start, ["end"] = ranges[#ranges]["end"] }
  item.parts = #ranges > 1 and ranges or nil
end

---@param selection agentabi.Selection
---@param encoding string
---@return agentabi.ContextItem
function M.selection(selection, encoding)
  local buf, spans = selection.buf, selection.spans
  if not buffers.is_file(buf) then
    local parts = vim.tbl_map(function(span)
      return table.concat(api.nvim_buf_get_text(buf, span[1], span[2], span[3], span[4], {}), "\n")
    end, spans)
    local name = vim.fn.bufname(buf)
    local label = ("%s:%d-%d"):format(
      name == "" and "[No Name]" or name,
      spans[1][1] + 1,
      spans[#spans][3] + 1
    )
    return { type = "text", label = label, text = table.concat(parts, "\n") }
  end
  local item, ranges, marks = { type = "selection", uri = vim.uri_from_bufnr(buf) }, {}, {}
  for index, span in ipairs(spans) do
    ranges[index] = to_range(buf, span, encoding)
    local finish = { end_row = span[3], end_col = span[4], strict = false }
    marks[index] = api.nvim_buf_set_extmark(buf, anchors, span[1], span[2], finish)
  end
  set_ranges(item, ranges)
  anchored[item] = { buf = buf, marks = marks, encoding = encoding }
  return item
end

---Moves each selection's range to where its text is now.
---@param items agentabi.ContextItem[]
function M.refresh(items)
  for _, item in ipairs(items) do
    local anchor = anchored[item]
    if anchor and api.nvim_buf_is_loaded(anchor.buf) then
      local ranges = {}
      for _, id in ipairs(anchor.marks) do
        local mark = api.nvim_buf_get_extmark_by_id(anchor.buf, anchors, id, { details = true })
        if mark[3] then
          local span = { mark[1], mark[2], mark[3].end_row, mark[3].end_col }
          table.insert(ranges, to_range(anchor.buf, span, anchor.encoding))
        end
      end
      if #ranges > 0 then
        set_ranges(item, ranges)
      end
    end
  end
end

---Diagnostics from every source, on the given lines.
---@param buf integer
---@param first integer From 0.
---@param last integer
---@param encoding string
---@return lsp.Diagnostic[]
function M.diagnostics(buf, first, last, encoding)
  local found = {}
  for _, it in ipairs(vim.diagnostic.get(buf)) do
    local span = { it.lnum, it.col, it.end_lnum or it.lnum, it.end_col or it.col }
    if span[1] <= last and span[3] >= first then
      table.insert(found, {
        range = to_range(buf, span, encoding),
        message = it.message,
        severity = it.severity,
        source = it.source,
        code = it.code ~= vim.NIL and it.code or nil,
      })
    end
  end
  return found
end

---The server tells an image from text.
---@param path string
---@return agentabi.ContextItem
function M.file(path)
  return { type = "file", uri = vim.uri_from_fname(vim.fs.abspath(vim.fs.normalize(path))) }
end

local PASTE_IMAGE = {
  { "wl-paste", "--type", "image/png" },
  { "xclip", "-selection", "clipboard", "-target", "image/png", "-out" },
  { "pngpaste", "-" },
}

---Neovim's own clipboard carries only text.
---@return agentabi.ContextItem?
function M.clipboard_image()
  for _, command in ipairs(PASTE_IMAGE) do
    local pasted = vim.fn.executable(command[1]) == 1 and vim.system(command):wait(3000)
    if pasted and pasted.code == 0 and vim.startswith(pasted.stdout, "\137PNG") then
      return { type = "image", mime = "image/png", data = vim.base64.encode(pasted.stdout) }
    end
  end
end

return M
