---Undo, redo and adoption: the requests that write to the user's files.
local async = require("agentabi.async")
local diff = require("agentabi.review.diff")
local notify = require("agentabi.notify")
local server = require("agentabi.server")
local state = require("agentabi.state")
local windows = require("agentabi.ui.windows")

local M = {}

---A run whose undoing reverses a step that the user took.
---@class agentabi.Step
---@field run string
---@field working_dir string
---@field adoption? boolean The step undid an adoption.

---@type agentabi.Step[]
local undos = {}
---@type agentabi.Step[]
local adoptions = {}

---While a merge is under way: the commands that wait for it.
---@type fun(value: true)[]?
local waiting

---What the next undo or redo acts on is known only once the one before has been answered.
---@async
local function wait_for_turn()
  while waiting do
    async.wait(function(done)
      table.insert(waiting, done)
    end)
  end
end

---Shows the real file, which was left as it is, beside what it would have become.
---@param path string
---@param sides agentabi.DiffResult
local function show_conflict(path, sides)
  local view, other = diff.open(), diff.buffer(sides.after, path)
  local function close()
    diff.close(view)
  end
  windows.map(other, { { "q", close, "Close" } })
  diff.show(view.left, vim.fn.bufadd(path), "Your file, left as it was")
  diff.show(
    view.right,
    other,
    "Conflict: " .. sides.after.label,
    " dp take this change · q keep yours"
  )
  vim.cmd("silent! normal! gg]c")
  -- Neovim would give this window's options to the next one that shows the file.
  vim.api.nvim_create_autocmd("WinClosed", {
    pattern = tostring(view.left),
    once = true,
    callback = function()
      vim.fn.win_execute(view.left, "diffoff | setlocal winbar<")
    end,
  })
end

---@async
---@param method "undo"|"adopt"
---@param selection agentabi.ChangeSelection
---@param working_dir string
---@param record fun(step: agentabi.Step) Told what reverses it, if any file changed.
local function merge(method, selection, working_dir, record)
  wait_for_turn()
  local queue = {}
  waiting = queue
  local report = async.wait(function(done)
    server.send(method, selection, function(problem, result)
      if problem then
        notify.warn(problem)
      elseif #(result.reverted or result.applied) > 0 then
        record({ run = result.run, working_dir = working_dir })
      end
      waiting = nil
      done(result)
      for _, resume in ipairs(queue) do
        resume(true)
      end
    end)
  end)
  require("agentabi.buffers").reload_unmodified()
  for index, sides in ipairs(report.conflict_sides) do
    show_conflict(vim.fs.joinpath(working_dir, report.conflicts[index]), sides)
  end
  if #report.conflicts + #report.failed == 0 then
    notify.quietly(report.summary)
  else
    vim.cmd.redraw()
    notify.warn(report.summary)
  end
  require("agentabi.compare").refresh()
  require("agentabi.review").refresh()
  if state.current then
    require("agentabi.history").load(state.current.id)
  end
end

---@async
---@param selection agentabi.ChangeSelection
---@param working_dir string
function M.undo(selection, working_dir)
  merge("undo", selection, working_dir, function(step)
    table.insert(undos, step)
  end)
end

---@async
---@param selection agentabi.ChangeSelection
---@param working_dir string
function M.adopt(selection, working_dir)
  merge("adopt", selection, working_dir, function(step)
    table.insert(adoptions, step)
  end)
end

---@async
function M.undo_adoption()
  wait_for_turn()
  local last = adoptions[#adoptions]
  if not last then
    return notify.say("No result has been applied.")
  end
  merge("undo", { run = last.run }, last.working_dir, function(step)
    step.adoption = true
    table.remove(adoptions)
    table.insert(undos, step)
  end)
end

---Undoes the run under review, else the last change that the conversation made.
---@async
function M.undo_latest()
  local review = require("agentabi.review")
  local run = review.run() or review.last_with_changes(state.current)
  if state.round_of(run and run.conversation or state.current) then
    M.undo_adoption()
  elseif run then
    M.undo({ run = run.id }, run.view.working_dir)
  else
    notify.say("There are no changes to undo.")
  end
end

---@async
function M.redo()
  wait_for_turn()
  local last = undos[#undos]
  if not last then
    return notify.say("There is no undo to reverse.")
  end
  merge("undo", { run = last.run }, last.working_dir, function(step)
    table.remove(undos)
    if last.adoption then
      table.insert(adoptions, step)
    end
  end)
end

return M
