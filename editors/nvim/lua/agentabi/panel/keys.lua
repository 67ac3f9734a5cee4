---What the keys in the panel do.
local notify = require("agentabi.notify")
local transcripts = require("agentabi.panel.transcript")
local windows = require("agentabi.ui.windows")

local api = vim.api

---@return agentabi.Transcript
local function here()
  return require("agentabi.panel").transcript(api.nvim_get_current_buf())
end

---The pieces of the line around the cursor that may name a file.
---@return string[]
local function references()
  local line, column, found = api.nvim_get_current_line(), vim.fn.col("."), {}
  local patterns = { "()%[[^]]*%]%(<?([^)>]+)>?%)()", "()`([^`]+)`()", "()([^%s`'\"()<>*,;]+)()" }
  for _, pattern in ipairs(patterns) do
    for first, text, after in line:gmatch(pattern) do
      if first <= column and column < after then
        table.insert(found, (text:gsub("[.:!?]+$", "")))
      end
    end
  end
  return found
end

---@async
local function open_reference()
  local run = transcripts.at(here(), vim.fn.line("."))
  local params = { working_dir = run and run.view.working_dir, references = references() }
  local found = run and require("agentabi.server").request("locate", params).found[1]
  if found then
    windows.jump(found.location)
  else
    notify.say("No file is named under the cursor.")
  end
end

---@async
local function act()
  local _, row = transcripts.at(here(), vim.fn.line("."))
  if row and row.action then
    row.action()
  else
    open_reference()
  end
end

---@param use fun(code: string[])
---@return fun()
local function with_code(use)
  return function()
    local code = transcripts.code(here(), vim.fn.line("."))
    if code then
      use(code)
    else
      notify.say("There is no code block at or above the cursor.")
    end
  end
end

local yank = with_code(function(code)
  vim.fn.setreg(vim.v.register, code, "l")
  notify.say(("Yanked %d %s of code."):format(#code, #code == 1 and "line" or "lines"))
end)

local put = with_code(function(code)
  local win = windows.code_window()
  if not win then
    return notify.warn("There is no code window to put it in.")
  end
  api.nvim_set_current_win(win)
  api.nvim_put(code, "l", true, false)
end)

---@param flags string
---@return fun()
local function to_prompt(flags)
  return function()
    vim.fn.search("^❯ ", flags)
  end
end

---@async
local function review()
  local run = transcripts.at(here(), vim.fn.line("."))
  if run then
    require("agentabi.review").open({ run = run.id })
  end
end

return windows.with_help({
  { "i", vim.cmd.AgentReply, "Write a follow-up", hint = "reply" },
  { "<CR>", act, "Act on this line" },
  { "gf", open_reference, "Open the file reference", hint = "open" },
  { "gy", yank, "Yank the code block", hint = "yank" },
  { "gp", put, "Put the code block below the cursor in the code window" },
  { "gd", review, "Review this run's changes" },
  { "]]", to_prompt("sW"), "Next prompt" },
  { "[[", to_prompt("bsW"), "Previous prompt" },
  { "<C-c>", vim.cmd.AgentCancel, "Stop the run" },
  { "q", vim.cmd.AgentToggle, "Hide the panel", hint = "hide" },
})
