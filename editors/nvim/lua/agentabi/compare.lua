---Rounds: one prompt for several agents, and the table that compares what they did.
local async = require("agentabi.async")
local notify = require("agentabi.notify")
local rows = require("agentabi.ui.rows")
local runs = require("agentabi.runs")
local server = require("agentabi.server")
local state = require("agentabi.state")
local windows = require("agentabi.ui.windows")

local M = {}

local api = vim.api

local MAX_CELL = 40

local buf = -1
---@type agentabi.Comparison
local comparison
---The line of the table's first result.
local first_line = 0

---@param cells string[]
---@param widths integer[]
---@param group? string
---@return agentabi.Row
local function table_row(cells, widths, group)
  local row = {}
  for index, cell in ipairs(cells) do
    cell = rows.fit(cell, MAX_CELL)
    local padding = (" "):rep(widths[index] - api.nvim_strwidth(cell) + 3)
    row[index] = { cell .. padding, group or index == 1 and "AgentabiAgent" or nil }
  end
  return row
end

local function draw()
  local widths = vim.tbl_map(api.nvim_strwidth, comparison.columns)
  for _, row in ipairs(comparison.rows) do
    for index, cell in ipairs(row.cells) do
      widths[index] = math.max(widths[index], api.nvim_strwidth(rows.fit(cell, MAX_CELL)))
    end
  end
  local list = { table_row(comparison.columns, widths, "AgentabiMuted") }
  first_line = #list + 1
  for _, row in ipairs(comparison.rows) do
    table.insert(list, table_row(row.cells, widths))
  end
  table.insert(list, {})
  rows.add_text(list, comparison.start, "AgentabiMuted")
  rows.write(buf, 0, -1, list)
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    api.nvim_win_set_height(win, api.nvim_win_text_height(win, {}).all + 1)
  end
end

---Fetches the table again, if it is on show.
function M.refresh()
  if api.nvim_buf_is_loaded(buf) then
    server.send("comparisons", { round = comparison.round }, function(_, result)
      local fresh = result and result.comparisons[1]
      if fresh and fresh.round == comparison.round and api.nvim_buf_is_loaded(buf) then
        comparison = fresh
        draw()
      end
    end)
  end
end

---@param action async fun(row: agentabi.ComparisonRow)
---@return async fun()
local function on_row(action)
  return function()
    local row = comparison.rows[vim.fn.line(".") - first_line + 1]
    if row then
      action(row)
    else
      notify.say("Put the cursor on a result first.")
    end
  end
end

local show_answer = on_row(function(row)
  require("agentabi.history").open(row.conversation)
end)

local review = on_row(function(row)
  require("agentabi.review").open({ run = row.run })
end)

local review_against = on_row(function(row)
  local others = vim
    .iter(comparison.rows)
    :map(function(other)
      return other ~= row and { label = other.cells[1], run = other.run } or nil
    end)
    :totable()
  require("agentabi.review").open({
    run = row.run,
    against = async.one_of("Compare with", others).run,
  })
end)

local reply = on_row(function(row)
  require("agentabi.history").open(row.conversation)
  require("agentabi.prompt").open({ conversation = row.conversation })
end)

local check = on_row(function(row)
  server.request("check", { run = row.run })
  M.refresh()
end)

local check_output = on_row(function(row)
  local text = row.check_output or "The check has not run."
  windows.show_document({ title = "Check: " .. row.cells[1], text = text, language = "text" })
end)

local cancel = on_row(function(row)
  server.request("cancel", { run = row.run })
end)

local adopt = on_row(function(row)
  local changes = server.request("changes", { run = row.run }) ---@type agentabi.ChangesResult
  local lines = {}
  for _, file in ipairs(changes.files) do
    table.insert(lines, ("=== %s  %s"):format(file.path, file.description))
    for _, hunk in ipairs(file.hunks) do
      table.insert(lines, ("@@ line %d @@\n%s"):format(hunk.line, (hunk.diff:gsub("\n$", ""))))
    end
  end
  local preview = windows.scratch()
  windows.fill(preview, table.concat(lines, "\n"))
  vim.bo[preview].syntax = "diff"
  ---@async
  local function apply()
    vim.cmd.close()
    require("agentabi.review.merge").adopt({ run = row.run }, changes.working_dir)
  end
  local keys = {
    { "a", apply, "Merge this into your files", hint = "apply" },
    { "q", vim.cmd.close, "Close", hint = "cancel" },
  }
  windows.map(preview, keys)
  windows.float(preview, ("Apply %s: %s"):format(row.cells[1], changes.summary), keys)
end)

---@async
local function discard()
  local result = server.request("discard", { round = comparison.round })
  if not result.discarded and async.confirm(result.warning, "Discard") then
    result = server.request("discard", { round = comparison.round, force = true })
  end
  if result.discarded then
    windows.close(windows.find("agentabi-compare"))
  end
end

---@async
local function undo()
  require("agentabi.review.merge").undo_adoption()
end

local keys = windows.with_help({
  { "<CR>", show_answer, "Show this agent's answer", hint = "answer" },
  { "d", review, "Diff against the start, and apply single hunks", hint = "diff" },
  { "D", review_against, "Diff against another result" },
  { "a", adopt, "Preview and apply this result", hint = "apply" },
  { "u", undo, "Undo the last apply" },
  { "<C-r>", vim.cmd.AgentRedo, "Reverse the last undo" },
  { "i", reply, "Write a follow-up to this agent", hint = "reply" },
  { "c", check, "Run the check again" },
  { "K", check_output, "Show the check's output" },
  { "<C-c>", cancel, "Stop this agent" },
  { "X", discard, "Close the comparison and remove its copies", hint = "discard" },
  { "q", vim.cmd.close, "Hide the table" },
})

---@param shown agentabi.Comparison
---@return integer win
local function open(shown)
  windows.close(windows.find("agentabi-compare"))
  comparison, buf = shown, windows.scratch("agentabi-compare", "comparison")
  windows.map(buf, keys)
  local win = api.nvim_open_win(buf, false, { split = "below", win = -1, height = #shown.rows + 5 })
  windows.dress(win, {
    cursorline = true,
    winfixheight = true,
    winbar = " " .. windows.literal(shown.title),
    statusline = windows.hints(keys),
  })
  draw()
  api.nvim_win_set_cursor(win, { first_line, 0 })
  return win
end

---@async
function M.open_results()
  local found = server.request("comparisons", {}).comparisons ---@type agentabi.Comparison[]
  if #found == 0 then
    return notify.say("There is no comparison. :AgentCompare starts one.")
  end
  local round, entries = state.round_of(state.current), {}
  for _, each in ipairs(found) do
    table.insert(entries, { label = each.title, comparison = each })
    if each.round == round then
      entries = { entries[#entries] }
      break
    end
  end
  api.nvim_set_current_win(open(async.one_of("Comparisons", entries).comparison))
end

---@async
---@param params agentabi.RunParams
local function run_round(params)
  local agents =
    async.select_many("Compare which agents?", server.request("options", params).agents)
  local round = {
    check = async.input("Test command (optional): "):match(".*%S.*"),
    setup = async.input("Set-up command for each copy (optional): "):match(".*%S.*"),
    tasks = vim.tbl_map(function(agent)
      local task = vim.tbl_extend("force", params, { agent = agent.id })
      -- A model's name means something to one agent only.
      task.model = params.agent == agent.id and params.model or nil
      return task
    end, agents),
  }
  runs.follow("round", round, params, function(run)
    async.run(function()
      local started = server.request("comparisons", { round = run.view.round }).comparisons[1]
      if started then
        open(started)
      end
    end)
  end)
end

---@async
---@param params agentabi.RunParams
function M.start(params)
  local start = server.request("preview", params).round_start
  require("agentabi.prompt").open(
    params,
    { title = "Compare agents", note = start, send = run_round }
  )
end

return M
