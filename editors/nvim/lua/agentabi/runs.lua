---Starts runs, follows them to their end, and speaks to them meanwhile.
local async = require("agentabi.async")
local notify = require("agentabi.notify")
local screen = require("agentabi.ui.screen")
local server = require("agentabi.server")
local sidebar = require("agentabi.ui.sidebar")
local state = require("agentabi.state")

local M = {}

---@param params agentabi.RunParams
---@return agentabi.RunParams
function M.complete(params)
  require("agentabi.context").refresh(params.context or {})
  return vim.tbl_extend("keep", params, { interactive = true, when_busy = "queue" })
end

---@param run agentabi.Run
---@param before? agentabi.RunView
local function announce(run, before)
  local known = {} ---@type table<string, boolean>
  for _, ask in ipairs(before and before.asks or {}) do
    known[ask.request_id] = true
  end
  for _, ask in ipairs(run.view.asks) do
    if not known[ask.request_id] then
      notify.quietly(ask.title .. " (:AgentAnswer)")
    end
  end
  if run.view.round and before and before.phase ~= run.view.phase then
    require("agentabi.compare").refresh()
  end
  if run.view.phase == "done" and not sidebar.shows(run.conversation) then
    notify.quietly(run.view.status_text .. " · " .. (run.view.problem or run.view.footer))
  end
end

---Ends a run that the server no longer can.
---@param run agentabi.Run
---@param problem string
local function interrupt(run, problem)
  state.set_view(
    run,
    vim.tbl_extend("force", run.view, {
      phase = "done",
      status = "interrupted",
      status_text = "interrupted",
      problem = problem,
      asks = {},
      offers = { { action = "retry", label = "Send again" } },
    })
  )
  for _, branch in pairs(run.branches) do
    if branch.node.state == "running" or branch.node.state == "waiting" then
      branch.node = vim.tbl_extend("force", branch.node, { state = "cancelled" })
    end
  end
  screen.changed(run.conversation, true)
  screen.finished({
    run = run.id,
    conversation = run.conversation.id,
    status = "interrupted",
    agent = run.view.agent,
    result_text = table.concat(run.text),
    error = problem,
  })
end

---Sends a request that starts runs, and draws them. The first one's conversation becomes current.
---@param method "run"|"round"
---@param request table
---@param params agentabi.RunParams What to put back in the prompt box for another try.
---@param on_first? fun(run: agentabi.Run)
function M.follow(method, request, params, on_first)
  local runs = {} ---@type agentabi.Run[]
  sidebar.open()
  server.stream(method, request, function(progress)
    local known = state.runs[progress.run]
    local before = known and known.view
    local run = state.apply(progress, params)
    if not known then
      table.insert(runs, run)
      if #runs == 1 then
        sidebar.switch(run.conversation)
        if on_first then
          on_first(run)
        end
      end
    end
    if progress.view then
      announce(run, before)
      require("agentabi.verdicts").refresh(run)
    end
    screen.changed(run.conversation, (progress.view or progress.nodes or progress.removed) ~= nil)
  end, function(problem, result)
    require("agentabi.buffers").reload_unmodified()
    if not problem then
      require("agentabi.compare").refresh()
      return vim.iter(result.results or { result }):each(screen.finished)
    end
    for _, run in ipairs(runs) do
      if run.live then
        interrupt(run, problem)
      end
    end
    if #runs == 0 then
      require("agentabi.prompt").keep(params)
      sidebar.switch(state.current)
      notify.warn(problem .. " Your prompt is kept in the prompt box.")
    else
      notify.quietly(problem)
    end
  end)
end

---@param params agentabi.RunParams
function M.start(params)
  if #state.active() == 0 then
    require("agentabi.buffers").clear_marks()
  end
  M.follow("run", M.complete(params), params)
end

---Sends a prompt into the running turn, or as a follow-up if the conversation is idle.
---@async
---@param params agentabi.RunParams
function M.steer(params)
  local run = state.latest(state.conversations[params.conversation])
  local has_attachments = #(params.context or {}) > 0
  if run and run.live and run.view.can_steer and not has_attachments then
    server.request("steer", { run = run.id, prompt = params.prompt })
    return
  end
  if run and run.live then
    local reason = has_attachments and "Attachments cannot join a running turn"
      or "This agent cannot be steered while it works"
    params.when_busy = async.select(reason, {
      { label = "Queue the prompt", id = "queue" },
      { label = "Stop the run and send it now", id = "replace" },
    }).id
  end
  M.start(params)
end

---@async
---@param run agentabi.Run
function M.cancel(run)
  server.request("cancel", { run = run.id })
end

---@async
---@param run agentabi.Run A queued run.
function M.manage_queued(run)
  local actions = { { label = "Edit" }, { label = "Remove" } }
  if run.view.phase == "paused" then
    table.insert(actions, 1, { label = "Send" })
  end
  local action = async.select("Queued: " .. run.view.prompt:match("[^\n]*"), actions).label
  if action == "Send" then
    server.request("queue", { run = run.id, release = true })
  elseif action == "Remove" then
    M.cancel(run)
  else
    require("agentabi.prompt").open(
      { prompt = run.params.prompt, conversation = run.conversation.id },
      {
        title = "Edit the queued prompt",
        send = function(edited)
          server.request("queue", { run = run.id, prompt = edited.prompt })
          run.params.prompt = edited.prompt
        end,
      }
    )
  end
end

---@async
---@param run agentabi.Run
---@param offer agentabi.Offer
function M.take_offer(run, offer)
  if offer.action == "review" then
    require("agentabi.review").open({ run = run.id })
  elseif offer.action == "retry" then
    local params = vim.tbl_extend("force", run.params, { conversation = run.conversation.id })
    require("agentabi.prompt").open(params)
  else
    local agent = offer.action == "transcript" and run.view.agent or nil
    require("agentabi.history").hand_off(run.conversation, agent)
  end
end

return M
