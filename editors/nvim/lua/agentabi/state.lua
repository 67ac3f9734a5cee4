---The conversations that this editor has open, as the server last described them.
local M = {}

---@class agentabi.Conversation
---@field id string
---@field title? string
---@field runs agentabi.Run[] In the order they ran, then those that are queued.

---@class agentabi.Branch
---@field node agentabi.Node
---@field children agentabi.Branch[]
---@field open? boolean Set once the user has opened or closed it.

---@class agentabi.Run
---@field id string
---@field conversation agentabi.Conversation
---@field view agentabi.RunView
---@field text string[] The answer, in the pieces it came in.
---@field branches table<string, agentabi.Branch> By node id.
---@field params agentabi.RunParams What was sent, as far as it is known.
---@field verdict? string Whether the diagnostics that it was sent are still reported.
---@field live boolean Started by this editor, and not yet over.

---@type table<string, agentabi.Conversation>
M.conversations = {}
---@type table<string, agentabi.Run>
M.runs = {}
---The conversation that commands act on.
---@type agentabi.Conversation?
M.current = nil

---@type agentabi.Run[]
local live = {}
---@type table<string, agentabi.Conversation[]>
local rounds = {}

---@param list any[]
---@param value any
local function remove(list, value)
  for index = #list, 1, -1 do
    if list[index] == value then
      table.remove(list, index)
    end
  end
end

---@param run agentabi.Run
---@return boolean
function M.is_queued(run)
  return run.view.phase == "queued" or run.view.phase == "paused"
end

---@param run agentabi.Run
local function place(run)
  local runs = run.conversation.runs
  remove(runs, run)
  if run.view.phase ~= "removed" then
    local index = #runs + 1
    while not M.is_queued(run) and index > 1 and M.is_queued(runs[index - 1]) do
      index = index - 1
    end
    table.insert(runs, index, run)
  end
end

---@param run agentabi.Run
---@param view agentabi.RunView
function M.set_view(run, view)
  local was_queued = M.is_queued(run)
  run.view = view
  if was_queued ~= M.is_queued(run) or view.phase == "removed" then
    place(run)
  end
  if view.phase == "done" or view.phase == "removed" then
    run.live = false
    remove(live, run)
  end
  if view.round then
    rounds[view.round] = rounds[view.round] or {}
    if not vim.list_contains(rounds[view.round], run.conversation) then
      table.insert(rounds[view.round], run.conversation)
    end
  end
end

---@param id string
---@return agentabi.Conversation
local function conversation_of(id)
  M.conversations[id] = M.conversations[id] or { id = id, runs = {} }
  return M.conversations[id]
end

---@param id string
---@param conversation string
---@param view agentabi.RunView
---@param params agentabi.RunParams
---@return agentabi.Run
local function add(id, conversation, view, params)
  local run = {
    id = id,
    conversation = conversation_of(conversation),
    view = view,
    text = {},
    branches = {},
    params = params,
    live = false,
  }
  M.runs[id] = run
  place(run)
  return run
end

---@param run agentabi.Run
---@param events agentabi.Event[]
local function add_text(run, events)
  for _, event in ipairs(events) do
    if event.type == "message_delta" then
      run.text[#run.text + 1] = event.text
    end
  end
end

---@param run agentabi.Run
---@param nodes agentabi.Node[]
local function set_nodes(run, nodes)
  for _, node in ipairs(nodes) do
    local branch = run.branches[node.id]
    if branch then
      branch.node = node
    else
      branch = { node = node, children = {} }
      run.branches[node.id] = branch
      local parent = run.branches[node.parent]
      if parent then
        table.insert(parent.children, branch)
      end
    end
  end
end

---@param run agentabi.Run
---@param id string
local function remove_node(run, id)
  local branch = run.branches[id]
  if branch then
    run.branches[id] = nil
    local parent = run.branches[branch.node.parent]
    remove(parent and parent.children or {}, branch)
    for _, child in ipairs(branch.children) do
      remove_node(run, child.node.id)
    end
  end
end

---@param progress agentabi.Progress
---@param params agentabi.RunParams
---@return agentabi.Run
function M.apply(progress, params)
  local run = M.runs[progress.run]
  if not run then
    run = add(progress.run, progress.conversation, assert(progress.view), params)
    run.live = true
    table.insert(live, run)
  end
  add_text(run, progress.events)
  for _, id in ipairs(progress.removed or {}) do
    remove_node(run, id)
  end
  set_nodes(run, progress.nodes or {})
  if progress.view then
    M.set_view(run, progress.view)
  end
  return run
end

---Takes in a stored conversation. Runs that are streaming here are already ahead of it.
---@param stored agentabi.ConversationResult
---@return agentabi.Conversation
function M.load(stored)
  local conversation = conversation_of(stored.conversation)
  conversation.title = stored.title
  for _, kept in ipairs(stored.runs) do
    local run = M.runs[kept.run]
      or add(kept.run, stored.conversation, kept.view, { prompt = kept.prompt })
    if not run.live then
      local whole = { text = {} }
      add_text(whole, kept.events)
      local unseen = table.concat(whole.text):sub(#table.concat(run.text) + 1)
      run.text[#run.text + 1] = unseen ~= "" and unseen or nil
      local old = run.branches
      run.branches = {}
      set_nodes(run, kept.nodes)
      for id, branch in pairs(run.branches) do
        branch.open = old[id] and old[id].open
      end
      M.set_view(run, kept.view)
    end
  end
  return conversation
end

---@param conversation agentabi.Conversation
function M.forget(conversation)
  M.conversations[conversation.id] = nil
  for _, run in ipairs(conversation.runs) do
    M.runs[run.id] = nil
  end
  for _, members in pairs(rounds) do
    remove(members, conversation)
  end
  if M.current == conversation then
    M.current = nil
  end
end

---This editor's runs that have been sent and are not over, oldest first.
---@return agentabi.Run[]
function M.active()
  return vim.tbl_filter(function(run)
    return not M.is_queued(run)
  end, live)
end

---The newest run that has been sent.
---@param conversation? agentabi.Conversation
---@return agentabi.Run?
function M.latest(conversation)
  return vim.iter(conversation and conversation.runs or {}):rfind(function(run)
    return not M.is_queued(run)
  end)
end

---@param conversation? agentabi.Conversation
---@return string?
function M.round_of(conversation)
  local first = conversation and conversation.runs[1]
  return first and first.view.round
end

---The conversation with the others of its round, if it has one.
---@param conversation agentabi.Conversation
---@return agentabi.Conversation[]
function M.with_rivals(conversation)
  return rounds[M.round_of(conversation)] or { conversation }
end

return M
