---The server's code actions, as `gra` offers them.
local context = require("agentabi.context")

local M = {}

---The selection that code actions were last requested for.
---@type agentabi.ContextItem?
local selected

---Neovim tells a server only of its own diagnostics, and of no block selection. Adds both.
---@param client vim.lsp.Client
function M.complete_requests(client)
  local request = client.request
  ---@diagnostic disable-next-line: duplicate-set-field
  function client.request(self, method, params, ...)
    if method == "textDocument/codeAction" and params then
      local buf = vim.uri_to_bufnr(params.textDocument.uri)
      local visual = buf == vim.api.nvim_get_current_buf() and context.visual()
      selected = visual and context.selection(visual, self.offset_encoding) or nil
      local range = selected and selected.range or params.range
      local diagnostics =
        context.diagnostics(buf, range.start.line, range["end"].line, self.offset_encoding)
      params = vim.tbl_extend("force", params, {
        range = range,
        context = vim.tbl_extend("force", params.context or {}, { diagnostics = diagnostics }),
      })
    end
    return request(self, method, params, ...)
  end
end

---@param draft agentabi.Draft
function M.compose(draft)
  for index, item in ipairs(draft.params.context or {}) do
    if selected and item.uri == selected.uri and vim.deep_equal(item.range, selected.range) then
      draft.params.context[index] = selected
    end
  end
  if context.visual() then
    vim.cmd("normal! \27")
  end
  if draft.send then
    require("agentabi.runs").start(draft.params)
  else
    require("agentabi.prompt").open(draft.params)
  end
end

return M
