-- How answers are drawn, and that they stay text.
local check = require("support.check")

local function say(text)
  return { type = "message_delta", text = text }
end

local END = { type = "session_end" }

local function numbered(word, times)
  return { ["repeat"] = { times = times, steps = { { line = say(word .. " {{i}}\n") } } } }
end

return function(test)
  test("the view and a selection hold until the cursor returns to the end", function(world)
    local first, open_first = world:gate("first")
    local second, open_second = world:gate("second")
    world:replay(
      "a",
      { numbered("old", 200), first, numbered("new", 200), second, numbered("last", 200), END }
    )
    local nvim = world:editor()
    nvim:command("AgentRun a go")
    nvim:see("old 199")
    nvim:keys("2<C-w>w<C-y>5k0vk")
    local view = "[winsaveview(), getpos('v'), mode()]"
    local before = nvim:eval(view)
    open_first()
    check.eventually("more text", function()
      return nvim:text_of("agentabi"):find("new 199")
    end)
    check.equal(nvim:eval(view), before)
    nvim:keys("<Esc>G")
    nvim:see("new 199")
    open_second()
    nvim:see("last 199")
  end)

  test("50,000 deltas arrive whole while the user types", function(world)
    world:replay("a", { numbered("early", 5000), numbered("line", 50000), END })
    local nvim = world:editor()
    nvim:command("AgentRun a go")
    nvim:keys("i" .. ("typing "):rep(30) .. "<Esc>")
    local text = nvim:result().result_text
    check.equal(select(2, text:gsub("\n", "")), 55000)
    assert(nvim:text_of("agentabi"):find(text, 1, true), "the panel differs from the answer")
    check.equal(nvim:lines(), { ("typing "):rep(30) })
    nvim:see("line 49999")
  end)

  test("any split of an answer draws the same lines and code", function(world)
    local answer =
      "é🌍 one\r\n\r\n1. step\n   ````md\n   ```\n     in\n   ````\n~~~\nlast 🌍\n~~~"
    local nvim = world:editor()
    for seed = 1, 40 do
      local drawn = nvim:lua(
        [[
        local answer, seed = ...
        math.randomseed(seed)
        local transcripts = require("agentabi.panel.transcript")
        local view = { prompt = "p", heading = "h", footer = "f", attachments = {}, asks = {}, offers = {} }
        local run = { view = view, text = {}, live = true }
        local buf = vim.api.nvim_create_buf(false, true)
        local transcript = { buf = buf, conversation = { runs = { run } }, passages = {} }
        local characters = vim.fn.split(answer, [=[\zs]=])
        while #characters > 0 do
          local count = math.random(6)
          table.insert(run.text, table.concat(vim.list_slice(characters, 1, count)))
          characters = vim.list_slice(characters, count + 1)
          transcripts.draw(transcript)
          transcripts.paint(transcript, 1, 20)
        end
        run.live, run.view = false, vim.deepcopy(view)
        transcripts.draw(transcript)
        local text = table.concat(vim.api.nvim_buf_get_lines(buf, 3, 13, false), "\n")
        return { text, transcripts.code(transcript, 9), transcripts.code(transcript, 99) }
        ]],
        answer,
        seed
      )
      check.equal(drawn, { (answer:gsub("\r", "")), { "```", "  in" }, { "last 🌍" } })
    end
  end)

  test("markup, modelines and statusline items stay text", function(world)
    local gate, open = world:gate("gate")
    local item = "%{execute('let g:ran=1')}"
    world:replay("a", {
      { type = "tool_use", tool_use_id = "1", tool_name = "Bash", tool_input = { command = item } },
      gate,
      { type = "tool_result", tool_use_id = "1", content = "vim: set tabstop=3 :" },
      say(
        "<b>a[0]</b> ![x](http://127.0.0.1:9/x.png) \27[31m\nvim: set tabstop=3 :\n```lua\nlocal open"
      ),
      END,
    })
    local nvim = world:editor()
    nvim:command("set modeline statusline=%{%v:lua.require'agentabi'.status()%}")
    nvim:command("AgentRun a " .. item)
    nvim:see_status("execute(")
    open()
    nvim:result()
    nvim:see("<b>a[0]</b>", "^[[31m", item)
    nvim:go_to("agentabi-tree", "execute")
    nvim:keys("K")
    nvim:see("q close")
    nvim:command("doautocmd BufRead")
    check.equal({ nvim:eval("&tabstop"), nvim:eval("exists('g:ran')") }, { 8, 0 })

    nvim:keys("q")
    nvim:command("AgentReply again")
    nvim:result()
    nvim:go_to("agentabi", "local open")
    nvim:keys("gy")
    check.equal({ nvim:eval('@"'), nvim:eval("&tabstop") }, { "local open\n", 8 })
  end)

  test("code is coloured, and can be put into the file", function(world)
    world:replay("a", { say("Use **this**:\n```rs\nfn main() {}\n```\n"), END })
    world:write("a.rs", "// top\n// bottom\n")
    local nvim = world:editor("a.rs")
    nvim:command("AgentRun a go")
    nvim:result()
    nvim:see("Use this:")
    nvim:go_to("agentabi", "fn main")
    check.contains(nvim:lua("return vim.inspect(vim.inspect_pos().extmarks)"), "rustKeyword")
    nvim:keys("gp")
    check.equal(nvim:lines(), { "// top", "fn main() {}", "// bottom" })
  end)

  test("the tree nests, opens and jumps", function(world)
    local file = world:write("__tests__/a.js", "one\n")
    local gate, open = world:gate("gate")
    world:replay("a", {
      { type = "reasoning_delta", reasoning = "First thought\nsecond thought" },
      { type = "plan", entries = { { text = "Look around", status = "in_progress" } } },
      { type = "notice", text = "Retrying soon" },
      {
        type = "tool_use",
        tool_use_id = "1",
        tool_name = "Task",
        tool_input = { description = "Explore" },
      },
      {
        type = "tool_use",
        tool_use_id = "2",
        tool_name = "Read",
        tool_input = { file_path = file },
        parent_id = "1",
      },
      { type = "tool_result", tool_use_id = "2", content = "one" },
      { type = "tool_result", tool_use_id = "1", content = "explored" },
      {
        type = "tool_use",
        tool_use_id = "3",
        tool_name = "Bash",
        tool_input = { command = "make test" },
      },
      { type = "tool_output", tool_use_id = "3", text = "compiling widgets\n" },
      gate,
      { type = "tool_result", tool_use_id = "3", content = "broken", is_error = true },
      END,
    })
    local nvim = world:editor()
    nvim:command("AgentRun a go")
    nvim:go_to("agentabi-tree", "● make test")
    check.lacks(nvim:text_of("agentabi-tree"), "│")
    check.contains(nvim:text_of("agentabi-tree"), "· Retrying soon")
    nvim:keys("<CR>")
    nvim:go_to("agentabi-tree", "│ compiling widgets")
    open()
    nvim:go_to("agentabi-tree", "✗ make test")
    nvim:go_to("agentabi-tree", "Plan")
    nvim:keys("<CR>")
    nvim:go_to("agentabi-tree", "Look around")
    nvim:go_to("agentabi-tree", "Explore")
    nvim:keys("za")
    nvim:go_to("agentabi-tree", "__tests__/a.js")
    nvim:screenshot("tree")
    nvim:keys("gf")
    nvim:in_buffer("javascript")
  end)

  test("a failure says what happened, and offers the prompt again", function(world)
    world:replay("a", { say("So far"), { stderr = "out of cheese" }, { exit = 1 } })
    local nvim = world:editor()
    nvim:command("AgentRun a my long prompt")
    check.equal(nvim:result().status, "error")
    nvim:see("So far", "out of cheese", "✗")
    nvim:go_to("agentabi", "→")
    nvim:keys("<CR>")
    nvim:in_buffer("agentabi-prompt", "i")
    check.equal(nvim:lines(), { "my long prompt" })
  end)
end
