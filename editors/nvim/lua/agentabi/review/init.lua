---Reviewing a run: its hunks in the quickfix list, and the current one's file in a diff view.
local async = require("agentabi.async")
local diff = require("agentabi.review.diff")
local merge = require("agentabi.review.merge")
local notify = require("agentabi.notify")
local server = require("agentabi.server")
local state = require("agentabi.state")
local windows = require("agentabi.ui.windows")

local M = {}

local api = vim.api
local marks = api.nvim_create_namespace("agentabi.review")

local STATES = {
  unreviewed = { "○", "AgentabiMuted" },
  kept = { "✓ kept", "AgentabiDone" },
  adopted = { "✓ applied", "AgentabiDone" },
  undone = { "↶ undone", "AgentabiWaiting" },
}

---@class agentabi.Review
---@field source { run: string, against?: string }
---@field changes agentabi.ChangesResult
---@field entries { file: agentabi.ChangedFile, hunk: agentabi.Hunk }[]
---@field lines string[] The quickfix window's text, with paths relative to the run's folder.
---@field view agentabi.DiffView
---@field list integer The quickfix list's id.
---@field path? string The file in the diff view.

---@type agentabi.Review
local review
---@type agentabi.Key[]
local keys

---@return boolean
local function is_open()
  return review ~= nil and diff.is_open(review.view)
end

---The run under review in this tab page.
---@return agentabi.Run?
function M.run()
  return is_open()
      and review.view.tab == api.nvim_get_current_tabpage()
      and state.runs[review.source.run]
    or nil
end

local function mark_states()
  local buf = api.nvim_win_get_buf(review.view.right)
  api.nvim_buf_clear_namespace(buf, marks, 0, -1)
  for _, entry in ipairs(review.entries) do
    if entry.file.path == review.path and entry.hunk.state ~= "unreviewed" then
      local row = math.max(0, math.min(entry.hunk.new_start, api.nvim_buf_line_count(buf)) - 1)
      api.nvim_buf_set_extmark(
        buf,
        marks,
        row,
        0,
        { virt_text = { STATES[entry.hunk.state] }, hl_mode = "combine" }
      )
    end
  end
end

---@param changes agentabi.ChangesResult
local function list_changes(changes)
  local items, lines = {}, {}
  review.changes, review.entries, review.lines = changes, {}, lines
  for _, file in ipairs(changes.files) do
    for _, hunk in ipairs(file.hunks) do
      table.insert(review.entries, { file = file, hunk = hunk })
      local text = ("%s  %s  (%s)"):format(STATES[hunk.state][1], hunk.label, file.description)
      local filename = vim.fs.joinpath(changes.working_dir, file.path)
      table.insert(items, { filename = filename, lnum = hunk.line, text = text })
      table.insert(lines, ("%s|%d| %s"):format(file.path, hunk.line, text))
    end
  end
  for _, text in ipairs(changes.uncovered) do
    table.insert(items, { text = text })
    table.insert(lines, text)
  end
  vim.fn.setqflist({}, "r", {
    id = review.list,
    idx = math.max(1, vim.fn.getqflist({ id = review.list, idx = 0 }).idx),
    title = changes.summary,
    items = items,
  })
end

---@async
---@param index integer
local function show(index)
  local entry, view = review.entries[index], review.view
  if not entry then
    return
  end
  if entry.file.path ~= review.path then
    local path = entry.file.path
    local sides = server.request("diff", vim.tbl_extend("force", review.source, { path = path }))
    if not diff.is_open(view) then
      return
    end
    review.path = path
    for win, side in pairs({ [view.left] = sides.before, [view.right] = sides.after }) do
      local buf = diff.buffer(side, path)
      windows.map(buf, keys)
      diff.show(win, buf, side.label, win == view.right and windows.hints(keys) or " read-only")
    end
    mark_states()
  end
  vim.fn.setqflist({}, "a", { id = review.list, idx = index })
  api.nvim_set_current_win(view.right)
  vim.fn.cursor(math.max(1, entry.hunk.new_start), 1)
end

---The hunk at the cursor: in the diff view, the nearest one of its file.
---@return integer
local function current()
  if vim.bo.buftype == "quickfix" then
    return math.min(vim.fn.line("."), #review.entries)
  end
  local on_left, line = api.nvim_get_current_win() == review.view.left, vim.fn.line(".")
  local best, least = 1, math.huge
  for index, entry in ipairs(review.entries) do
    local first = on_left and entry.hunk.old_start or entry.hunk.new_start
    local count = on_left and entry.hunk.old_lines or entry.hunk.new_lines
    local distance = math.max(first - line, line - (first + math.max(count, 1) - 1), 0)
    if entry.file.path == review.path and distance < least then
      best, least = index, distance
    end
  end
  return best
end

---@async
function M.refresh()
  if is_open() then
    local changes = server.request("changes", review.source)
    if is_open() then
      list_changes(changes)
      mark_states()
    end
  end
end

---@param verdict "accept"|"undo"
---@param scope "hunk"|"file"
---@return async fun()
local function decide(verdict, scope)
  return function()
    if review.source.against then
      return notify.say("To apply a result, review it against the start.")
    end
    local index, changes = current(), review.changes
    local entry = review.entries[index]
    local hunk = scope == "hunk" and entry.hunk.id or nil
    local selection = { run = review.source.run, path = entry.file.path, hunk = hunk }
    if changes.in_copy and verdict == "undo" then
      merge.undo_adoption()
    elseif changes.in_copy then
      merge.adopt(selection, changes.working_dir)
    elseif verdict == "undo" then
      merge.undo(selection, changes.working_dir)
    else
      -- Moves on at once, so that the next key acts on the next hunk.
      async.run(show, index + 1)
      server.request("keep", selection)
      M.refresh()
    end
  end
end

---@param step integer
---@return async fun()
local function move(step)
  return function()
    show(current() + step)
  end
end

local function close()
  if review then
    diff.close(review.view)
  end
end

local function edit_file()
  local entry = review.entries[current()]
  local path = vim.fs.joinpath(review.changes.working_dir, entry.file.path)
  close()
  windows.jump({ path = path, line = math.max(1, entry.hunk.line) })
end

---@param accept string
---@param undo string
---@return agentabi.Key[]
local function keys_for(accept, undo)
  return windows.with_help({
    { "a", decide("accept", "hunk"), accept .. " this hunk", hint = accept:lower() },
    { "A", decide("accept", "file"), accept .. " this file" },
    { "u", decide("undo", "hunk"), undo:format("this hunk"), hint = "undo" },
    { "U", decide("undo", "file"), undo:format("this file") },
    { "<C-r>", merge.redo, "Reverse the last undo" },
    { "]q", move(1), "Next hunk", hint = "next" },
    { "[q", move(-1), "Previous hunk" },
    { "gf", edit_file, "Edit the real file here" },
    { "q", close, "Close the review", hint = "close" },
  })
end

---Opens the quickfix window. Its buffer serves every list, so our keys leave with the window.
local function open_list()
  vim.cmd("botright copen " .. math.min(8, #review.entries + #review.changes.uncovered + 1))
  local buf = api.nvim_get_current_buf()
  local list_keys = vim.list_extend({ { "<CR>", move(0), "Show this hunk" } }, keys)
  local mapped = windows.map(buf, list_keys)
  api.nvim_create_autocmd("WinClosed", {
    pattern = tostring(api.nvim_get_current_win()),
    once = true,
    callback = function()
      for _, key in ipairs(mapped) do
        pcall(vim.keymap.del, "n", key, { buffer = buf })
      end
    end,
  })
end

---@async
---@param source { run: string, against?: string }
---@param path? string The file to begin with.
function M.open(source, path)
  local changes = server.request("changes", source) ---@type agentabi.ChangesResult
  if #changes.files == 0 then
    return notify.say(table.concat(vim.list_extend({ changes.summary }, changes.uncovered), "\n"))
  end
  close()
  local own = { source = source, changes = changes, entries = {}, lines = {}, view = diff.open() }
  vim.fn.setqflist({}, " ", {
    nr = "$",
    quickfixtextfunc = function(info)
      return vim.list_slice(own.lines, info.start_idx, info.end_idx)
    end,
  })
  own.list = vim.fn.getqflist({ id = 0 }).id
  review = own
  keys = changes.in_copy and keys_for("Apply", "Undo the last apply") or keys_for("Keep", "Undo %s")
  list_changes(changes)
  open_list()
  show(vim.iter(ipairs(review.entries)):find(function(_, entry)
    return entry.file.path == path
  end) or 1)
end

---@param conversation? agentabi.Conversation
---@return agentabi.Run?
function M.last_with_changes(conversation)
  return vim.iter(conversation and conversation.runs or {}):rfind(function(run)
    return vim.iter(pairs(run.branches)):any(function(_, branch)
      return branch.node.kind == "file"
    end)
  end)
end

---@async
---@param conversation agentabi.Conversation
function M.open_latest(conversation)
  local run = M.last_with_changes(conversation) or state.latest(conversation)
  if run then
    M.open({ run = run.id })
  end
end

return M
