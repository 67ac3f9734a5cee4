---Lets a command be written top to bottom although requests and pickers answer by callback.
---A step that fails or is dismissed never resumes, which ends the command there.
local M = {}

---@param thread thread
---@param ... any
local function resume(thread, ...)
  local ok, problem = coroutine.resume(thread, ...)
  if not ok then
    error(debug.traceback(thread, problem), 0)
  end
end

---@param task async fun(...: any)
---@param ... any
function M.run(task, ...)
  resume(coroutine.create(task), ...)
end

---@async
---@param start fun(done: fun(value: any))
---@return any
function M.wait(start)
  local thread = coroutine.running()
  -- Scheduled, because the built-in pickers call back before they return.
  start(vim.schedule_wrap(function(value)
    if value ~= nil then
      resume(thread, value)
    end
  end))
  return coroutine.yield()
end

---@async
---@generic T: { label: string, description?: string }
---@param prompt string
---@param items T[]
---@return T
function M.select(prompt, items)
  return M.wait(function(done)
    vim.ui.select(items, {
      prompt = prompt,
      kind = "agentabi",
      format_item = function(item)
        local text = item.description and item.label .. "  ·  " .. item.description or item.label
        return (text:gsub("%c+", " "))
      end,
    }, done)
  end)
end

---As `select`, but asks nothing when there is only one item.
---@async
---@generic T: { label: string, description?: string }
---@param prompt string
---@param items T[]
---@return T
function M.one_of(prompt, items)
  return #items == 1 and items[1] or M.select(prompt, items)
end

---Ticks items one at a time, since `vim.ui.select` returns only one.
---@async
---@generic T: { label: string, description?: string }
---@param prompt string
---@param items T[]
---@return T[]
function M.select_many(prompt, items)
  local chosen = {} ---@type table<table, boolean>
  while true do
    local ticked = vim.tbl_filter(function(item)
      return chosen[item] == true
    end, items)
    local entries = vim.tbl_map(function(item)
      local label = (chosen[item] and "[x] " or "[ ] ") .. item.label
      return { label = label, description = item.description, item = item }
    end, items)
    if #ticked > 0 then
      table.insert(entries, { label = "Done" })
    end
    local item = M.select(prompt, entries).item
    if not item then
      return ticked
    end
    chosen[item] = not chosen[item]
  end
end

---@async
---@param prompt string
---@param default? string
---@return string
function M.input(prompt, default)
  return M.wait(function(done)
    vim.ui.input({ prompt = prompt, default = default }, done)
  end)
end

---@async
---@param prompt string
---@param yes string
---@return boolean
function M.confirm(prompt, yes)
  return M.select(prompt, { { label = yes }, { label = "Cancel" } }).label == yes
end

return M
