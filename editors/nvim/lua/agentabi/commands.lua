---What each `:Agent…` command does. plugin/agentabi.lua defines them.
local async = require("agentabi.async")
local context = require("agentabi.context")
local notify = require("agentabi.notify")
local server = require("agentabi.server")
local state = require("agentabi.state")

local M = {}

---@class agentabi.Invocation
---@field args string
---@field bang boolean
---@field buf integer
---@field context? agentabi.ContextItem[] The selection, if there was one.
---@field encoding string

---@type table<string, async fun(call: agentabi.Invocation)>
local commands = {}

---Wraps a command that needs a conversation.
---@param command async fun(conversation: agentabi.Conversation, call: agentabi.Invocation)
---@return async fun(call: agentabi.Invocation)
local function in_conversation(command)
  return function(call)
    if state.current then
      command(state.current, call)
    else
      notify.warn("No conversation is open. Use :AgentRun or :AgentHistory.")
    end
  end
end

---Sends a prompt given on the command line, or opens the box for one.
---@param params agentabi.RunParams
local function send_or_compose(params)
  if params.prompt == "" then
    return require("agentabi.prompt").open(params)
  end
  local runs = require("agentabi.runs")
  server.send("preview", runs.complete(params), function(_, preview)
    if preview and preview.unsaved then
      notify.quietly(":wall to save · " .. preview.unsaved.message)
    end
  end)
  runs.start(params)
end

function commands.run(call)
  local word, rest = call.args:match("^(%S*)%s*(.*)$")
  local agent = vim.list_contains(server.agent_names(), word) and word or nil
  send_or_compose({ agent = agent, prompt = agent and rest or call.args, context = call.context })
end

function commands.reply(call)
  local conversation = state.current and state.current.id
  send_or_compose({ conversation = conversation, prompt = call.args, context = call.context })
end

commands.steer = in_conversation(function(conversation, call)
  local steer = require("agentabi.runs").steer
  local params = { conversation = conversation.id, prompt = call.args }
  if call.args == "" then
    require("agentabi.prompt").open(params, { title = "Steer", send = steer })
  else
    steer(params)
  end
end)

function commands.attach(call)
  local items = call.context or {}
  if call.args ~= "" then
    table.insert(items, context.file(vim.fn.expandcmd(call.args)))
  elseif not call.context and require("agentabi.buffers").is_file(call.buf) then
    local uri = vim.uri_from_bufnr(call.buf)
    local diagnostics = context.diagnostics(call.buf, 0, vim.v.maxcol, call.encoding)
    table.insert(items, { type = "file", uri = uri })
    if #diagnostics > 0 then
      table.insert(items, { type = "diagnostics", uri = uri, diagnostics = diagnostics })
    end
  end
  require("agentabi.prompt").attach(items)
end

commands.queue = in_conversation(function(conversation)
  local queued = vim
    .iter(conversation.runs)
    :filter(state.is_queued)
    :map(function(run)
      return { label = run.view.prompt, run = run }
    end)
    :totable()
  if #queued == 0 then
    return notify.say("Nothing is queued.")
  end
  require("agentabi.runs").manage_queued(async.one_of("Queued prompts", queued).run)
end)

function commands.cancel(call)
  local runs, latest = state.active(), state.latest(state.current)
  if #runs == 0 then
    return notify.say("Nothing is running.")
  end
  if not call.bang and latest and latest.live and not latest.view.round then
    runs = { latest }
  elseif not call.bang then
    local entries = vim.tbl_map(function(run)
      return { label = run.view.heading, description = run.view.prompt, run = run }
    end, runs)
    runs = { async.one_of("Stop which run?", entries).run }
  end
  vim.iter(runs):each(require("agentabi.runs").cancel)
end

function commands.answer()
  require("agentabi.asks").open_next()
end

function commands.toggle()
  require("agentabi.ui.sidebar").toggle()
end

function commands.history(call)
  require("agentabi.history").pick(call.args, call.bang)
end

commands.rename = in_conversation(function(conversation, call)
  require("agentabi.history").rename(conversation, call.args)
end)

commands.delete = in_conversation(function(conversation)
  require("agentabi.history").delete(conversation)
end)

commands.export = in_conversation(function(conversation, call)
  local params = { conversation = conversation.id, format = call.args:match(".+") }
  require("agentabi.ui.windows").show_document(server.request("export", params))
end)

function commands.usage()
  local text = server.request("usage", {}).text
  require("agentabi.ui.windows").show_document({
    title = "Usage",
    text = text,
    language = "markdown",
  })
end

commands.handoff = in_conversation(function(conversation)
  require("agentabi.history").hand_off(conversation)
end)

commands.review = in_conversation(function(conversation)
  require("agentabi.review").open_latest(conversation)
end)

function commands.undo()
  require("agentabi.review.merge").undo_latest()
end

function commands.redo()
  require("agentabi.review.merge").redo()
end

function commands.compare(call)
  require("agentabi.compare").start({ prompt = call.args, context = call.context })
end

function commands.results()
  require("agentabi.compare").open_results()
end

---@param name string
---@param command vim.api.keyset.create_user_command.command_args
function M.execute(name, command)
  local selection, buf = context.of_command(command), vim.api.nvim_get_current_buf()
  async.run(function()
    local encoding = server.ready().offset_encoding
    commands[name]({
      args = vim.trim(command.args),
      bang = command.bang,
      buf = buf,
      context = selection and { context.selection(selection, encoding) },
      encoding = encoding,
    })
  end)
end

return M
