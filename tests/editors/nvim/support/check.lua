local M = {}

-- Generous, as real agents start slowly on a busy machine. Only a failing test waits this long.
local LIMIT_MS = tonumber(vim.env.AGENTABI_TEST_WAIT_MS) or 90000

-- Waits until `probe` returns something, and returns that.
function M.eventually(what, probe)
  local deadline = vim.uv.hrtime() + LIMIT_MS * 1e6
  repeat
    local value = probe()
    if value then
      return value
    end
    vim.wait(15)
  until vim.uv.hrtime() > deadline
  error("never happened: " .. what, 2)
end

function M.equal(actual, expected)
  if not vim.deep_equal(actual, expected) then
    error(("expected %s\nbut got %s"):format(vim.inspect(expected), vim.inspect(actual)), 2)
  end
end

-- Waits until `probe` returns `expected`.
function M.becomes(probe, expected)
  local actual
  pcall(M.eventually, "", function()
    actual = probe()
    return vim.deep_equal(actual, expected)
  end)
  M.equal(actual, expected)
end

function M.contains(text, part)
  if not text:find(part, 1, true) then
    error(("%q is missing from:\n%s"):format(part, text), 2)
  end
end

function M.lacks(text, part)
  if text:find(part, 1, true) then
    error(("%q should not be in:\n%s"):format(part, text), 2)
  end
end

function M.process_ends(pid)
  M.eventually("the end of process " .. pid, function()
    local state = vim.system({ "ps", "-o", "stat=", "-p", tostring(pid) }):wait().stdout
    return not state:find("^%s*[^Z%s]")
  end)
end

return M
