---One run's answer as buffer lines: appends what has streamed in, and notes where the code is.
local rows = require("agentabi.ui.rows")

local M = {}

local api = vim.api

---Neovim's work for each change grows with the line, so a longer one goes on in a new buffer line.
local MAX_LINE_BYTES = 1024 * 1024

---Lines count from 1 within the answer.
---@class agentabi.Block
---@field open integer The opening fence.
---@field close? integer The closing fence.
---@field fence string
---@field indent integer
---@field language string

---@class agentabi.Answer
---@field count integer Lines in the buffer.
---@field width integer Bytes in the last of them.
---@field piece integer The piece of the run's text to read next.
---@field offset integer Bytes of that piece already read.
---@field held string Final line breaks, held back until text follows them.
---@field scanned integer Lines already searched for fences.
---@field blocks agentabi.Block[]
---@field painted table<integer, boolean>

---@return agentabi.Answer
function M.new()
  return {
    count = 0,
    width = 0,
    piece = 1,
    offset = 0,
    held = "",
    scanned = 0,
    blocks = {},
    painted = {},
  }
end

---@param answer agentabi.Answer
---@param text string[]
---@param budget integer
---@return string
local function read(answer, text, budget)
  local taken = {}
  while budget > 0 and answer.piece <= #text do
    local piece = text[answer.piece]
    local last = math.min(#piece, answer.offset + budget)
    while last < #piece and piece:find("^[\128-\191]", last + 1) do
      last = last + 1
    end
    taken[#taken + 1] = piece:sub(answer.offset + 1, last)
    budget, answer.offset = budget - (last - answer.offset), last
    if last == #piece then
      answer.piece, answer.offset = answer.piece + 1, 0
    end
  end
  return table.concat(taken)
end

---@param answer agentabi.Answer
---@param line string The whole of the next line.
local function scan(answer, line)
  answer.scanned = answer.scanned + 1
  local indent, fence, info = line:match("^( *)(```+)([^`]*)$")
  if not fence then
    indent, fence, info = line:match("^( *)(~~~+)(.*)$")
  end
  if not fence then
    return
  end
  local block = answer.blocks[#answer.blocks]
  if not block or block.close then
    local language = info:match("[%w_]+") or ""
    table.insert(
      answer.blocks,
      { open = answer.scanned, fence = fence, indent = #indent, language = language }
    )
  elseif
    vim.startswith(fence, block.fence)
    and not info:find("%S")
    and #indent < block.indent + 4
  then
    block.close = answer.scanned
  end
  answer.painted[answer.scanned] = nil
end

---@param answer agentabi.Answer
---@param buf integer
---@param top integer The answer's first row, from 0.
---@param lines string[] The first one continues the last line.
local function append(answer, buf, top, lines)
  if answer.width > MAX_LINE_BYTES and lines[1] ~= "" then
    table.insert(lines, 1, "")
  end
  rows.edit(buf, function()
    if answer.count == 0 then
      api.nvim_buf_set_lines(buf, top, top, false, lines)
    else
      local row = top + answer.count - 1
      api.nvim_buf_set_text(buf, row, answer.width, row, answer.width, lines)
    end
  end)
  answer.painted[answer.count] = nil
  answer.count = math.max(answer.count, 1) + #lines - 1
  answer.width = (#lines == 1 and answer.width or 0) + #lines[#lines]
end

---Draws up to `budget` bytes more of the run's text.
---@param answer agentabi.Answer
---@param run agentabi.Run
---@param buf integer
---@param top integer
---@param budget integer
---@return integer left What remains of the budget.
function M.extend(answer, run, buf, top, budget)
  local fresh = read(answer, run.text, budget)
  if fresh ~= "" then
    local text = answer.held .. fresh
    local last = #text
    while last > 0 and text:find("^[\r\n]", last) do
      last = last - 1
    end
    answer.held = text:sub(last + 1)
    if last > 0 then
      append(
        answer,
        buf,
        top,
        vim.split(text:sub(1, last):gsub("\r\n", "\n"), "\n", { plain = true })
      )
    end
  end
  local ended = answer.held ~= "" or (not run.live and answer.piece > #run.text)
  local whole = ended and answer.count or answer.count - 1
  if whole > answer.scanned then
    for _, line in ipairs(api.nvim_buf_get_lines(buf, top + answer.scanned, top + whole, false)) do
      scan(answer, line)
    end
  end
  return budget - #fresh
end

---The last code block that opens on or before a line.
---@param answer agentabi.Answer
---@param line integer
---@return agentabi.Block?
function M.block_before(answer, line)
  for index = #answer.blocks, 1, -1 do
    if answer.blocks[index].open <= line then
      return answer.blocks[index]
    end
  end
end

return M
