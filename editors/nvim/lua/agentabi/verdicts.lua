---Keeps a run's line on whether the diagnostics that it was sent are still reported.
local screen = require("agentabi.ui.screen")
local server = require("agentabi.server")
local state = require("agentabi.state")

local M = {}

---@param run agentabi.Run
function M.refresh(run)
  local reported = {} ---@type table<string, string[]>
  for _, item in ipairs(run.params.context or {}) do
    if item.type == "diagnostics" then
      reported[item.uri] = vim.tbl_map(function(diagnostic)
        return diagnostic.message
      end, vim.diagnostic.get(vim.uri_to_bufnr(item.uri)))
    end
  end
  if not next(reported) or run.view.status ~= "success" or run.view.level == "plan" then
    return
  end
  local params = { context = run.params.context, reported = reported }
  server.send("recheck", params, function(_, result)
    if result and result.verdict ~= run.verdict then
      -- The panel redraws a run's frame when it has a new view.
      run.verdict, run.view = result.verdict, vim.deepcopy(run.view)
      screen.changed(run.conversation, false)
    end
  end)
end

vim.api.nvim_create_autocmd("DiagnosticChanged", {
  group = vim.api.nvim_create_augroup("agentabi.verdicts", {}),
  callback = vim.schedule_wrap(function()
    vim.iter(state.current and state.current.runs or {}):each(M.refresh)
  end),
})

return M
