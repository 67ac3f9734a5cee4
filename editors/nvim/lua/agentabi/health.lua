local M = {}

local WAIT_MS = 20000

---@param report agentabi.AgentsResult
local function check_agents(report)
  vim.health.start("Agents")
  for _, agent in ipairs(report.agents) do
    if agent.available then
      vim.health.ok(("%s %s (%s)"):format(agent.title, agent.version or "", agent.path or "?"))
    else
      vim.health.info(("%s: %s"):format(agent.title, agent.problem or "not installed"))
    end
  end
  if report.problem then
    vim.health.error(report.problem)
  else
    vim.health.ok("Default agent: " .. report.status)
  end
  vim.health.info("`agentabi doctor` also shows sign-in state and who pays.")
end

function M.check()
  local server = require("agentabi.server")
  vim.health.start("Server")
  local problem = server.start()
  local client = not problem and server.start_quietly(WAIT_MS)
  if not client then
    vim.health.error(problem or ("The server did not start. See " .. vim.lsp.log.get_filename()))
    return
  end
  problem = server.version_problem(client)
  if problem then
    vim.health.warn(problem)
  else
    local path = vim.fn.exepath(require("agentabi.config").options.cmd[1])
    vim.health.ok(("agentabi %s (%s)"):format(server.VERSION, path))
  end
  local report ---@type agentabi.AgentsResult?
  server.send("agents", {}, function(refusal, result)
    report = result or { agents = {}, status = "", problem = refusal }
  end)
  vim.wait(WAIT_MS, function()
    return report ~= nil
  end)
  check_agents(report or { agents = {}, status = "", problem = "The server did not answer." })
end

return M
