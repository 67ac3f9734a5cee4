---Completes `@` files and `/` commands as they are typed. The server finds and orders them.
local M = {}

local api = vim.api

---@return string
local function before_cursor()
  local row, column = unpack(api.nvim_win_get_cursor(0))
  return table.concat(api.nvim_buf_get_text(0, 0, 0, row - 1, column, {}), "\n")
end

---@param buf integer
---@param params fun(): agentabi.RunParams
function M.attach(buf, params)
  vim.bo[buf].completeopt = "menuone,noselect"
  local asked ---@type string?
  api.nvim_create_autocmd({ "TextChangedI", "TextChangedP" }, {
    buffer = buf,
    callback = function()
      local text = before_cursor()
      local repeated, browsing = text == asked, vim.fn.complete_info({ "selected" }).selected >= 0
      asked = text
      if repeated or browsing or not text:sub(-300):find("[@/][^\n]*$") then
        return
      end
      local request = vim.tbl_extend("force", params(), { prompt = text })
      require("agentabi.server").send("complete", request, function(_, found)
        local typing = api.nvim_get_current_buf() == buf and vim.fn.mode() == "i"
        if found and found.replace ~= "" and typing and before_cursor() == text then
          local items = vim.tbl_map(function(item)
            return { word = item.id, abbr = item.label, menu = item.description, equal = 1 }
          end, found.items)
          vim.fn.complete(vim.fn.col(".") - #found.replace, items)
        end
      end)
    end,
  })
end

return M
