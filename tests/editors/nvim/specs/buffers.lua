-- Open buffers follow the agent's edits, and the user's typing is kept.
local check = require("support.check")

-- Opens a.txt and starts an agent. The function that is returned lets it run `command` and end.
local function start(world, content, command)
  local gate, open = world:gate("gate")
  world:write("a.txt", content)
  world:replay("a", {
    { type = "message_delta", text = "Ready" },
    gate,
    { shell = command },
    { type = "session_end" },
  })
  local nvim = world:editor("a.txt")
  nvim:command("AgentRun a go")
  nvim:see("Ready")
  return nvim,
    function()
      nvim:eval("1")
      open()
      check.equal(nvim:result().status, "success")
    end
end

-- Saves, which must ask nothing, nor may Neovim find the file changed behind its back.
local function save(world, nvim, expected)
  nvim:keys(":checktime<CR>:write<CR>")
  nvim:see("written")
  world:see_file("a.txt", expected)
end

local ENDINGS = {
  { "a\nb\n", "a\nb\nc\n" },
  { "a\nb", "a\nb\nc" },
  { "a\nb", "a\nb\n" },
  { "a\nb\n", "a\nb" },
  { "a\nb\n", "a\n" },
  { "a\nb\n", "a\nb\n\n" },
  { "", "a\n" },
}

return function(test)
  test("unsaved typing is merged, and saving keeps both", function(world)
    local nvim, finish =
      start(world, "1\n2\n3\n4\n5\n6\n", "sed 's/6/six/;1i zero' a.txt > t && mv t a.txt")
    nvim:keys("3GA typ")
    finish()
    nvim:see_lines({ "zero", "1", "2", "3 typ", "4", "5", "six" })
    nvim:keys("ing<Esc>")
    nvim:see("3 typing", "▎   7 six")
    check.equal(world:read("a.txt"), "zero\n1\n2\n3\n4\n5\nsix\n")
    nvim:keys("uu")
    nvim:see_lines({ "1", "2", "3 typ", "4", "5", "6" })
    nvim:keys("2<C-r>")
    save(world, nvim, "zero\n1\n2\n3 typing\n4\n5\nsix\n")
  end)

  test(
    "on the same line the typing stays, and the agent's version is one action away",
    function(world)
      local nvim, finish = start(world, "1\n2\n3\n", "sed -i s/2/agent/ a.txt")
      nvim:keys("2GA mine<Esc>")
      finish()
      check.eventually("the conflict's diagnostic", function()
        return nvim:lua("return vim.diagnostic.get(0)[1] ~= nil")
      end)
      check.equal(nvim:lines(), { "1", "2 mine", "3" })
      nvim:keys("gra")
      nvim:choose("version")
      nvim:see_lines({ "1", "agent", "3" })
      save(world, nvim, "1\nagent\n3\n")
    end
  )

  test("a BOM, CRLF and no final newline survive an edit and its undo", function(world)
    local original = "\239\187\191é\r\ntwo\r\nthree"
    local nvim, finish = start(world, original, "sed -i s/two/2/ a.txt")
    finish()
    nvim:see_lines({ "é", "2", "three" })
    check.equal(nvim:eval("[&modified, &bomb, &fileformat, &eol]"), { 0, 1, "dos", 0 })
    nvim:command("AgentReview")
    nvim:see("a.txt (after")
    check.equal(#nvim:eval("getqflist()"), 1)
    nvim:keys("u")
    world:see_file("a.txt", original)
    nvim:see_lines({ "é", "two", "three" }, world:path("a.txt"))
  end)

  test("a Latin-1 file is read again", function(world)
    local nvim, finish = start(world, "caf\233\ntwo\n", "sed -i s/two/2/ a.txt")
    finish()
    nvim:see_lines({ "café", "2" })
    save(world, nvim, "caf\233\n2\n")
  end)

  test("edits at the end of a file", function(world)
    local wanted = world.scratch .. "/wanted"
    world:replay("a", { { shell = ("cp %s/* ."):format(wanted) }, { type = "session_end" } })
    local nvim = world:editor()
    nvim:command("set nofixendofline")
    for index, case in ipairs(ENDINGS) do
      world:write(index .. ".txt", case[1])
      world:write(("%s/%d.txt"):format(wanted, index), case[2])
      nvim:lua("vim.fn.bufload(vim.fn.bufadd(...))", index .. ".txt")
    end
    nvim:command("AgentRun a go")
    nvim:result()
    for index, case in ipairs(ENDINGS) do
      check.becomes(function()
        return nvim:lua(
          "local buf = vim.fn.bufnr(...) return { vim.lsp._buf_get_full_text(buf), vim.bo[buf].modified }",
          index .. ".txt"
        )
      end, { case[2], false })
    end
  end)

  test("a reload or a check for changes in mid-run doubles and asks nothing", function(world)
    local nvim, finish = start(world, "1\n2\n3\n4\n", "sed -i '1i zero' a.txt")
    nvim:lua([[vim.fn.timer_start(1, function() vim.cmd.checktime() end, { ["repeat"] = -1 })]])
    finish()
    nvim:see_lines({ "zero", "1", "2", "3", "4" })
    nvim:keys("GA typed<Esc>")
    nvim:command("AgentReply again")
    nvim:result()
    nvim:see_lines({ "zero", "zero", "1", "2", "3", "4 typed" })
    save(world, nvim, "zero\nzero\n1\n2\n3\n4 typed\n")
  end)

  test("an undo keeps what the user saved since", function(world)
    local nvim, finish = start(world, "1\n2\n3\n", "echo agent >> a.txt")
    finish()
    nvim:see_lines({ "1", "2", "3", "agent" })
    nvim:keys("ggA mine<Esc>")
    save(world, nvim, "1 mine\n2\n3\nagent\n")
    nvim:command("AgentUndo")
    nvim:see_lines({ "1 mine", "2", "3" })
    nvim:command("AgentRedo")
    nvim:see_lines({ "1 mine", "2", "3", "agent" })
  end)
end
