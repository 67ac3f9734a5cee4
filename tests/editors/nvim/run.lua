-- Runs the Neovim and Helix tests: `nvim --clean -n -l run.lua [part of a test's name]`.
local here = vim.fs.dirname(vim.fs.abspath(arg[0]))
package.path = here .. "/?.lua;" .. package.path

local World = require("support.world")

local files = vim.fn.glob(here .. "/specs/*.lua", true, true)
table.insert(files, here .. "/../helix/actions.lua")

local passed, failed = 0, 0
for _, file in ipairs(files) do
  -- A spec file is a function that is given `test`.
  dofile(file)(function(name, body)
    name = vim.fn.fnamemodify(file, ":t:r") .. ": " .. name
    if not name:find(arg[1] or "", 1, true) then
      return
    end
    local started, world = vim.uv.hrtime(), World.new()
    local ok, problem = xpcall(function()
      body(world)
      world:check_no_errors()
    end, debug.traceback)
    local seconds = (vim.uv.hrtime() - started) / 1e9
    io.write(("%s %s (%.1f s)\n"):format(ok and "ok    " or "FAILED", name, seconds))
    if not ok then
      io.write(tostring(problem), "\n", world:describe(), "\n")
    end
    io.flush()
    world:close()
    passed, failed = passed + (ok and 1 or 0), failed + (ok and 0 or 1)
  end)
end

io.write(("%d passed, %d failed\n"):format(passed, failed))
os.exit((failed == 0 and passed > 0) and 0 or 1)
