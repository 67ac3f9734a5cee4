---Keeps the server told of every file buffer, and lets it merge agents' edits into them.
local M = {}

local api = vim.api
local marks = api.nvim_create_namespace("agentabi.edits")

---Buffers that were read again since their last sync. Neovim reopens these at the same version,
---so the version alone cannot tell that a request on its way is out of date.
---@type table<integer, boolean>
local reloaded = {}

---@param buf integer
---@return boolean
function M.is_file(buf)
  local name = api.nvim_buf_get_name(buf)
  return vim.bo[buf].buftype == "" and name ~= "" and not name:find("^%a[%w+.-]+://")
end

---@param client vim.lsp.Client
---@param buf integer
local function attach(client, buf)
  if api.nvim_buf_is_loaded(buf) and M.is_file(buf) and not client.attached_buffers[buf] then
    -- LspAttach is where people map `gd` and format on save, for servers that can do those things.
    local ignored = vim.o.eventignore
    vim.opt.eventignore:append("LspAttach")
    vim.lsp.buf_attach_client(buf, client.id)
    vim.o.eventignore = ignored
  end
end

---@param client vim.lsp.Client
---@param buf integer
local function detach(client, buf)
  if client.attached_buffers[buf] then
    vim.lsp.buf_detach_client(buf, client.id)
  end
end

---Lets 'autoread' catch up where the server cannot: on changes from before it started, and on
---files that are not UTF-8. Only where Neovim would ask nothing.
function M.reload_unmodified()
  for _, info in ipairs(vim.fn.getbufinfo({ bufloaded = 1 })) do
    local autoread = vim.F.if_nil(vim.bo[info.bufnr].autoread, vim.go.autoread)
    if autoread and info.changed == 0 and M.is_file(info.bufnr) and vim.uv.fs_stat(info.name) then
      vim.cmd("silent! checktime " .. info.bufnr)
    end
  end
end

---@param client vim.lsp.Client
function M.attach_all(client)
  local group = api.nvim_create_augroup("agentabi.buffers", {})
  ---@param events string[]
  ---@param callback fun(buf: integer)
  local function on(events, callback)
    api.nvim_create_autocmd(events, {
      group = group,
      callback = function(event)
        if client:is_stopped() then
          return true
        end
        callback(event.buf)
      end,
    })
  end
  on({ "BufReadPost" }, function(buf)
    reloaded[buf] = reloaded[buf] ~= nil
  end)
  on({ "BufReadPost", "BufNewFile", "BufFilePost", "BufWritePost" }, function(buf)
    attach(client, buf)
  end)
  on({ "BufFilePre" }, function(buf)
    detach(client, buf)
  end)
  on({ "BufWritePost" }, function(buf)
    api.nvim_buf_clear_namespace(buf, marks, 0, -1)
  end)
  -- Neovim may notice an agent's write before the merged text arrives.
  api.nvim_create_autocmd("FileChangedShell", {
    group = group,
    callback = function(event)
      if vim.v.fcs_choice == "" then
        local merging = client.attached_buffers[event.buf]
          and #require("agentabi.state").active() > 0
        vim.v.fcs_choice = merging and "" or "ask"
      end
    end,
  })
  M.reload_unmodified()
  for _, buf in ipairs(api.nvim_list_bufs()) do
    reloaded[buf] = false
    attach(client, buf)
  end
end

---Removes the signs on lines that agents changed.
function M.clear_marks()
  for _, buf in ipairs(api.nvim_list_bufs()) do
    api.nvim_buf_clear_namespace(buf, marks, 0, -1)
  end
end

---The protocol counts an empty line after a final line break; a buffer has 'endofline' instead.
---@param edit agentabi.LineEdit An edit that reaches the end of the text.
---@return agentabi.LineEdit
local function fit_to_end(edit)
  local count = api.nvim_buf_line_count(0)
  local start, lines = edit.start, vim.list_slice(edit.lines)
  if start > count or (#lines == 0 and start > 0) then
    start = start - 1
    table.insert(lines, 1, api.nvim_buf_get_lines(0, start, start + 1, false)[1] or "")
  end
  vim.bo.endofline = lines[#lines] == "" or #lines == 0
  if lines[#lines] == "" then
    table.remove(lines)
  end
  return { start = start, ["end"] = count, lines = lines }
end

---@param edits agentabi.LineEdit[]
local function apply(edits)
  local total = api.nvim_buf_line_count(0) + (vim.bo.endofline and 1 or 0)
  local by_agent = #require("agentabi.state").active() > 0
  for index = #edits, 1, -1 do
    local edit = edits[index]
    if index == #edits and edit["end"] >= total then
      edit = fit_to_end(edit)
    end
    api.nvim_buf_clear_namespace(0, marks, edit.start, edit["end"])
    api.nvim_buf_set_lines(0, edit.start, edit["end"], false, edit.lines)
    if by_agent and #edit.lines > 0 then
      api.nvim_buf_set_extmark(0, marks, edit.start, 0, {
        end_row = edit.start + #edit.lines - 1,
        sign_text = "▎",
        sign_hl_group = "AgentabiEdit",
        priority = 5,
      })
    end
  end
end

---Only a write or a reload makes Neovim take the file on disk as the buffer's base. A write that a
---BufWriteCmd handles counts, and under `acwrite` nothing can reach the disk if that does not run.
---@param modified boolean
local function accept_disk(modified)
  local handler = api.nvim_create_autocmd("BufWriteCmd", {
    buffer = 0,
    callback = function()
      vim.bo.modified = modified
    end,
  })
  vim.bo.buftype = "acwrite"
  vim.cmd("silent! lockmarks write!")
  vim.bo.buftype = ""
  vim.bo.modified = modified
  api.nvim_del_autocmd(handler)
end

---Any notification first sends the changes that Neovim is holding back.
---@param client vim.lsp.Client
local function flush(client)
  local ignored = "$/flush" ---@type any
  client:notify(ignored, vim.empty_dict())
end

---@param client vim.lsp.Client
---@param params agentabi.SyncBufferParams
---@return boolean applied
function M.sync(client, params)
  flush(client)
  local buf = vim.uri_to_bufnr(params.uri)
  local was_reloaded = reloaded[buf]
  reloaded[buf] = false
  local current = client.attached_buffers[buf] and vim.lsp.util.buf_versions[buf] == params.version
  if was_reloaded or not current or not vim.bo[buf].modifiable then
    return false
  end
  require("agentabi.ui.highlights")
  local had_eol = vim.bo[buf].endofline
  api.nvim_buf_call(buf, function()
    -- Setting 'undolevels' closes the undo step, so the agent's edit is one of its own.
    vim.cmd("let &l:undolevels = &l:undolevels")
    apply(params.edits)
    vim.cmd("let &l:undolevels = &l:undolevels")
    accept_disk(params.modified)
  end)
  if vim.bo[buf].endofline ~= had_eol then
    -- Neovim reports no change of 'endofline', so send the whole text again.
    detach(client, buf)
    attach(client, buf)
  end
  flush(client)
  return true
end

return M
