---A conversation in a buffer: for each run a head, its answer and a foot, then one empty line.
local answers = require("agentabi.panel.answer")
local frame = require("agentabi.panel.frame")
local rows = require("agentabi.ui.rows")

local M = {}

local api = vim.api

---The most text drawn between two chances to handle the user's keys.
local SLICE_BYTES = 32 * 1024
---The most runs added likewise, when a long conversation is opened.
local SLICE_RUNS = 40
local HUGE_LINE_BYTES = 8 * 1024

---@class agentabi.Passage
---@field run agentabi.Run
---@field view? agentabi.RunView The one that is drawn.
---@field head agentabi.Row[]
---@field answer agentabi.Answer
---@field foot agentabi.Row[]

---@class agentabi.Transcript
---@field buf integer
---@field conversation agentabi.Conversation
---@field passages agentabi.Passage[]
---@field behind? boolean More slices are about to be drawn.
---@field has_huge_line? boolean

---@param passage agentabi.Passage
---@return integer
local function height(passage)
  return #passage.head + passage.answer.count + #passage.foot
end

---Brings the buffer closer to the conversation, by one slice.
---@param transcript agentabi.Transcript
---@return boolean complete
function M.draw(transcript)
  local buf, passages, runs = transcript.buf, transcript.passages, transcript.conversation.runs
  local top, budget, added = 0, SLICE_BYTES, 0
  for index = 1, #runs + 1 do
    local run = runs[index]
    if passages[index] and passages[index].run ~= run then
      -- The queue has changed. It comes last and is short, so draw it afresh.
      rows.write(buf, top, api.nvim_buf_line_count(buf) - 1, {})
      passages = vim.list_slice(passages, 1, index - 1)
      transcript.passages = passages
    end
    if not run then
      break
    end
    if not passages[index] then
      passages[index], added =
        { run = run, head = {}, answer = answers.new(), foot = {} }, added + 1
    end
    local passage = passages[index]
    local changed = passage.view ~= run.view
    if changed then
      local head, foot = frame.head(run), frame.foot(run)
      rows.update(buf, top, passage.head, head)
      rows.update(buf, top + #head + passage.answer.count, passage.foot, foot)
      passage.view, passage.head, passage.foot = run.view, head, foot
    end
    if changed or passage.answer.piece <= #run.text then
      budget = answers.extend(passage.answer, run, buf, top + #passage.head, budget)
      transcript.has_huge_line = transcript.has_huge_line or passage.answer.width > HUGE_LINE_BYTES
    end
    if budget <= 0 or added >= SLICE_RUNS then
      return false
    end
    top = top + height(passage)
  end
  return true
end

---Each passage with the row, from 0, of its answer's first line.
---@param transcript agentabi.Transcript
---@return fun(): agentabi.Passage?, integer
function M.each(transcript)
  local index, top = 0, 0
  return function()
    index = index + 1
    local passage = transcript.passages[index]
    local answer_top = passage and top + #passage.head
    top = passage and top + height(passage)
    return passage, answer_top
  end
end

---@param transcript agentabi.Transcript
---@param first integer A buffer line, from 1.
---@param last integer
function M.paint(transcript, first, last)
  for passage, top in M.each(transcript) do
    local from, to = math.max(1, first - top), math.min(passage.answer.count, last - top)
    if from <= to then
      require("agentabi.panel.markdown").paint(passage.answer, transcript.buf, top, from, to)
    end
  end
end

---The run on a buffer line, and the row there if it is not part of the answer.
---@param transcript agentabi.Transcript
---@param line integer
---@return agentabi.Run?, agentabi.Row?
function M.at(transcript, line)
  local run ---@type agentabi.Run?
  for passage, top in M.each(transcript) do
    run = passage.run
    local below = line - top - passage.answer.count
    if below <= #passage.foot then
      return run, passage.head[line - top + #passage.head] or passage.foot[below]
    end
  end
  return run
end

---The code of the block on a buffer line, or else of the nearest one above.
---@param transcript agentabi.Transcript
---@param line integer
---@return string[]?
function M.code(transcript, line)
  local code ---@type string[]?
  for passage, top in M.each(transcript) do
    local block = answers.block_before(passage.answer, line - top)
    if block then
      local last = block.close and block.close - 1 or passage.answer.count
      code = vim.tbl_map(function(text)
        return text:sub(math.min(block.indent, #text:match("^ *")) + 1)
      end, api.nvim_buf_get_lines(transcript.buf, top + block.open, top + last, false))
    end
  end
  return code
end

return M
