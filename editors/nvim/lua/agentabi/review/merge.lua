---Undo, redo and adoption: the requests that write to the user's files.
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
---@field adoption? boolean

---@type agentabi.Step[]
local undos = {}
---@type agentabi.Step[]
local adoptions = {}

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
end

---@async
---@param method "undo"|"adopt"
---@param selection agentabi.ChangeSelection
---@param working_dir string
---@return string? run What reverses it, if any file changed.
local function merge(method, selection, working_dir)
  local report = server.request(method, selection)
  local clean = #report.conflicts + #report.failed == 0
  require("agentabi.buffers").reload_unmodified()
  require("agentabi.review").refresh()
  if state.current then
    require("agentabi.history").load(state.current.id)
  end
  require("agentabi.compare").refresh()
  for index, sides in ipairs(report.conflict_sides) do
    show_conflict(vim.fs.joinpath(working_dir, report.conflicts[index]), sides)
  end
  vim.cmd.redraw()
  notify.say(report.summary, not clean and vim.log.levels.WARN or nil)
  return #(report.reverted or report.applied) > 0 and report.run or nil
end

---@async
---@param selection agentabi.ChangeSelection
---@param working_dir string
---@param adoption? boolean It is an adoption that is undone.
function M.undo(selection, working_dir, adoption)
  local run = merge("undo", selection, working_dir)
  undos[#undos + 1] = run and { run = run, working_dir = working_dir, adoption = adoption }
end

---@async
---@param selection agentabi.ChangeSelection
---@param working_dir string
function M.adopt(selection, working_dir)
  local run = merge("adopt", selection, working_dir)
  adoptions[#adoptions + 1] = run and { run = run, working_dir = working_dir }
end

---@async
function M.undo_adoption()
  local step = adoptions[#adoptions]
  if not step then
    return notify.say("No result has been applied.")
  end
  local before = #undos
  M.undo({ run = step.run }, step.working_dir, true)
  if #undos > before then
    table.remove(adoptions)
  end
end

---Undoes the run under review, else the last change that the conversation made.
---@async
function M.undo_latest()
  local review = require("agentabi.review")
  local run = review.run() or review.last_with_changes(state.current)
  if run and run.view.round or not run and #adoptions > 0 then
    M.undo_adoption()
  elseif run then
    M.undo({ run = run.id }, run.view.working_dir)
  else
    notify.say("There are no changes to undo.")
  end
end

---@async
function M.redo()
  local step = undos[#undos]
  if not step then
    return notify.say("There is no undo to reverse.")
  end
  local run = merge("undo", { run = step.run }, step.working_dir)
  if run then
    table.remove(undos)
    adoptions[#adoptions + 1] = step.adoption and { run = run, working_dir = step.working_dir }
      or nil
  end
end

return M
