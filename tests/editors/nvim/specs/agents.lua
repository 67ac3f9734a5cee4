-- The agents that the workflows do not use, each through a whole day's loop.
local check = require("support.check")

return function(test)
  for _, agent in ipairs({ "gemini", "opencode", "droid", "pi" }) do
    test("approve, follow up and undo with " .. agent, function(world)
      world:write(world.config, world.all_agents)
      local file = world:write("a.txt", "one\ntwo\n")
      world:script({
        { thinking = "Look first.", read = file },
        { edit = { path = file, old = "two", new = "2" } },
        { text = "Changed it." },
        { when = "Thanks", text = "Any time." },
      })
      local nvim = world:editor("a.txt")
      nvim:command("AgentRun " .. agent .. " Use digits")
      nvim:answer("a", "-two", "+2")
      check.equal(nvim:result().status, "success")
      nvim:see("Changed it.", "Thinking", "Edit a.txt", "1 file changed")
      nvim:see_lines({ "one", "2" }, "a.txt")

      nvim:command("AgentUndo")
      world:see_file("a.txt", "one\ntwo\n")
      nvim:see_lines({ "one", "two" }, "a.txt")
      nvim:command("AgentReply Thanks")
      check.equal(nvim:result().status, "success")
      nvim:see("Any time.")
      check.contains(vim.json.encode(world:turns()[4].body), "Use digits")
    end)
  end
end
