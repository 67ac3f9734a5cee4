-- A child Neovim with a UI attached, driven by keystrokes. It speaks msgpack-RPC itself, because
-- `rpcrequest` can neither take screen updates nor give up on an editor that waits for a key.
local Grid = require("support.grid")
local check = require("support.check")

local Editor = {}
Editor.__index = Editor

local REQUEST, RESPONSE = 0, 1

function Editor.start(arguments, options)
  local self =
    setmetatable({ grid = Grid.new(), replies = {}, notifications = {}, last_id = 0 }, Editor)
  local unpacker = vim.mpack.Unpacker({ ext = {} })
  local command = { vim.env.AGENTABI_NVIM or vim.v.progpath, "--clean", "-n", "--embed" }
  self.process = vim.system(vim.list_extend(command, arguments), {
    cwd = options.cwd,
    env = options.env,
    clear_env = true,
    stdin = true,
    stdout = function(_, data)
      local position = 1
      while data and position <= #data do
        local message
        message, position = unpacker(data, position)
        if message and message[1] == RESPONSE then
          self.replies[message[2]] = message
        elseif message and message[2] == "redraw" then
          self.grid:redraw(message[3])
        elseif message then
          self.notifications[message[2]] = message[3]
        end
      end
    end,
  }, function()
    self.exited = true
  end)
  self:call("nvim_ui_attach", options.columns or 150, options.lines or 44, { ext_linegrid = true })
  check.eventually("Neovim's start", function()
    return self:eval("v:vim_did_enter") == 1
  end)
  return self
end

function Editor:call(method, ...)
  self.last_id = self.last_id + 1
  local id = self.last_id
  self.process:write(vim.mpack.encode({ REQUEST, id, method, { ... } }))
  local reply = check.eventually("an answer to " .. method, function()
    return self.replies[id]
  end)
  self.replies[id] = nil
  if reply[3] ~= vim.NIL then
    error(reply[3][2], 2)
  end
  if reply[4] ~= vim.NIL then
    return reply[4]
  end
end

function Editor:lua(code, ...)
  return self:call("nvim_exec_lua", code, { ... })
end

function Editor:eval(expression)
  return self:call("nvim_eval", expression)
end

function Editor:keys(keys)
  self:call("nvim_input", keys)
end

function Editor:command(line)
  self:keys(":" .. line:gsub("<", "<lt>") .. "<CR>")
end

function Editor:screen()
  return self.grid:text()
end

-- Waits until each text is on the screen.
function Editor:see(...)
  for _, text in ipairs({ ... }) do
    check.eventually(("%q on the screen"):format(text), function()
      return self:screen():find(text, 1, true)
    end)
  end
end

function Editor:see_no(text)
  check.eventually(("%q leaving the screen"):format(text), function()
    return not self:screen():find(text, 1, true)
  end)
end

-- Picks an entry of the built-in `vim.ui.select`.
function Editor:choose(text)
  local number = check.eventually(("the choice %q"):format(text), function()
    local before = self:screen():match("^(.*)\nType number and [^\n]*: *\n*$")
    local list = before and before:match("^.*(\n1: .*)$")
    return list and list:match("\n(%d+): [^\n]*" .. vim.pesc(text))
  end)
  self:keys(number .. "<CR>")
  return number
end

local WINDOW = [[
  local filetype = ...
  local win = vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(function(win)
    return vim.bo[vim.api.nvim_win_get_buf(win)].filetype == filetype
  end)
]]

-- The text in the window of a file type, or nothing if there is no such window.
function Editor:text_of(filetype)
  local read = "return win and vim.fn.join(vim.fn.getbufline(vim.fn.winbufnr(win), 1, '$'), '\\n')"
  return self:lua(WINDOW .. read, filetype)
end

-- Enters the window of a file type and puts the cursor on the last place that holds `text`.
function Editor:go_to(filetype, text)
  check.eventually(("%q in %s"):format(text, filetype), function()
    return (self:text_of(filetype) or ""):find(text, 1, true)
  end)
  self:keys(self:lua(WINDOW .. "return vim.fn.win_id2win(win)", filetype) .. "<C-w>w")
  self:lua([[vim.cmd("normal! G$") vim.fn.search("\\V\\C" .. ..., "bcW")]], text)
end

-- Waits until the cursor is in a buffer of this file type, in this mode.
function Editor:in_buffer(filetype, mode)
  check.becomes(function()
    return { self:eval("&filetype"), self:eval("mode()") }
  end, { filetype, mode or "n" })
end

function Editor:lines(name)
  return self:lua("return vim.fn.getbufline(..., 1, '$')", name or "%")
end

function Editor:see_lines(lines, name)
  check.becomes(function()
    return self:lines(name)
  end, lines)
end

-- Starts a run that may edit files, from the prompt box.
function Editor:run_with_edits(agent, prompt)
  self:command("AgentRun " .. agent)
  self:in_buffer("agentabi-prompt", "i")
  self:keys(prompt .. "<Esc>gp")
  self:choose("dits allowed")
  self:see("· edits allowed")
  self:keys("<CR>")
end

function Editor:status()
  return self:lua("return require('agentabi').status()")
end

function Editor:see_status(text)
  check.eventually(("%q in the status"):format(text), function()
    return self:status():find(text, 1, true)
  end)
end

-- Waits for the next `User AgentabiRunDone` and returns its result.
function Editor:result()
  return check.eventually("the end of a run", function()
    return self:lua("return table.remove(package.loaded.results, 1)")
  end)
end

-- Opens the waiting request, checks what it shows, and presses a key in it.
function Editor:answer(key, ...)
  self:see_status("waiting")
  self:command("AgentAnswer")
  self:in_buffer("agentabi-ask")
  self:see(...)
  self:keys(key)
end

function Editor:screenshot(name)
  if vim.env.AGENTABI_SCREENSHOTS then
    self:lua("vim.cmd.redraw()")
    vim.fn.mkdir(vim.env.AGENTABI_SCREENSHOTS, "p")
    local path = ("%s/neovim-%s.html"):format(vim.env.AGENTABI_SCREENSHOTS, name)
    vim.fn.writefile({ self.grid:html() }, path)
  end
end

function Editor:quit()
  if not self.exited then
    self.process:write(nil)
    if not vim.wait(10000, function()
      return self.exited
    end, 5) then
      self.process:kill("sigkill")
    end
  end
end

return Editor
