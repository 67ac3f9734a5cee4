-- A long task while still typing: queue, steer, cancel.
local check = require("support.check")

return function(test)
  test("queue, cancel and release with Claude", function(world)
    local command, started = world:sleeper()
    world:write("notes.txt", "one\n")
    world:script({
      { text = "Starting.", write = { path = world:path("new.txt"), content = "new\n" } },
      { shell = command },
      {
        when = "edited follow-up",
        write = { path = world:path("later.txt"), content = "later\n" },
      },
      { when = "edited follow-up", text = "Went on." },
    })
    local nvim = world:editor("notes.txt")
    nvim:keys("A typed<Esc>")
    nvim:command("AgentRun claude")
    nvim:see("gw to save")
    nvim:keys("<Esc>gw")
    world:see_file("notes.txt", "one typed\n")
    nvim:see_no("gw to save")
    nvim:keys("q")
    nvim:run_with_edits("claude", "Refactor")
    nvim:see("Starting.")
    nvim:command("AgentToggle")
    nvim:answer("a", "sleep 300")
    local pid = started()
    nvim:see_status("running echo")
    assert(nvim:status():find("%d:%d%d"), "the status has no elapsed time")
    check.equal(nvim:eval("winnr('$')"), 1)

    nvim:command("AgentReply first follow-up")
    nvim:command("AgentReply second follow-up")
    nvim:see("❯ first follow-up", "❯ second follow-up", "not sent")
    nvim:screenshot("queue")
    nvim:command("AgentQueue")
    nvim:choose("second")
    nvim:choose("Remove")
    nvim:see_no("❯ second follow-up")
    check.equal(nvim:result().status, "cancelled")
    nvim:command("AgentQueue")
    nvim:choose("Edit")
    nvim:in_buffer("agentabi-prompt", "i")
    nvim:keys("<Esc>0cwedited<C-s>")
    nvim:see("❯ edited follow-up")

    nvim:command("AgentCancel")
    check.equal(nvim:result().status, "cancelled")
    check.process_ends(pid)
    nvim:see("Starting.", "Review changes", "Paused, not sent")
    nvim:see_status("cancelled")
    check.equal(#world:turns(), 2)

    nvim:command("AgentQueue")
    nvim:choose("Send")
    check.equal(nvim:result().status, "success")
    nvim:see("Went on.", "± later.txt")
    check.lacks(nvim:text_of("agentabi-tree"), "± new.txt")
  end)

  test("steering Codex", function(world)
    world:script({
      { shell = "while [ ! -e go ]; do sleep 0.1; done" },
      { when = "use tabs", text = "Tabs it is." },
    })
    local nvim = world:editor()
    nvim:command("AgentRun codex Refactor")
    check.eventually("the command", function()
      if nvim:status():find("waiting") then
        nvim:answer("a", "sleep 0.1")
        nvim:see_no("Allow once")
      end
      return nvim:status():find("running")
    end)
    nvim:command("AgentSteer use tabs")
    nvim:see("pending")
    world:write("go", "")
    nvim:see("delivered", "Tabs it is.")
    check.equal(nvim:result().status, "success")
  end)

  test("an agent that cannot be steered is stopped and sent the prompt", function(world)
    world:replay("a", {
      { wait_for = "prompt" },
      {
        if_input = {
          text = "correction",
          steps = { { line = { type = "session_end" } }, { exit = 0 } },
        },
      },
      { type = "message_delta", text = "Busy" },
      { wait_for_file = world:path("never") },
    })
    local nvim = world:editor()
    nvim:command("AgentRun a go")
    nvim:see("Busy")
    nvim:command("AgentReply later")
    nvim:command("AgentSteer correction")
    nvim:choose("Stop the run")
    check.equal({ nvim:result().status, nvim:result().status }, { "cancelled", "success" })
    assert(
      nvim:text_of("agentabi"):find("❯ go.*❯ correction.*❯ later"),
      "prompts are out of order"
    )
  end)

  test("a huge output has a preview, and a silence has a reason", function(world)
    local gate, open = world:gate("gate")
    world:replay("a", {
      {
        type = "tool_use",
        tool_use_id = "1",
        tool_name = "Bash",
        tool_input = { command = "seq" },
      },
      { type = "tool_result", tool_use_id = "1", content = ("a line\n"):rep(20000) .. "the end" },
      { type = "notice", text = "Retrying after 429" },
      gate,
      { type = "session_end" },
    })
    local nvim = world:editor()
    nvim:command("AgentRun a go")
    nvim:see_status("retrying")
    nvim:lua(
      "require('agentabi.state').active()[1].view.activity_started = (os.time() - 75) * 1000"
    )
    nvim:see_status("retrying for 1:")
    nvim:go_to("agentabi-tree", "seq")
    nvim:keys("<CR>")
    nvim:go_to("agentabi-tree", "K shows all")
    assert(nvim:eval("line('$')") < 60, "the preview is not short")
    nvim:keys("<CR>")
    nvim:see("q close")
    assert(nvim:eval("line('$')") > 20000, "the full text is cut")
    nvim:keys("q:AgentToggle<CR>")
    nvim:see_no("Steps")
    open()
    nvim:see("a: done · ")
    check.equal(nvim:text_of("agentabi"), nil)
  end)
end
