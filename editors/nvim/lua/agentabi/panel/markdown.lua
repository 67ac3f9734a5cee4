---Highlights an answer's Markdown, a line at a time and only where it is on screen. A parser on
---the whole buffer would make each delta cost more as the transcript grows.
local answers = require("agentabi.panel.answer")
local rows = require("agentabi.ui.rows")

local M = {}

local api = vim.api

local MAX_STYLED_BYTES = 3000
---Lines of code above the screen that are read to find an open string or comment.
local CODE_CONTEXT = 20

---Some packages of Neovim leave out its parsers.
local HAS_PARSER = vim.treesitter.language.add("markdown_inline")

local INLINE = [[
  (code_span) @markup.raw
  (emphasis) @markup.italic
  (strong_emphasis) @markup.strong
  (inline_link (link_text) @markup.link.label)
  [(code_span_delimiter) (emphasis_delimiter)] @conceal
  (inline_link ["[" "]" "(" ")" (link_destination) (link_title)] @conceal)
]]

---@param buf integer
---@param row integer
---@param column integer
---@param options vim.api.keyset.set_extmark
local function mark(buf, row, column, options)
  api.nvim_buf_set_extmark(buf, rows.namespace, row, column, options)
end

---@param buf integer
---@param row integer
---@param line string
---@param conceal boolean
local function paint_inline(buf, row, line, conceal)
  local options = { injections = { markdown_inline = "" } }
  local tree = vim.treesitter.get_string_parser(line, "markdown_inline", options):parse()[1]
  local query = vim.treesitter.query.parse("markdown_inline", INLINE)
  for id, node in query:iter_captures(tree:root(), line) do
    local _, first, _, last = node:range()
    if query.captures[id] ~= "conceal" then
      mark(buf, row, first, { end_col = last, hl_group = "@" .. query.captures[id] })
    elseif conceal then
      mark(buf, row, first, { end_col = last, conceal = "" })
    end
  end
end

---@param buf integer
---@param row integer
---@param line string
local function paint_prose(buf, row, line)
  local heading, bullet = line:match("^#+ +"), line:match("^( *)[-*+] ")
  local is_table = line:find("^ *|") ~= nil
  if heading then
    mark(buf, row, 0, { end_col = #heading, conceal = "" })
    mark(buf, row, 0, { end_col = #line, hl_group = "@markup.heading" })
  elseif bullet then
    mark(
      buf,
      row,
      #bullet,
      { virt_text = { { "•", "@markup.list" } }, virt_text_pos = "overlay" }
    )
  elseif line:find("^ *>") or line:find("^[ |:]*%-%-%-[ |:-]*$") then
    mark(buf, row, 0, { end_col = #line, hl_group = "AgentabiMuted" })
  end
  if HAS_PARSER and line:find("[`*_[]") then
    -- Hiding marks would put a table's columns out of line.
    paint_inline(buf, row, line, not is_table)
  end
end

---@param buf integer
---@param top integer
---@param block agentabi.Block
---@param first integer
---@param last integer
local function paint_code(buf, top, block, first, last)
  local from = math.max(block.open + 1, first - CODE_CONTEXT)
  local lines = api.nvim_buf_get_lines(buf, top + from - 1, top + last, false)
  local spans =
    require("agentabi.ui.syntax").spans(block.language, lines, math.max(1, first - from + 1))
  for line = first, last do
    local row = top + line - 1
    mark(buf, row, 0, { line_hl_group = "AgentabiCode" })
    if line == block.open or line == block.close then
      rows.highlight(buf, row, { { 0, MAX_STYLED_BYTES, "AgentabiMuted" } })
      mark(
        buf,
        row,
        block.indent,
        { end_col = block.indent + #block.fence, conceal = "", strict = false }
      )
    else
      rows.highlight(buf, row, spans[line - from + 1] or {})
    end
  end
end

---Paints those of the answer's lines from `first` to `last` that are new or have changed.
---@param answer agentabi.Answer
---@param buf integer
---@param top integer The answer's first row, from 0.
---@param first integer From 1.
---@param last integer
function M.paint(answer, buf, top, first, last)
  local line = first
  while line <= last do
    local finish = line
    if not answer.painted[line] then
      local block = answers.block_before(answer, line)
      local in_code = block and line <= (block.close or line)
      finish = block and in_code and math.min(block.close or last, last) or line
      api.nvim_buf_clear_namespace(buf, rows.namespace, top + line - 1, top + finish)
      if block and in_code then
        paint_code(buf, top, block, line, finish)
      elseif line < answer.count or answer.width <= MAX_STYLED_BYTES then
        local text = api.nvim_buf_get_lines(buf, top + line - 1, top + line, false)[1]
        if #text <= MAX_STYLED_BYTES then
          paint_prose(buf, top + line - 1, text)
        end
      end
      for done = line, finish do
        answer.painted[done] = true
      end
    end
    line = finish + 1
  end
end

return M
