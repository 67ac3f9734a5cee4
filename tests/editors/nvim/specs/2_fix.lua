-- Fix a diagnostic: approve, review, undo a part.
local check = require("support.check")

local SOURCE = [[
def total(prices):
    """The sum of all prices."""
    return summ(prices)


def average(prices):
    """The mean price."""
    return total(prices) / len(prices)


def describe(prices):
    """One line for the receipt."""
    return 'total: ' + str(total(prices))
]]

local FIXED = SOURCE:gsub("summ", "sum")
local FORMATTED = FIXED:gsub("'", '"')
local FORMAT =
  [[sed -i "s/'/\"/g" cart.py && echo formatted > format.log && rm old.txt && echo 1 file reformatted]]

local DIAGNOSE = [[
  vim.diagnostic.config({ virtual_text = true })
  local problem = { lnum = 2, col = 11, end_col = 15, message = "summ is not defined", source = "lint" }
  vim.diagnostic.set(vim.api.nvim_create_namespace("lint"), 0, { problem })
]]

return function(test)
  test("from a diagnostic to a partial undo with Claude", function(world)
    local file = world:write("cart.py", SOURCE)
    world:write("old.txt", "old\n")
    world:configure('default_agent = "claude_code"')
    world:script({
      { thinking = "A typo, by the look of it.", read = file },
      { edit = { path = file, old = "    return summ(prices)", new = "    return sum(prices)" } },
      { shell = FORMAT },
      { text = "`summ` was a typo for the built-in `sum`. I also formatted the file." },
      { when = "Carry on", text = "Noted." },
    })
    local nvim = world:editor("cart.py")
    nvim:lua(DIAGNOSE)
    nvim:keys("3Ggra")
    nvim:choose("Fix with agent")
    nvim:see("asks first", "+ ")

    nvim:see_status("1 waiting")
    check.contains(world:turns()[1].prompt, "summ is not defined")
    check.contains(world:turns()[1].prompt, "def total(prices):")
    nvim:answer(
      "",
      "Claude wants to edit cart.py",
      "-    return summ(prices)",
      "+    return sum(prices)"
    )
    nvim:see("Allow once", "Allow for this conversation", "Deny")
    nvim:screenshot("approval")
    nvim:keys("a")
    nvim:see("3     return sum(prices)")
    check.equal({ nvim:eval("line('.')"), nvim:eval("&modified") }, { 3, 0 })

    nvim:see("wants to run a command")
    nvim:answer("a", [[sed -i "s/'/\"/g" cart.py]], "reformatted", "/project")
    check.equal(nvim:result().status, "success")
    nvim:see("The problem is still reported")
    nvim:lua("vim.diagnostic.reset()")
    nvim:see("The problem is no longer reported")
    check.contains(nvim:text_of("agentabi"), "3 files changed")
    for _, name in ipairs({ "cart.py", "format.log", "old.txt" }) do
      check.contains(nvim:text_of("agentabi-tree"), "± " .. name)
    end
    nvim:screenshot("changes")
    nvim:go_to("agentabi-tree", "✓ sed -i")
    nvim:keys("<CR>")
    nvim:go_to("agentabi-tree", "│ 1 file reformatted")

    nvim:keys("1<C-w>wggO# by hand<Esc>:write<CR>")
    world:see_file("cart.py", "# by hand\n" .. FORMATTED)
    nvim:command("AgentReview")
    nvim:see("cart.py (before", "cart.py (after")
    check.lacks(nvim:screen(), "by hand")
    check.equal(
      { nvim:eval("&diff"), nvim:eval("&modifiable"), #nvim:eval("getqflist()") },
      { 1, 0, 4 }
    )
    nvim:keys("a")
    nvim:see("✓ kept")
    check.becomes(function()
      return nvim:eval("line('.')")
    end, 13)
    nvim:keys("u")
    nvim:see(") ↶ undone", "| ↶ undone")
    world:see_file("cart.py", "# by hand\n" .. FIXED)
    nvim:screenshot("review")
    nvim:keys("]q")
    nvim:see("format.log (after")
    nvim:keys("q")
    nvim:in_buffer("python")

    nvim:command("AgentUndo")
    world:see_file("cart.py", "# by hand\n" .. SOURCE)
    world:see_file("old.txt", "old\n")
    world:see_file("format.log", nil)
    nvim:see("return summ(prices)")
    nvim:command("AgentRedo")
    world:see_file("cart.py", "# by hand\n" .. FIXED)
    world:see_file("format.log", "formatted\n")
    world:see_file("old.txt", nil)

    nvim:command("AgentReply Carry on")
    check.equal(nvim:result().status, "success")
    local turns = world:turns()
    check.contains(turns[#turns].prompt, "cart.py")
  end)

  test("an undo that overlaps later edits shows both versions", function(world)
    world:write("a.txt", "one\ntwo\n")
    world:replay("a", { { shell = "sed -i s/two/agent/ a.txt" }, { type = "session_end" } })
    local nvim = world:editor("a.txt")
    nvim:command("AgentRun a go")
    nvim:result()
    nvim:see_lines({ "one", "agent" })
    nvim:keys("GA and me<Esc>:write<CR>")
    world:see_file("a.txt", "one\nagent and me\n")
    nvim:command("AgentUndo")
    nvim:see("Conflict", "agent and me", "two")
    nvim:screenshot("conflict")
    check.equal(world:read("a.txt"), "one\nagent and me\n")
    nvim:keys("dpq:write<CR>")
    world:see_file("a.txt", "one\ntwo\n")
    nvim:keys(":tabnew<CR>:buffer a.txt<CR>")
    check.equal(nvim:eval("[&diff, &winbar]"), { 0, "" })
  end)
end
