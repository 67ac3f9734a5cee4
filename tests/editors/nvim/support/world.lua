-- One test's surroundings: a throwaway home, a project, the scripted model and the editors in it.
local Editor = require("support.editor")
local check = require("support.check")

local World = {}
World.__index = World

local support = vim.fs.dirname(debug.getinfo(1, "S").source:sub(2))
local bin = assert(vim.env.AGENTABI_BIN_DIR, "set AGENTABI_BIN_DIR, or run `cargo xtask test`")

World.root = vim.fs.normalize(support .. "/../../../..")
World.server = bin .. "/agentabi"

function World.new()
  vim.fn.mkdir(World.root .. "/target/tmp", "p")
  local scratch = assert(vim.uv.fs_mkdtemp(World.root .. "/target/tmp/nvim-XXXXXX"))
  local line = ""
  local model = vim.system({ bin .. "/scripted-model", "--home", scratch .. "/home" }, {
    stdout = function(_, data)
      line = line .. (data or "")
    end,
  })
  local self = vim.json.decode(check.eventually("the scripted model's start", function()
    return line:match("^.*\n")
  end))
  self.scratch, self.model, self.editors = scratch, model, {}
  self.env.PATH = bin .. ":" .. self.env.PATH
  setmetatable(self, World)
  self.all_agents = self:read(self.config)
  self:two_agents()
  return self
end

function World:http(method, path, body)
  local socket, response, ended = assert(vim.uv.new_tcp()), "", false
  socket:connect("127.0.0.1", self.port, function()
    local head = "%s %s HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    socket:write(head:format(method, path, #body) .. body)
    socket:read_start(function(_, data)
      response, ended = response .. (data or ""), not data
    end)
  end)
  check.eventually("the model's answer", function()
    return ended
  end)
  socket:close()
  assert(response:find("^HTTP/1.. 2"), response)
  return response:match("\r\n\r\n(.*)")
end

-- Sets what the model replies.
function World:script(replies)
  self:http("POST", "/script", vim.json.encode(replies))
end

function World:release()
  self:http("POST", "/release", "")
end

-- The turns that the model was asked for.
function World:turns()
  return vim.tbl_filter(function(request)
    return request.turn
  end, vim.json.decode(self:http("GET", "/requests", "")))
end

function World:path(name)
  return vim.fs.joinpath(self.project, name)
end

function World:write(name, content)
  local path = name:find("^/") and name or self:path(name)
  vim.fn.mkdir(vim.fs.dirname(path), "p")
  local file = assert(io.open(path, "wb"))
  file:write(content)
  file:close()
  return path
end

function World:read(name)
  local file = io.open(name:find("^/") and name or self:path(name), "rb")
  local content = file and file:read("*a")
  return file and file:close() and content
end

function World:run(command)
  local options = { cwd = self.project, env = self.env, clear_env = true }
  local outcome = vim.system(command, options):wait()
  assert(outcome.code == 0, outcome.stderr)
  return outcome.stdout
end

-- Leaves only Claude Code and Codex installed, since a list of agents starts every one.
function World:two_agents()
  local settings = self:read(self.config)
  for _, command in ipairs({ "gemini", "opencode", "droid", "pi" }) do
    settings = settings:gsub('"[^"\n]*/' .. command .. '"', '"/not/installed"')
  end
  self:write(self.config, settings)
end

-- Adds top-level lines to config.toml.
function World:configure(lines)
  self:write(self.config, lines .. "\n" .. self:read(self.config))
end

-- Adds an agent that plays `steps`. A step with a `type` is an event to print.
function World:replay(name, steps)
  local played = vim.tbl_map(function(step)
    return step.type and { line = step } or step
  end, steps)
  local path = self:write(("%s/%s.json"):format(self.scratch, name), vim.json.encode(played))
  local entry = '\n[agents.%s]\nprotocol = "ir"\ncommand = [%q, %q]\n'
  self:write(
    self.config,
    self:read(self.config) .. entry:format(name, bin .. "/replay-agent", path)
  )
end

-- A shell command that lasts, and a function that waits for it to start and gives its process id.
function World:sleeper()
  return "echo $$ > sleeper.pid; exec sleep 300",
    function()
      return check.eventually("the command's start", function()
        return tonumber(self:read("sleeper.pid") or "")
      end)
    end
end

function World:see_file(name, content)
  check.becomes(function()
    return self:read(name)
  end, content)
end

-- A step that waits, and a function that lets it go on.
function World:gate(name)
  local path = vim.fs.joinpath(self.scratch, name)
  return { wait_for_file = path }, function()
    self:write(path, "")
  end
end

-- Starts Neovim with these arguments and no configuration.
function World:bare_editor(arguments, options)
  options = vim.tbl_extend("keep", options or {}, { cwd = self.project, env = self.env })
  local editor = Editor.start(arguments, options)
  table.insert(self.editors, editor)
  return editor
end

-- Starts Neovim with the plugin, on a file.
function World:editor(file, options)
  local plugin = "set runtimepath^=" .. vim.fn.fnameescape(World.root .. "/editors/nvim")
  return self:bare_editor({ "--cmd", plugin, "-u", support .. "/init.lua", file }, options)
end

function World:check_no_errors()
  for _, editor in ipairs(self.editors) do
    if not editor.exited then
      check.equal(editor:call("nvim_get_mode").blocking, false)
      check.lacks(editor:eval("execute('messages')"), "stack traceback")
    end
  end
end

-- What to show of a failed test.
function World:describe()
  local editor = self.editors[#self.editors]
  local log = vim.fn.glob(self.env.XDG_STATE_HOME .. "/nvim/**/lsp.log", true, true)[1]
  return (editor and editor:screen() or "") .. "\n" .. (log and self:read(log):sub(-2000) or "")
end

function World:close()
  vim.iter(self.editors):each(Editor.quit)
  self.model:kill("sigterm")
  vim.fn.delete(self.scratch, "rf")
end

return World
