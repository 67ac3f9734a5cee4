-- A quick question on a selection.
local check = require("support.check")

local SOURCE = [[
import math


def area(radius):
    label = "aire é 🌍"  # shown in the report
    return math.pi * radius * radius
]]

local ANSWER = [[
## What it does

It computes a circle's area, **rounding nothing**. See `shapes.py:6`.

- `label` is never used
- `radius * radius` reads better as a power

```python
def area(radius):
    return math.pi * radius**2  # r squared
```
]]

return function(test)
  for agent, title in pairs({ codex = "Codex", claude_code = "Claude" }) do
    test("from a selection to a follow-up with " .. title, function(world)
      world:write("shapes.py", SOURCE)
      world:write("__tests__/a.js", "// none\n")
      world:configure(('default_agent = "%s"'):format(agent))
      world:script({
        { thinking = "The tests may tell.", read = world:path("__tests__/a.js") },
        { text = ANSWER, hold = true, rest = "\nThat is all." },
        { when = "And in metres?", text = "The unit is the caller's." },
      })
      local nvim = world:editor("shapes.py")
      nvim:see_status(title)

      nvim:keys('5Gf"aunsaved <Esc>vf🌍gra')
      nvim:choose("Ask agent")
      nvim:in_buffer("agentabi-prompt", "i")
      nvim:see("Ask " .. title, "read-only", "+ shapes.py:5")
      nvim:keys("What is this?<Esc>gi")
      nvim:see("What will be sent")
      check.contains(table.concat(nvim:lines(), "\n"), "\n aire é 🌍\n")
      nvim:keys("q")
      nvim:go_to("agentabi-prompt", "What")
      check.equal(#world:turns(), 0)
      nvim:screenshot("prompt")
      nvim:keys("A<C-s>")

      nvim:in_buffer("python")
      nvim:see("def area(radius):", "r squared")
      nvim:see_status("working")
      check.equal({ nvim:eval("line('.')"), nvim:eval("&modified") }, { 5, 1 })
      check.contains(world:turns()[1].prompt, "\n aire é 🌍\n")
      check.equal(world:read("shapes.py"), SOURCE)
      check.contains(nvim:text_of("agentabi-tree"), "__tests__/a.js")
      check.lacks(nvim:text_of("agentabi-tree"), "│")

      nvim:go_to("agentabi", "r squared")
      nvim:keys("gy")
      check.equal(
        nvim:eval('@"'),
        "def area(radius):\n    return math.pi * radius**2  # r squared\n"
      )
      world:release()
      check.equal(nvim:result().status, "success")
      check.contains(nvim:text_of("agentabi"), ANSWER .. "\nThat is all.")

      nvim:go_to("agentabi", "shapes.py:6")
      nvim:keys("gf")
      nvim:in_buffer("python")
      check.equal(nvim:eval("line('.')"), 6)

      nvim:go_to("agentabi", "That is all")
      nvim:keys("Gi")
      nvim:in_buffer("agentabi-prompt", "i")
      nvim:keys("And in metres?<C-s>")
      check.equal(nvim:result().status, "success")
      nvim:see("The unit is the caller's.", "tokens")
      assert(nvim:text_of("agentabi"):find("caller's.*no files changed"), "no word on changes")
      local turns = world:turns()
      check.contains(vim.json.encode(turns[#turns].body), "What is this?")
      nvim:screenshot("answer-" .. agent)
    end)
  end
end
