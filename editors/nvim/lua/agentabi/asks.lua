---Approvals and questions. One opens only when the user asks for it, so typing cannot answer it.
local async = require("agentabi.async")
local notify = require("agentabi.notify")
local rows = require("agentabi.ui.rows")
local server = require("agentabi.server")
local state = require("agentabi.state")
local windows = require("agentabi.ui.windows")

local M = {}

local KEYS = { allow = "a", allow_always = "A", deny = "d" }
local HINTS = { allow = "allow", allow_always = "always", deny = "deny" }
---Longer text is shown plain, as colouring it would delay the window.
local MAX_COLOURED_LINES = 300

---@type { win: integer, run: agentabi.Run, request_id: string }?
local shown

local function close()
  if shown then
    windows.close(shown.win)
    shown = nil
  end
end

---@param run agentabi.Run
---@param request_id? string
---@return agentabi.Ask?
function M.find(run, request_id)
  return vim.iter(run.view.asks):find(function(ask)
    return ask.request_id == request_id
  end)
end

function M.close_if_withdrawn()
  if shown and not M.find(shown.run, shown.request_id) then
    close()
  end
end

---@async
---@param question agentabi.Question
---@return string|string[]
local function reply_to(question)
  local own = { label = "Type an answer…" }
  local options = vim.list_extend(vim.list_slice(question.options), { own })
  local chosen = question.multi_select and async.select_many(question.question, options)
    or { async.one_of(question.question, options) }
  local replies = {}
  for index, option in ipairs(chosen) do
    replies[index] = option == own and async.input(question.question .. " ") or option.label
  end
  return question.multi_select and replies or replies[1]
end

---@async
---@param run agentabi.Run
---@param ask agentabi.Ask
---@param choice string
local function answer(run, ask, choice)
  local params = { run = run.id, request_id = ask.request_id, choice = choice }
  close()
  if choice == "deny" then
    params.message = async.input("Reason (optional): "):match(".+")
  elseif #ask.questions > 0 then
    params.answers = {}
    for _, question in ipairs(ask.questions) do
      params.answers[question.id] = reply_to(question)
    end
  end
  server.request("answer", params)
end

---@param ask agentabi.Ask
---@return agentabi.Row[]
local function body(ask)
  local list = { { { "in " .. vim.fn.fnamemodify(ask.folder, ":~"), "AgentabiMuted" } } }
  rows.add_text(list, ask.description or "")
  table.insert(list, {})
  local lines = ask.text == "" and {} or vim.split(ask.text:gsub("\n$", ""), "\n")
  local spans = #lines <= MAX_COLOURED_LINES
    and require("agentabi.ui.syntax").spans(ask.language, lines)
  for index, line in ipairs(lines) do
    table.insert(
      list,
      { { line }, line_hl = "AgentabiCode", spans = spans and spans[index] or nil }
    )
  end
  for _, question in ipairs(ask.questions) do
    rows.add_text(list, question.question, "AgentabiTitle")
    for _, option in ipairs(question.options) do
      table.insert(
        list,
        { { "  • " .. option.label }, { "  " .. (option.description or ""), "AgentabiMuted" } }
      )
    end
  end
  table.insert(list, {})
  return list
end

---@param run agentabi.Run
---@param ask agentabi.Ask
function M.open(run, ask)
  close()
  local list, buf = body(ask), windows.scratch("agentabi-ask")
  local choices = #ask.questions == 0 and ask.choices
    or { { choice = "allow", label = "Answer" }, { choice = "deny", label = "Decline" } }
  local keys = {} ---@type agentabi.Key[]
  for _, it in ipairs(choices) do
    local function choose()
      answer(run, ask, it.choice)
    end
    local hint = #ask.questions == 0 and HINTS[it.choice] or it.label:lower()
    table.insert(keys, { KEYS[it.choice], choose, it.label, hint = hint })
    table.insert(list, { { KEYS[it.choice] .. "  ", "AgentabiKey" }, { it.label } })
  end
  table.insert(keys, { "q", close, "Decide later", hint = "later" })
  table.insert(keys, { "<Esc>", close, "Decide later" })
  rows.write(buf, 0, -1, list)
  windows.map(buf, keys)
  shown = { win = windows.float(buf, ask.title, keys), run = run, request_id = ask.request_id }
end

---@async
function M.open_next()
  local waiting = {}
  for _, run in ipairs(state.active()) do
    for _, ask in ipairs(run.view.asks) do
      local description = ask.text ~= "" and rows.fit(ask.text:gsub("%s+", " "), 120) or nil
      table.insert(waiting, { label = ask.title, description = description, run = run, ask = ask })
    end
  end
  if #waiting == 0 then
    return notify.say("Nothing is waiting for an answer.")
  end
  local chosen = async.one_of("Waiting for an answer", waiting)
  M.open(chosen.run, chosen.ask)
end

return M
