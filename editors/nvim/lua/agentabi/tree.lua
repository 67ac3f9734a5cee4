---The side tree: each run's thinking, tools, plan and changes.
local rows = require("agentabi.ui.rows")
local server = require("agentabi.server")
local sidebar = require("agentabi.ui.sidebar")
local state = require("agentabi.state")
local windows = require("agentabi.ui.windows")

local M = {}

local api = vim.api

---@class agentabi.TreeRow: agentabi.Row
---@field run agentabi.Run
---@field branch agentabi.Branch
---@field open boolean
---@field in_full? boolean It stands for text that the preview leaves out.

local KIND_SIGNS = { notice = { "· ", "AgentabiMuted" }, file = { "± ", "AgentabiEdit" } }
local QUIET_KINDS = { notice = true, thinking = true }
local DIFF_GROUPS = { ["+"] = "Added", ["-"] = "Removed", ["@"] = "AgentabiMuted" }

---An empty buffer still has a line.
---@type any
local BLANK = {}

local buf = -1
---@type agentabi.TreeRow[]
local drawn = {}
---A node's rows are built again only when it, or its arrow, has changed.
---@type table<agentabi.Node, { arrow: string, rows: agentabi.TreeRow[] }>
local cache = {}

---@param run agentabi.Run
---@param branch agentabi.Branch
---@param indent string
---@param arrow string
---@return agentabi.TreeRow[]
local function rows_of(run, branch, indent, arrow)
  local node, open = branch.node, arrow == "▾ "
  local group = node.kind == "run" and "AgentabiTitle" or QUIET_KINDS[node.kind] and "AgentabiMuted"
  local list = {
    {
      { indent .. arrow, "AgentabiMuted" },
      KIND_SIGNS[node.kind] or rows.signs[node.state] or rows.signs.done,
      { node.label, group },
      { node.description and "  " .. node.description or "", "AgentabiMuted" },
    },
  }
  local margin = { indent .. "  │ ", "AgentabiMuted" }
  for _, section in ipairs(open and node.sections or {}) do
    if #node.sections > 1 then
      table.insert(list, { margin, { section.title, "AgentabiAgent" } })
    end
    for _, line in ipairs(section.lines) do
      local colour = section.language == "diff" and DIFF_GROUPS[line:sub(1, 1)] or nil
      table.insert(list, { margin, { line, colour } })
    end
    if section.cut then
      table.insert(list, { margin, { "… K shows all", "AgentabiKey" }, in_full = true })
    end
  end
  for _, row in ipairs(list) do
    row.run, row.branch, row.open = run, branch, open
  end
  return list
end

---@return agentabi.TreeRow[]
local function build()
  local list, used = {}, {}
  ---@param run agentabi.Run
  ---@param branch agentabi.Branch
  ---@param indent string
  ---@param open? boolean Unless the user has chosen.
  local function add(run, branch, indent, open)
    local node = branch.node
    open = vim.F.if_nil(branch.open, open)
    local arrow = not (node.sections or branch.children[1]) and "  " or open and "▾ " or "▸ "
    local own = cache[node]
    if not own or own.arrow ~= arrow then
      own = { arrow = arrow, rows = rows_of(run, branch, indent, arrow) }
    end
    used[node] = own
    vim.list_extend(list, own.rows)
    for _, child in ipairs(open and branch.children or {}) do
      add(run, child, indent .. "  ", child.node.expanded)
    end
  end
  for _, conversation in ipairs(sidebar.shown and state.with_rivals(sidebar.shown) or {}) do
    local latest = state.latest(conversation)
    for _, run in ipairs(conversation.runs) do
      if run.branches.run then
        add(run, run.branches.run, "", run == latest)
      end
    end
  end
  cache = used
  return list
end

function M.draw()
  local showing = vim.fn.win_findbuf(buf)
  if #showing == 0 then
    return
  end
  local list, before = build(), #drawn
  list[1] = list[1] or BLANK
  local cursors = vim.tbl_map(api.nvim_win_get_cursor, showing)
  rows.update(buf, 0, drawn, list)
  drawn = list
  for index, win in ipairs(showing) do
    local follows = win ~= api.nvim_get_current_win() and cursors[index][1] >= before
    api.nvim_win_set_cursor(win, { follows and #list or math.min(cursors[index][1], #list), 0 })
  end
end

---@param action async fun(row: agentabi.TreeRow, node: agentabi.Node)
---@return async fun()
local function on_row(action)
  return function()
    local row = drawn[vim.fn.line(".")]
    if row.branch then
      action(row, row.branch.node)
    end
  end
end

---@param row agentabi.TreeRow
local function toggle(row)
  row.branch.open = not row.open
  vim.fn.cursor(
    vim.iter(ipairs(drawn)):find(function(_, other)
      return other.branch == row.branch
    end),
    1
  )
  M.draw()
end

---@async
---@param row agentabi.TreeRow
---@param node agentabi.Node
local function show_in_full(row, node)
  windows.show_document(server.request("step", { run = row.run.id, node = node.id }))
end

---@async
---@param row agentabi.TreeRow
---@param node agentabi.Node
local function review(row, node)
  require("agentabi.review").open({ run = row.run.id }, node.path)
end

---@async
---@param row agentabi.TreeRow
---@param node agentabi.Node
local function act(row, node)
  local ask = require("agentabi.asks").find(row.run, node.request_id)
  if ask then
    require("agentabi.asks").open(row.run, ask)
  elseif state.is_queued(row.run) then
    require("agentabi.runs").manage_queued(row.run)
  elseif row.in_full then
    show_in_full(row, node)
  elseif node.path then
    review(row, node)
  else
    toggle(row)
  end
end

---@param node agentabi.Node
local function jump(_, node)
  if node.location then
    windows.jump(node.location)
  else
    require("agentabi.notify").say("This row names no file.")
  end
end

---@param row agentabi.TreeRow
local function show_answer(row)
  sidebar.switch(row.run.conversation)
end

---@async
---@param row agentabi.TreeRow
local function cancel(row)
  require("agentabi.runs").cancel(row.run)
end

local keys = windows.with_help({
  { "<CR>", on_row(act), "Open the row: its details, its request or its diff", hint = "open" },
  { "za", on_row(toggle), "Expand or collapse the row" },
  { "K", on_row(show_in_full), "Show the whole input and output", hint = "in full" },
  { "gf", on_row(jump), "Go to the row's file", hint = "file" },
  { "gd", on_row(review), "Review this run's changes" },
  { "p", on_row(show_answer), "Show this agent's answer in the panel" },
  { "i", vim.cmd.AgentReply, "Write a follow-up" },
  { "<C-c>", on_row(cancel), "Stop this run" },
  { "q", sidebar.close, "Hide the panel" },
})

---@return integer
function M.buffer()
  if not api.nvim_buf_is_loaded(buf) then
    buf, drawn = windows.scratch("agentabi-tree", "tree"), { BLANK }
    windows.map(buf, keys)
  end
  return buf
end

---@param win integer
function M.dress(win)
  windows.dress(win, {
    wrap = false,
    list = true,
    listchars = "extends:…,tab:  ",
    winfixheight = true,
    winfixwidth = true,
    winbar = " Steps",
    statusline = windows.hints(keys),
  })
end

return M
