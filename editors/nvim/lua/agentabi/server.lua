---Starts the language server, keeps it running, and carries requests to it.
local async = require("agentabi.async")
local config = require("agentabi.config")
local notify = require("agentabi.notify")

local M = {}

---The plugin and the server are released together.
M.VERSION = "0.1.0"

local START_WAIT_MS = 500
---A command that has waited this long says so.
local SLOW_MS = 1000
---A server that dies sooner than this after its start is left for the next command to start.
local STABLE_MS = 2000

---@alias agentabi.Reply fun(problem: string?, result: any)

---@type vim.lsp.Client?
local client
---The server has answered `initialize` and knows the open buffers.
local is_ready = false
---@type fun(client: vim.lsp.Client)[]
local on_ready = {}
---@type table<agentabi.Reply, true>
local unanswered = {}
---@type table<string, fun(progress: agentabi.Progress)>
local streams = {}
local last_token = 0

---@return string
function M.install_hint()
  local checkout = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h:h:h")
  return ("Run `cargo install --locked --path %s`, or set `cmd` in setup()."):format(
    vim.fn.shellescape(checkout .. "/server/agentabi")
  )
end

---@param running vim.lsp.Client
---@return string? problem
function M.version_problem(running)
  local version = running.server_info and running.server_info.version or "unknown"
  if version ~= M.VERSION then
    local message = "The agentabi server is version %s, but the plugin is %s. %s"
    return message:format(version, M.VERSION, M.install_hint())
  end
end

---@return table
local function settings()
  return next(config.options.settings) and config.options.settings or vim.empty_dict()
end

---@return lsp.WorkspaceFolder[]
local function folders()
  local cwd = vim.fn.getcwd()
  return { { uri = vim.uri_from_fname(cwd), name = cwd } }
end

---@param running vim.lsp.Client
local function follow_directory(running)
  local old, new = running.workspace_folders, folders()
  if not vim.deep_equal(old, new) then
    running.workspace_folders = new
    running:notify(
      "workspace/didChangeWorkspaceFolders",
      { event = { added = new, removed = old } }
    )
  end
end

---@param running vim.lsp.Client
local function on_init(running)
  require("agentabi.buffers").attach_all(running)
  require("agentabi.code_actions").complete_requests(running)
  local problem = M.version_problem(running)
  if problem then
    notify.warn(problem)
  end
  local waiting = on_ready
  is_ready, on_ready = true, {}
  for _, callback in ipairs(waiting) do
    callback(running)
  end
end

---@param restart boolean
---@param code integer
---@param signal integer
local function on_exit(restart, code, signal)
  local replies = unanswered
  client, is_ready, on_ready, unanswered = nil, false, {}, {}
  if vim.v.exiting ~= vim.NIL then
    return
  end
  local cause = signal == 0 and "exit code " .. code or "signal " .. signal
  for reply in pairs(replies) do
    reply(("The agentabi server stopped (%s). See :checkhealth agentabi."):format(cause))
  end
  if restart then
    M.start()
  end
end

---@type lsp.Handler
local function on_progress(err, params, context)
  local stream = streams[params.token]
  if stream then
    return stream(params.value)
  end
  return vim.lsp.handlers["$/progress"](err, params, context)
end

---@return string? problem
function M.start()
  if client then
    return
  end
  local cmd = config.options.cmd
  if vim.fn.executable(cmd[1]) == 0 then
    return ("The agentabi server `%s` was not found. %s"):format(cmd[1], M.install_hint())
  end
  local capabilities = vim.lsp.protocol.make_client_capabilities()
  capabilities.experimental = { agentabi = { asks_trust = true } }
  local started = vim.uv.now()
  local id = vim.lsp.start({
    name = "agentabi",
    cmd = cmd,
    workspace_folders = folders(),
    capabilities = capabilities,
    init_options = settings(),
    handlers = {
      ["$/progress"] = on_progress,
      ["agentabi/syncBuffer"] = function(_, params)
        return { applied = require("agentabi.buffers").sync(assert(client), params) }
      end,
    },
    commands = {
      ["agentabi.compose"] = function(command)
        require("agentabi.code_actions").compose(command.arguments[1] --[[@as agentabi.Draft]])
      end,
    },
    -- Scheduled, as Neovim opens a second time whatever is attached when `on_init` returns.
    on_init = vim.schedule_wrap(on_init),
    on_exit = vim.schedule_wrap(function(code, signal)
      local crashed = code ~= 0 or signal == vim.uv.constants.SIGKILL
      on_exit(crashed and vim.uv.now() - started > STABLE_MS, code, signal)
    end),
  }, {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
  client = id and vim.lsp.get_client_by_id(id)
  if not client then
    return ("The agentabi server `%s` could not be started. %s"):format(cmd[1], M.install_hint())
  end
end

---Starts the server and waits a moment for it, so that a key typed next finds it attached.
---@param limit_ms? integer
---@return vim.lsp.Client?
function M.start_quietly(limit_ms)
  M.start()
  vim.wait(limit_ms or START_WAIT_MS, function()
    return not client or is_ready
  end, 1)
  return is_ready and client or nil
end

---@param reply agentabi.Reply Called with a problem if the server cannot start, or stops first.
---@param callback fun(client: vim.lsp.Client)
local function when_ready(reply, callback)
  local problem = M.start()
  if problem then
    return reply(problem)
  end
  unanswered[reply] = true
  if is_ready then
    callback(assert(client))
  else
    table.insert(on_ready, callback)
  end
end

---Waits until the server is up and knows the open buffers.
---@async
---@return vim.lsp.Client
function M.ready()
  if client and is_ready then
    return client
  end
  return async.wait(function(done)
    ---@type agentabi.Reply
    local function failed(problem)
      notify.warn(assert(problem))
    end
    when_ready(failed, function(running)
      unanswered[failed] = nil
      done(running)
    end)
  end)
end

---@param name string The method, without `agentabi/`.
---@param params table
---@param reply? agentabi.Reply Always called, exactly once.
function M.send(name, params, reply)
  ---@type agentabi.Reply
  local function settle(problem, result)
    unanswered[settle] = nil
    if reply then
      reply(problem, result)
    end
  end
  when_ready(settle, function(running)
    follow_directory(running)
    local method = "agentabi/" .. name --[[@as any]]
    running:request(method, next(params) and params or vim.empty_dict(), function(err, result)
      if unanswered[settle] then
        settle(err and err.message, result)
      end
    end)
  end)
end

---As `send`, for a request that streams its progress.
---@param name string
---@param params table
---@param progress fun(progress: agentabi.Progress)
---@param reply agentabi.Reply
function M.stream(name, params, progress, reply)
  last_token = last_token + 1
  local token = "agentabi-nvim-" .. last_token
  streams[token] = progress
  M.send(name, vim.tbl_extend("force", params, { partialResultToken = token }), function(...)
    streams[token] = nil
    reply(...)
  end)
end

---Waits for the result. A refusal is shown to the user and ends the calling command.
---@async
---@param name string
---@param params table
---@return any
function M.request(name, params)
  return async.wait(function(done)
    local hint = vim.defer_fn(function()
      notify.quietly("Waiting for agentabi…")
    end, SLOW_MS)
    M.send(name, params, function(problem, result)
      if not hint:is_closing() then
        hint:close()
      end
      if problem then
        notify.warn(problem)
      end
      done(result)
    end)
  end)
end

---Every word that names an agent.
---@return string[]
function M.agent_names()
  local running = M.start_quietly()
  local capabilities = running and running.server_capabilities or {}
  return vim.tbl_get(capabilities, "experimental", "agentabi", "agent_names") or {}
end

---Passes on settings that were changed after the server started.
function M.reconfigure()
  if client and client.initialized then
    client:notify("workspace/didChangeConfiguration", { settings = settings() })
  end
end

return M
