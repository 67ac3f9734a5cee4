-- Next morning: resume, then hand off.
local World = require("support.world")
local check = require("support.check")

local LIMIT = {
  status = 429,
  error_body = { error = { type = "usage_limit_reached", resets_at = os.time() + 3600 } },
}

local function reopen(world, title, options)
  local nvim = world:editor(nil, options)
  nvim:command("AgentHistory")
  nvim:choose(title)
  nvim:see("❯ " .. title)
  return nvim
end

return function(test)
  test("quit in a run, then review and resume with Claude", function(world)
    local command, started = world:sleeper()
    world:write("a.txt", "a\n")
    world:script({
      { text = "Writing.", write = { path = world:path("b.txt"), content = "b\n" } },
      { shell = command },
      { when = "Good morning", text = "Back again." },
    })
    local evening = world:editor("a.txt")
    evening:run_with_edits("claude", "Evening work")
    evening:answer("a", "sleep 300")
    local pid = started()
    evening:see("● echo")
    evening:keys(":qall<CR>")
    check.process_ends(evening.process.pid)
    check.process_ends(pid)
    check.eventually("the server's end", function()
      return not world:run({ World.server, "history" }):find("running")
    end)

    local link = world.scratch .. "/link"
    assert(vim.uv.fs_symlink(world.project, link))
    local nvim = world:editor(nil, { cwd = link })
    nvim:command("AgentHistory")
    nvim:see("Evening work", "Claude", "interrupted", "unreviewed")
    nvim:choose("Evening work")
    nvim:see("Writing.", "b.txt", "sleep 300")
    nvim:see_status("interrupted")
    check.equal(#world:turns(), 2)

    world:write("sleeper.pid", "changed by hand\n")
    nvim:command("AgentReview")
    nvim:see("b.txt (after", "changed since")
    nvim:keys("u")
    world:see_file("b.txt", nil)
    nvim:see("↶ undone")
    nvim:keys("q")

    nvim:command("AgentReply Good morning")
    check.equal(nvim:result().status, "success")
    nvim:see("Back again.")
    assert(nvim:text_of("agentabi"):find("Good morning.*edits allowed"), "the level changed")
    check.contains(vim.json.encode(world:turns()[3].body), "Evening work")
  end)

  test("a usage limit in Codex, handed off to Claude", function(world)
    world:script({
      { agent = "codex", text = "We chose SQLite." },
      vim.tbl_extend("force", LIMIT, { agent = "codex" }),
      { agent = "claude_code", text = "Taking over." },
    })
    local nvim = world:editor()
    nvim:command("AgentRun codex Pick a database")
    check.equal(nvim:result().status, "success")
    nvim:command("AgentReply Write the schema")
    check.equal(nvim:result().error_kind, "usage_limit")
    nvim:see("limit reached", "Try again at", "Edit and send again")
    nvim:screenshot("limit")
    nvim:go_to("agentabi", "Hand off")
    nvim:keys("<CR>")
    nvim:see("API key")
    nvim:choose("Claude")
    nvim:in_buffer("agentabi-prompt")
    check.contains(nvim:text_of("agentabi-prompt"), "We chose SQLite.")
    nvim:screenshot("brief")
    nvim:keys("GoKeep it short.<C-s>")
    local result = nvim:result()
    check.equal({ result.agent, result.status }, { "claude_code", "success" })
    assert(
      nvim:text_of("agentabi"):find("SQLite.*Handed off.*asks first.*Taking over"),
      "no one timeline"
    )
    local turns = world:turns()
    check.contains(turns[#turns].prompt, "Keep it short.")
  end)

  test("a session that Codex has lost goes on from the transcript", function(world)
    world:script({ { text = "Remember the walrus." }, { text = "Fresh start." } })
    local first = world:editor()
    first:command("AgentRun codex Begin")
    first:result()
    first:quit()
    world:run({ "sh", "-c", "rm -rf ~/.codex/sessions ~/.codex/*.sqlite*" })
    local nvim = reopen(world, "Begin")
    nvim:command("AgentReply More")
    check.equal(nvim:result().error_kind, "session_lost")
    nvim:go_to("agentabi", "from the transcript")
    nvim:keys("<CR>")
    nvim:in_buffer("agentabi-prompt")
    nvim:keys("<CR>")
    check.equal(nvim:result().status, "success")
    check.contains(world:turns()[2].prompt, "Remember the walrus.")
  end)

  test("switch, search, rename, export and delete", function(world)
    local usage = { type = "usage", usage = { input_tokens = 7, output_tokens = 5 } }
    world:replay(
      "a",
      { { type = "message_delta", text = "Réponse" }, usage, { type = "session_end" } }
    )
    local nvim = world:editor()
    for _, prompt in ipairs({ "About 海象", "About cats" }) do
      nvim:command("AgentRun a " .. prompt)
      nvim:result()
    end
    nvim:command("AgentHistory 象")
    nvim:choose("About 海象")
    nvim:see("❯ About 海象")
    check.equal(select(2, nvim:text_of("agentabi"):gsub("Réponse", "")), 1)
    nvim:command("AgentRename Walrus 100%")
    nvim:see(" Walrus 100%  ")
    nvim:command("AgentExport")
    nvim:in_buffer("markdown")
    nvim:command("write out.md")
    nvim:see("written")
    check.contains(world:read("out.md"), "Réponse")
    nvim:keys("q:AgentUsage<CR>")
    nvim:see("Usage", "14")
    nvim:keys("q:AgentDelete<CR>")
    nvim:choose("Delete")
    nvim:see("New conversation")
    nvim:command("AgentHistory 象")
    nvim:see("No conversation holds that text.")
  end)
end
