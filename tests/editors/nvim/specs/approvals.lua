-- Approvals, questions, trust and who pays.
local check = require("support.check")

local function bash(command)
  return { name = "Bash", input = { command = command } }
end

return function(test)
  test("typing and saving answer nothing, and a denial carries its reason", function(world)
    world:write("a.txt", "\n")
    world:script({
      { hold = true, shell = "touch one\ntouch two\ntouch three", escalate = true },
      { text = "Understood." },
    })
    local nvim = world:editor("a.txt", { columns = 60 })
    nvim:command("AgentRun codex go")
    nvim:see_status("working")
    nvim:keys("i")
    check.eventually("the request", function()
      world:release()
      return nvim:status():find("1 waiting")
    end)
    nvim:keys("1 y<CR>a<Esc>")
    nvim:see_lines({ "1 y", "a" })
    nvim:answer(
      ":wall<CR>q",
      "Codex wants to run",
      "touch one",
      "touch two",
      "touch three",
      "/project"
    )
    world:see_file("a.txt", "1 y\na\n")
    check.contains(nvim:status(), "1 waiting")
    nvim:answer("dnot today<CR>", "touch three")
    check.equal(nvim:result().status, "success")
    check.equal(world:read("one"), nil)
    check.contains(vim.json.encode(world:turns()), "not today")
  end)

  test("two requests wait with the panel closed, and cancel withdraws both", function(world)
    local function fetch(name)
      return {
        name = "Read",
        input = { file_path = world:write(world.scratch .. "/" .. name, "x") },
      }
    end
    world:script({ { tools = { fetch("first"), fetch("second") } }, { text = "Done." } })
    local nvim = world:editor()
    nvim:command("AgentRun claude go")
    nvim:see("❯ go")
    nvim:command("AgentToggle")
    nvim:see_status("2 waiting")
    check.equal(nvim:eval("winnr('$')"), 1)
    nvim:command("AgentAnswer")
    nvim:choose("second")
    nvim:see("/second", "Allow once")
    nvim:command("AgentCancel")
    check.equal(nvim:result().status, "cancelled")
    nvim:see_no("Allow once")
    check.equal(#world:turns(), 1)
    nvim:command("AgentAnswer")
    nvim:see("Nothing is waiting")
  end)

  test("allowing for the conversation asks only once", function(world)
    world:script({
      { tools = { bash("touch one") } },
      { tools = { bash("touch one") } },
      { text = "Done." },
    })
    local nvim = world:editor()
    nvim:command("AgentRun claude go")
    nvim:answer("A", "Allow for this conversation")
    check.equal({ nvim:result().status, world:read("one") }, { "success", "" })
  end)

  test("the agent's questions, and its slash commands", function(world)
    local options =
      { { label = "Red", description = "warm" }, { label = "Blue", description = "cool" } }
    local questions = {
      { question = "Which colours?", header = "Colours", multiSelect = true, options = options },
      { question = "And the border?", header = "Border", multiSelect = false, options = options },
    }
    world:script({
      { tools = { { name = "AskUserQuestion", input = { questions = questions } } } },
      { text = "Good." },
    })
    local nvim = world:editor()
    nvim:command("AgentRun claude")
    nvim:in_buffer("agentabi-prompt", "i")
    nvim:keys("/compa")
    nvim:see("/compact")
    nvim:keys("<Esc>ccPaint it<C-s>")
    nvim:answer("a", "Which colours?", "And the border?")
    nvim:choose("[ ] Red")
    nvim:choose("[ ] Blue")
    nvim:choose("Done")
    nvim:see("And the border?\n1: Red")
    nvim:choose("Type an answer")
    nvim:keys("Mauve<CR>")
    check.equal(nvim:result().status, "success")
    local reply = vim.json.encode(world:turns()[2].body)
    check.contains(reply, "Red, Blue")
    check.contains(reply, "Mauve")
  end)

  test("a folder's own hooks run only once it is trusted", function(world)
    local hook = { type = "command", command = "touch " .. world:path("hooked") }
    world:write(
      ".claude/settings.json",
      vim.json.encode({ hooks = { SessionStart = { { hooks = { hook } } } } })
    )
    world:script({ { text = "Hello." } })
    local nvim = world:editor()
    nvim:command("AgentRun claude hi")
    nvim:see("Type number")
    check.equal(world:read("hooked"), nil)
    nvim:choose("Trust this")
    check.equal({ nvim:result().status, world:read("hooked") }, { "success", "" })
  end)

  test("a key that would override a subscription is asked about first", function(world)
    world.env.CLAUDE_CODE_OAUTH_TOKEN = "dummy"
    world:script({ { text = "Hello." } })
    local nvim = world:editor()
    nvim:command("AgentRun claude hi")
    nvim:see("ANTHROPIC_API_KEY", "Type number")
    check.equal(#world:turns(), 0)
    nvim:choose("The API key")
    check.equal(nvim:result().status, "success")
    check.contains(nvim:text_of("agentabi"), "API key")
    nvim:command("AgentRun claude again")
    check.equal(nvim:result().status, "success")
  end)
end
