-- Several agents on one prompt, compared.
local check = require("support.check")

local START = "one\n2\n3\n4\n5\n6\n7\n8\n9\nten\n"

return function(test)
  test("Codex, Claude and a failing agent", function(world)
    world:write("a.txt", START)
    world:run({ "git", "init", "-q" })
    world:replay(
      "broken",
      { { shell = "echo partial > partial.txt" }, { stderr = "no luck" }, { exit = 1 } }
    )
    world:script({
      { agent = "codex", shell = "sed -i s/one/ONE/ a.txt", escalate = true },
      { agent = "codex", text = "Capitalised the first." },
      { agent = "claude_code", shell = "sed -i s/ten/TEN/ a.txt && echo extra > extra.txt" },
      { agent = "claude_code", text = "Capitalised the last." },
      { agent = "claude_code", when = "Anything else", text = "Nothing else." },
    })
    local nvim = world:editor("a.txt")
    nvim:keys("5GA unsaved<Esc>")
    nvim:command("AgentCompare Capitalise a line")
    nvim:in_buffer("agentabi-prompt", "i")
    nvim:see("Compare agents", "unsaved")
    nvim:screenshot("compare-prompt")
    nvim:keys("<C-s>")
    nvim:see("API key")
    for _, entry in ipairs({ "[ ] Codex", "[ ] Claude", "[ ] broken", "Done" }) do
      nvim:choose(entry)
    end
    nvim:see("Test command")
    nvim:keys("grep -q ONE a.txt && grep -q unsaved a.txt<CR>")
    nvim:see("Set-up command")
    nvim:keys("<CR>")

    nvim:see_status("Codex: 1 waiting")
    nvim:see_status("Claude: 1 waiting")
    nvim:command("AgentAnswer")
    nvim:choose("Codex wants")
    nvim:see("s/one/ONE/", "Allow once")
    nvim:keys("a")
    nvim:go_to("agentabi-tree", "Claude wants")
    nvim:keys("<CR>")
    nvim:see("s/ten/TEN/", "Allow once")
    nvim:keys("a")
    local statuses = { nvim:result().status, nvim:result().status, nvim:result().status }
    check.equal(statuses, { "success", "success", "error" })
    check.equal(world:read("a.txt"), START)
    check.equal(world:read("partial.txt"), nil)

    nvim:go_to("agentabi-compare", "Capitalised the first.")
    nvim:see("passed", "failed")
    check.lacks(nvim:text_of("agentabi-compare"), "$0.00 ")
    nvim:screenshot("compare")
    nvim:keys("D")
    nvim:choose("Claude")
    nvim:see("ONE", "TEN", "read-only")
    nvim:keys("q")

    nvim:go_to("agentabi-compare", "Capitalised the last.")
    nvim:keys("i")
    nvim:in_buffer("agentabi-prompt", "i")
    nvim:keys("Anything else<C-s>")
    check.equal(nvim:result().status, "success")
    nvim:go_to("agentabi-compare", "stale")
    nvim:keys("c")
    nvim:see_no("stale")

    nvim:go_to("agentabi-compare", "Codex")
    nvim:keys("a")
    nvim:see("Apply Codex", "+ONE")
    nvim:keys("a")
    world:see_file("a.txt", (START:gsub("one", "ONE")))
    nvim:go_to("agentabi-compare", "Claude")
    nvim:keys("d")
    nvim:see("a apply")
    nvim:keys("a")
    nvim:see("✓ applied")
    nvim:keys("q")
    local both = START:gsub("one", "ONE"):gsub("ten", "TEN")
    check.equal({ world:read("a.txt"), world:read("extra.txt") }, { both })
    nvim:see_lines({ "ONE", "2", "3", "4", "5 unsaved", "6", "7", "8", "9", "TEN" }, "a.txt")

    nvim:command("AgentUndo")
    world:see_file("a.txt", (START:gsub("one", "ONE")))
    nvim:see_no("TEN\n")
    nvim:command("AgentRedo")
    world:see_file("a.txt", both)

    nvim:go_to("agentabi-compare", "Codex")
    nvim:keys("X")
    nvim:choose("Discard")
    nvim:see_no("X discard")
    nvim:command("AgentResults")
    nvim:see("There is no comparison.")
    nvim:command("AgentHistory Capitalised the first")
    nvim:choose("Capitalise a line")
  end)

  test("stopping one agent leaves the other, and the set-up runs first", function(world)
    local gate, open = world:gate("gate")
    world:replay(
      "slow",
      { { shell = "echo half > half.txt" }, { type = "message_delta", text = "Half" }, "hang" }
    )
    world:replay("quick", { gate, { shell = "cp ready seen.txt" }, { type = "session_end" } })
    local nvim = world:editor()
    nvim:command("AgentCompare go")
    nvim:in_buffer("agentabi-prompt", "i")
    nvim:keys("<C-s>")
    for _, entry in ipairs({ "[ ] slow", "[ ] quick", "Done" }) do
      nvim:choose(entry)
    end
    nvim:see("Test command")
    nvim:keys("<CR>")
    nvim:see("Set-up command")
    nvim:keys("touch ready<CR>")
    nvim:go_to("agentabi-tree", "slow: working")
    nvim:keys("p")
    nvim:go_to("agentabi", "Half")
    nvim:command("AgentCancel")
    nvim:choose("slow")
    nvim:go_to("agentabi-compare", "cancelled")
    check.contains(nvim:status(), "quick: ")
    open()
    nvim:result()
    nvim:go_to("agentabi-tree", "± seen.txt")
    nvim:go_to("agentabi-tree", "± half.txt")
  end)
end
