---@class agentabi.Options
---@field cmd? string[] Starts the server. Default: `{ "agentabi", "lsp" }`.
---@field settings? table Laid over the server's config.toml, in the same shape.
---@field width? number The sidebar's columns, or below 1 its share of the screen. Default: 0.42.
---@field side? "left"|"right" Default: "right".

local M = {}

local defaults = { cmd = { "agentabi", "lsp" }, settings = {}, width = 0.42, side = "right" }

M.options = defaults

---@param options agentabi.Options
function M.set(options)
  for key, value in pairs(options) do
    if defaults[key] == nil then
      error(("agentabi: unknown option `%s`; use cmd, settings, width or side"):format(key), 0)
    end
    vim.validate("agentabi option " .. key, value, type(defaults[key]))
  end
  M.options = vim.tbl_extend("force", defaults, options)
end

return M
