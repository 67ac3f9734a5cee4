-- The plugin as a good neighbour: start-up, installation, other servers, a missing or dead server.
local World = require("support.world")
local check = require("support.check")

local PLUGIN = World.root .. "/editors/nvim"
local HELLO = { { type = "message_delta", text = "Hello there" }, { type = "session_end" } }
local SERVER_PID = "return vim.api.nvim_get_proc_children(vim.fn.getpid())[1]"

local function plain_editor(world, ...)
  return world:bare_editor({ "--cmd", "set runtimepath^=" .. PLUGIN, ... })
end

-- A git repository that holds what a plugin manager would clone.
local function repository(world)
  local path = world.scratch .. "/agentabi"
  vim.fn.mkdir(path .. "/editors", "p")
  world:run({ "cp", "-r", World.root .. "/plugin", World.root .. "/lua", path })
  world:run({ "cp", "-r", PLUGIN, path .. "/editors" })
  local commit = "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm t"
  world:run({ "sh", "-c", 'cd "$0" && ' .. commit, path })
  return path
end

return function(test)
  test("nothing is loaded or mapped before the first selection", function(world)
    world:write("a.txt", "one two\n")
    local nvim = plain_editor(world, "a.txt")
    nvim:see("one two")
    check.lacks(nvim:lua("return table.concat(vim.tbl_keys(package.loaded), ' ')"), "agentabi")
    check.equal(nvim:lua(SERVER_PID), nil)
    for _, mapping in ipairs(nvim:lua("return vim.tbl_map(vim.inspect, vim.fn.maplist())")) do
      assert(not mapping:find("Agent") or mapping:find("<Plug>(agentabi-", 1, true), mapping)
    end
    nvim:keys("ve")
    check.eventually("the server", function()
      return nvim:lua("return vim.lsp.get_clients({ bufnr = 0 })[1] ~= nil")
    end)
    nvim:keys("gra")
    nvim:see("Ask agent", "Explain", "Write tests", "Refactor")
    nvim:keys("<Esc>")
  end)

  test("attaching changes no option and runs no LspAttach handler", function(world)
    world:write("a.txt", "one\n")
    world:replay("a", HELLO)
    local nvim = plain_editor(world, "-c", "autocmd LspAttach * let g:attached = 1", "a.txt")
    local settings =
      "[&omnifunc, &formatexpr, &tagfunc, maparg('K'), &eventignore, exists('g:attached')]"
    local before = nvim:eval(settings)
    nvim:command("AgentRun a hi")
    nvim:see("Hello there")
    check.equal(nvim:eval(settings), before)
    check.equal(nvim:lua("return vim.lsp.get_clients({ bufnr = 0 })[1].offset_encoding"), "utf-16")
    nvim:keys("gra")
    nvim:see("No code actions available")
    nvim:command("quit")
    check.process_ends(nvim.process.pid)
  end)

  test(
    "the user's own keys win, g? lists the rest, and quickfix gets its keys back",
    function(world)
      world:replay("a", { { shell = "echo new > new.txt" }, unpack(HELLO) })
      local nvim = world:editor()
      nvim:command("autocmd FileType agentabi,qf nnoremap <buffer> q <Cmd>let g:mine = 1<CR>")
      nvim:command("AgentRun a hi")
      nvim:result()
      nvim:go_to("agentabi", "Hello")
      nvim:keys("qg?")
      nvim:see("Yank the code block")
      check.equal(nvim:eval("g:mine"), 1)
      nvim:keys("qgd")
      nvim:see("new.txt (after")
      nvim:keys("q:copen<CR>")
      nvim:in_buffer("qf")
      check.equal(nvim:eval("[maparg('a'), maparg('<CR>'), maparg('q') != '']"), { "", "", 1 })
    end
  )

  test("after :cd, agents work in the new folder", function(world)
    world:replay("a", { { shell = "touch here" }, unpack(HELLO) })
    local other = vim.fs.dirname(world:write(world.scratch .. "/other/a.txt", ""))
    local nvim = world:editor()
    nvim:see_status("Claude")
    nvim:lua("vim.cmd.cd(...)", other)
    nvim:command("AgentRun a hi")
    nvim:result()
    check.equal({ world:read(other .. "/here"), world:read("here") }, { "" })
  end)

  test(":checkhealth and completion know the agents", function(world)
    world:replay("mine", HELLO)
    local nvim = world:editor()
    nvim:keys(":AgentRun min<Tab>")
    nvim:see(":AgentRun mine")
    nvim:keys("<C-c>")
    nvim:command("checkhealth agentabi")
    nvim:see("OK agentabi", "OK Codex", "OK Claude")
    check.lacks(nvim:screen(), "WARNING")
  end)

  test("a missing server, or another version, says what to run", function(world)
    local nvim = plain_editor(world)
    nvim:lua("vim.notify = function(message) vim.g.said = message end")
    nvim:lua("require('agentabi').setup({ cmd = { 'no-such-server' } })")
    nvim:command("AgentRun hi")
    check.contains(nvim:eval("g:said"), "`no-such-server` was not found. Run `cargo install")
    nvim:lua("require('agentabi').setup() require('agentabi.server').VERSION = '0.0.1'")
    nvim:command("AgentHistory")
    check.eventually("the warning", function()
      return nvim:lua("return require('agentabi.server').start_quietly() ~= nil")
    end)
    nvim:command("checkhealth agentabi")
    nvim:see("but the plugin is 0.0.1", "cargo install")
    local _, problem = pcall(nvim.lua, nvim, "require('agentabi').setup({ setings = {} })")
    check.contains(problem, "unknown option `setings`")
  end)

  test("a dead server comes back, and the prompt is kept", function(world)
    local gate, open = world:gate("gate")
    world:replay("a", { { type = "message_delta", text = "Begun. " }, gate, unpack(HELLO) })
    local nvim = world:editor()
    nvim:command("set cmdheight=5") -- Room for Neovim's own report of the death.
    nvim:command("AgentRun a my long prompt")
    nvim:see("Begun.")
    vim.uv.kill(nvim:lua(SERVER_PID), "sigkill")
    check.equal(nvim:result().status, "interrupted")
    nvim:see("server stopped")
    open()
    nvim:go_to("agentabi", "Send again")
    nvim:keys("<CR>")
    nvim:in_buffer("agentabi-prompt", "i")
    check.equal(nvim:lines(), { "my long prompt" })
    nvim:keys("<C-s>")
    check.equal(nvim:result().status, "success")
  end)

  test("installs from a git URL with vim.pack", function(world)
    world:replay("mine", HELLO)
    local init = ([[
      vim.pack.add({ %q }, { confirm = false })
      require("agentabi").setup({ settings = { default_agent = "mine" } })
    ]]):format("file://" .. repository(world))
    local path = world:write(world.scratch .. "/init.lua", init)
    -- --clean leaves the data folder out of 'packpath'.
    local packpath = "let &packpath .= ',' .. stdpath('data') .. '/site'"
    local nvim = world:bare_editor({ "--cmd", packpath, "--cmd", "set cmdheight=9", "-u", path })
    nvim:command("AgentRun hi")
    nvim:see("Hello there")
    nvim:command("help :AgentRun")
    nvim:in_buffer("help")
  end)

  test("works with the repository's root on the runtime path", function(world)
    world:replay("mine", HELLO)
    local nvim = world:bare_editor({})
    nvim:lua(
      "vim.opt.rtp:prepend(...) vim.cmd.source(... .. '/plugin/agentabi.lua')",
      repository(world)
    )
    nvim:lua("require('agentabi').setup({})")
    nvim:command("AgentRun mine hi")
    nvim:see("Hello there")
  end)

  test("the help has current tags, and covers every command", function(world)
    world:run({ "cp", "-r", PLUGIN .. "/doc", world.scratch })
    vim.cmd.helptags(world.scratch .. "/doc")
    local tags = world:read(PLUGIN .. "/doc/tags")
    check.equal(world:read(world.scratch .. "/doc/tags"), tags)
    for _, name in ipairs(plain_editor(world):eval("getcompletion('Agent', 'command')")) do
      check.contains(tags, ":" .. name .. "\t")
    end
  end)

  test("the annotated protocol types exist in the schema", function(world)
    local types =
      vim.json.decode(world:read(World.root .. "/docs/schema/protocol.json")).definitions
    local annotations = world:read(PLUGIN .. "/lua/agentabi/protocol.lua") .. "\n"
    for name, fields in annotations:gmatch("@class agentabi%.(%w+)(.-)\n\n") do
      local schema = vim.json.encode(types[name] or error("no type " .. name))
      for field in fields:gmatch("@field ([%w_]+)") do
        check.contains(schema, ('"%s":'):format(field))
      end
    end
  end)
end
