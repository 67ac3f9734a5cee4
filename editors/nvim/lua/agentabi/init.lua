local M = {}

---Optional: the plugin works without it.
---@param options? agentabi.Options
function M.setup(options)
  require("agentabi.config").set(options or {})
  if package.loaded["agentabi.server"] then
    require("agentabi.server").reconfigure()
  end
end

---One line for a statusline: what the agents are doing, or which one is the default.
---@return string
function M.status()
  return require("agentabi.status").line()
end

return M
