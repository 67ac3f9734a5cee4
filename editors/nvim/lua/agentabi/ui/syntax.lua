---Colours a few lines of code with Neovim's syntax files, which cover far more languages than the
---Tree-sitter parsers that it ships.
local M = {}

local api = vim.api

local MAX_COLUMNS = 300

---One hidden buffer for each language.
---@type table<string, integer>
local workbenches = {}

---@param language string As after a code fence: a file type or a file extension.
---@return integer
local function workbench(language)
  local buf = workbenches[language]
  if not (buf and api.nvim_buf_is_loaded(buf)) then
    buf = api.nvim_create_buf(false, true)
    vim.bo[buf].undolevels = -1
    local known = #api.nvim_get_runtime_file(("syntax/%s.vim"):format(language), false) > 0
    vim.bo[buf].syntax = known and language
      or vim.filetype.match({ filename = "a." .. language })
      or ""
    workbenches[language] = buf
  end
  return buf
end

---@param row integer From 1.
---@param line string
---@return agentabi.Highlight[]
local function read_line(row, line)
  local spans, last_id = {}, 0
  -- Spaces show no colour, and a word has only one.
  local column, limit = line:find("%S"), math.min(#line, MAX_COLUMNS)
  while column and column <= limit do
    local _, finish = line:find("^[%w\128-\255]+", column)
    finish = finish or column
    local id = vim.fn.synID(row, column, 1)
    if id ~= 0 and id == last_id then
      spans[#spans][2] = finish
    elseif id ~= 0 then
      table.insert(spans, { column - 1, finish, vim.fn.synIDattr(id, "name") })
    end
    last_id, column = id, line:find("%S", finish + 1)
  end
  return spans
end

---@param language string
---@param lines string[]
---@param first? integer Lines before this one only give context.
---@return table<integer, agentabi.Highlight[]> By line.
function M.spans(language, lines, first)
  local spans = {}
  if language:find("^[%w_]+$") then
    local buf = workbench(language:lower())
    api.nvim_buf_set_lines(buf, 0, -1, false, lines)
    api.nvim_buf_call(buf, function()
      for row = first or 1, #lines do
        spans[row] = read_line(row, lines[row])
      end
    end)
  end
  return spans
end

return M
