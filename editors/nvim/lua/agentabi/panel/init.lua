---The panel: one buffer for each conversation, in windows that follow its end until scrolled.
local keys = require("agentabi.panel.keys")
local rows = require("agentabi.ui.rows")
local transcripts = require("agentabi.panel.transcript")
local windows = require("agentabi.ui.windows")

local M = {}

local api = vim.api

---Stands for a conversation that has not begun.
---@type agentabi.Conversation
local BLANK = { id = "", runs = {} }

local WELCOME = {
  { ":AgentRun", "start a conversation, on a range if given" },
  { ":AgentHistory", "reopen an earlier one" },
  { ":AgentCompare", "give one prompt to several agents" },
  { "gra", "ask about a selection or a diagnostic" },
}

---@type table<agentabi.Conversation, agentabi.Transcript>
local by_conversation = {}
---@type table<integer, agentabi.Transcript>
local by_buffer = {}

---@param buf integer
---@return agentabi.Transcript
function M.transcript(buf)
  return by_buffer[buf]
end

---@param conversation? agentabi.Conversation
---@return integer
function M.buffer(conversation)
  conversation = conversation or BLANK
  local transcript = by_conversation[conversation]
  if transcript and api.nvim_buf_is_loaded(transcript.buf) then
    return transcript.buf
  end
  local buf = windows.scratch("agentabi", "panel")
  vim.bo[buf].bufhidden = "hide"
  windows.map(buf, keys)
  transcript = { buf = buf, conversation = conversation, passages = {} }
  by_conversation[conversation], by_buffer[buf] = transcript, transcript
  if conversation == BLANK then
    rows.write(
      buf,
      0,
      0,
      vim.list_extend(
        { {} },
        vim.tbl_map(function(tip)
          return { { ("%-15s"):format(tip[1]), "AgentabiKey" }, { tip[2], "AgentabiMuted" } }
        end, WELCOME)
      )
    )
  else
    require("agentabi.ui.screen").changed(conversation, false)
  end
  return buf
end

---@param conversation agentabi.Conversation
function M.forget(conversation)
  local buf = M.buffer(conversation)
  by_conversation[conversation], by_buffer[buf] = nil, nil
  api.nvim_buf_delete(buf, { force = true })
end

---@param win integer
local function paint(win)
  local transcript = by_buffer[api.nvim_win_get_buf(win)]
  -- Lines that a burst is about to scroll away are not worth painting.
  if transcript and not transcript.behind then
    -- The window's height bounds its last line, at less cost than laying out wrapped text.
    local first = vim.fn.line("w0", win)
    transcripts.paint(transcript, first, first + api.nvim_win_get_height(win))
  end
end

---Breaking at words costs Neovim too much on a huge line, at every redraw.
---@param win integer
local function set_wrapping(win)
  local at_words = not by_buffer[api.nvim_win_get_buf(win)].has_huge_line
  if vim.wo[win].linebreak ~= at_words then
    vim.wo[win][0].linebreak, vim.wo[win][0].breakindent = at_words, at_words
  end
end

---@param win integer
local function go_to_end(win)
  api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(api.nvim_win_get_buf(win)), 0 })
end

---@param win integer
---@return boolean
local function follows(win)
  local last = api.nvim_buf_line_count(api.nvim_win_get_buf(win))
  local at_end = api.nvim_win_get_cursor(win)[1] == last
  if win == api.nvim_get_current_win() then
    return at_end and not vim.fn.mode():find("^[vV\22]")
  end
  return at_end or vim.fn.line("w$", win) == last
end

---@param conversation agentabi.Conversation
---@return boolean complete
function M.draw(conversation)
  local buf = M.buffer(conversation)
  local showing = vim.fn.win_findbuf(buf)
  local following = vim.tbl_filter(follows, showing)
  local complete = transcripts.draw(by_buffer[buf])
  vim.iter(showing):each(set_wrapping)
  vim.iter(following):each(go_to_end)
  by_buffer[buf].behind = not complete
  vim.iter(showing):each(paint)
  return complete
end

---@param win integer
---@param conversation? agentabi.Conversation
function M.show(win, conversation)
  api.nvim_win_set_buf(win, M.buffer(conversation))
  windows.dress(win, {
    conceallevel = 2,
    concealcursor = "nc",
    smoothscroll = true,
    breakindentopt = "list:-1",
    winfixwidth = true,
    statusline = windows.hints(keys),
  })
  vim.bo[api.nvim_win_get_buf(win)].formatlistpat = [[^\s*\([-*+❯✓✗●■]\|\d\+\.\)\s\+]]
  set_wrapping(win)
  go_to_end(win)
  paint(win)
end

api.nvim_create_autocmd({ "WinScrolled", "BufWinEnter" }, {
  group = api.nvim_create_augroup("agentabi.panel", {}),
  callback = function()
    vim.iter(api.nvim_tabpage_list_wins(0)):each(paint)
  end,
})

return M
