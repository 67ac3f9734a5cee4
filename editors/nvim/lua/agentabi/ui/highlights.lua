---Requiring this defines the highlight groups. All are defaults that a colour scheme may override.
local links = {
  AgentabiAgent = "Function",
  AgentabiCode = "CursorLine",
  AgentabiDone = "DiagnosticOk",
  AgentabiEdit = "Changed",
  AgentabiError = "DiagnosticError",
  AgentabiKey = "Special",
  AgentabiMuted = "Comment",
  AgentabiPrompt = "CursorLine",
  AgentabiRunning = "DiagnosticInfo",
  AgentabiTitle = "Title",
  AgentabiWaiting = "DiagnosticWarn",
}

for group, link in pairs(links) do
  vim.api.nvim_set_hl(0, group, { link = link, default = true })
end

return links
