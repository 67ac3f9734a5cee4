-- What is sent with a prompt.
local check = require("support.check")

local TEXT = "aé🌍bc\nx\ne\204\129fg hi\nlast line\n"
local PNG = vim.base64.decode(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)

-- Adds the agent `echo`, and returns a function that waits for its next run and gives its task.
local function record(world)
  local log = world.scratch .. "/tasks"
  world:configure('default_agent = "echo"')
  world:replay("echo", { { wait_for = "prompt" }, { record = log }, { type = "session_end" } })
  return function(nvim)
    check.equal(nvim:result().status, "success")
    local input = vim.json.decode(world:read(log):match("([^\n]+)\n$")).input
    return vim.json.decode(input)
  end
end

-- The text of a task's only attachment, without its label and fences.
local function quoted(task)
  return task.prompt:match("```[^\n]*\n(.*)\n```")
end

local SELECTIONS = {
  { "gg0lvl", "é🌍" },
  { "3G0vkk0ll", "🌍bc\nx\ne\204\129" },
  { "ggVj", "aé🌍bc\nx" },
  { "3G0l<C-v>jl", "fg\nas" },
  { "3G0ll<C-v>j$", "g hi\nst line" },
}

return function(test)
  test("every visual mode sends exactly its text", function(world)
    local task = record(world)
    world:write("a.txt", TEXT)
    local nvim = world:editor("a.txt")
    nvim:lua("vim.keymap.set('x', 'Q', '<Plug>(agentabi-run)')")
    for _, case in ipairs(SELECTIONS) do
      nvim:keys(case[1] .. ":AgentRun typed<CR>")
      check.equal(quoted(task(nvim)), case[2])

      nvim:keys(case[1] .. "Q")
      nvim:in_buffer("agentabi-prompt", "i")
      nvim:keys("mapped<C-s>")
      check.equal(quoted(task(nvim)), case[2])

      nvim:keys(case[1] .. "gra")
      nvim:choose("Explain")
      local explain = task(nvim)
      check.equal({ quoted(explain), explain.permissions.level }, { case[2], "plan" })
    end
    nvim:command("3,4AgentRun numbers mean whole lines")
    check.equal(quoted(task(nvim)), "e\204\129fg hi\nlast line")
  end)

  test("a selection follows edits made while the prompt is written", function(world)
    local task = record(world)
    world:write("a.txt", TEXT)
    local nvim = world:editor("a.txt")
    nvim:keys("Gwve:AgentRun<CR>")
    nvim:in_buffer("agentabi-prompt", "i")
    nvim:keys("why<Esc>1<C-w>wggOnew<Esc>GImy <Esc>")
    nvim:go_to("agentabi-prompt", "why")
    nvim:keys("<CR>")
    check.equal(quoted(task(nvim)), "line")
  end)

  test("an untitled buffer", function(world)
    local task = record(world)
    local nvim = world:editor()
    nvim:keys("ione twö<Esc>viw:AgentRun what<CR>")
    check.equal(quoted(task(nvim)), "twö")
  end)

  test(":AgentAttach adds the file and its diagnostics", function(world)
    local task = record(world)
    world:write("a.txt", TEXT)
    local nvim = world:editor("a.txt")
    nvim:lua(
      "vim.diagnostic.set(vim.api.nvim_create_namespace('x'), 0, { { lnum = 3, col = 0, message = 'odd' } })"
    )
    nvim:command("AgentAttach")
    nvim:see("+ a.txt", "+ 1 diagnostic")
    nvim:keys("why<C-s>")
    local prompt = task(nvim).prompt
    check.contains(prompt, TEXT)
    check.contains(prompt, "odd")
  end)

  test("@ completes a file and attaches it", function(world)
    local task = record(world)
    world:write("src/main loop.rs", "fn main() {}\n")
    local nvim = world:editor()
    nvim:command("AgentRun")
    nvim:in_buffer("agentabi-prompt", "i")
    nvim:keys("Look at<CR>@smlo")
    nvim:see("src/main loop.rs")
    nvim:keys("<C-n> please")
    nvim:see("+ src/main loop.rs")
    nvim:keys("<C-s>")
    local sent = task(nvim)
    check.contains(sent.prompt, 'Look at\n@"src/main loop.rs"')
    check.contains(sent.prompt, "fn main() {}")
  end)

  test("images from a file and from the clipboard", function(world)
    local task = record(world)
    local image = world:write("shot.png", PNG)
    local paste =
      world:write(world.scratch .. "/bin/wl-paste", ("#!/bin/sh\ncat '%s'\n"):format(image))
    vim.fn.setfperm(paste, "rwx------")
    world.env.PATH = vim.fs.dirname(paste) .. ":" .. world.env.PATH
    world:write("notes.txt", "unwanted\n")
    local nvim = world:editor()
    nvim:command("AgentAttach shot.png")
    nvim:see("+ shot.png")
    nvim:keys("Compare<Esc>gP:AgentAttach notes.txt<CR>")
    nvim:see("+ notes.txt")
    nvim:keys("gx")
    nvim:see_no("+ notes.txt")
    nvim:keys("<CR>")
    local data = vim.tbl_map(function(attachment)
      return attachment.data
    end, task(nvim).attachments)
    check.equal(data, { vim.base64.encode(PNG), vim.base64.encode(PNG) })
  end)

  test("the pickers set agent, model, thinking and permissions", function(world)
    world:script({ { text = "Done." } })
    local nvim = world:editor()
    nvim:command("AgentRun claude")
    nvim:see("Ask Claude")
    nvim:keys("Hello<Esc>ga")
    nvim:choose("Codex")
    nvim:see("Ask Codex")
    nvim:keys("gm")
    nvim:see("Model")
    nvim:keys("2<CR>gh")
    nvim:choose("igh")
    nvim:keys("gp")
    nvim:choose("ead-only")
    nvim:see("read-only")
    nvim:keys("<CR>")
    local result = nvim:result()
    check.equal({ result.agent, result.status }, { "codex", "success" })
    check.equal(world:turns()[1].body.reasoning.effort, "high")
    check.contains(nvim:text_of("agentabi"), world:turns()[1].body.model)
  end)
end
