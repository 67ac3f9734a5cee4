---The prompt being written: what it is for, what is attached to it, and sending it.
local async = require("agentabi.async")
local box = require("agentabi.prompt.box")
local notify = require("agentabi.notify")
local runs = require("agentabi.runs")
local server = require("agentabi.server")
local sidebar = require("agentabi.ui.sidebar")
local state = require("agentabi.state")
local windows = require("agentabi.ui.windows")

local M = {}

local PREVIEW_DELAY_MS = 200

---What becomes of a prompt that does not simply start a run.
---@class agentabi.Purpose
---@field title string
---@field note? string
---@field send async fun(params: agentabi.RunParams)

---@type agentabi.RunParams
local draft = {}
---@type agentabi.Purpose?
local purpose
---@type agentabi.Preview?
local preview
local timer = assert(vim.uv.new_timer())

---@return agentabi.RunParams
local function params()
  return runs.complete(vim.tbl_extend("force", draft, { prompt = box.text() }))
end

local function annotate()
  local notes = {}
  for _, label in ipairs(preview and preview.attachments or {}) do
    table.insert(notes, { "+ " .. label, "AgentabiMuted" })
  end
  if purpose and purpose.note then
    table.insert(notes, { purpose.note, "AgentabiMuted" })
  end
  if preview and preview.unsaved and not purpose then
    table.insert(notes, { "gw to save · " .. preview.unsaved.message, "AgentabiWaiting" })
  end
  if preview and preview.problem then
    table.insert(notes, { preview.problem, "AgentabiError" })
  end
  box.annotate(purpose and purpose.title or preview and preview.title or "Ask", notes)
end

local function refresh()
  local asked = draft
  server.send("preview", params(), function(problem, result)
    if asked == draft then
      preview = result or { title = "Ask", attachments = {}, text = "", problem = problem }
      annotate()
    end
  end)
end

---Shows a change of options, and starts the agent for them while the user types.
local function prepare()
  refresh()
  if not purpose then
    server.send("prepare", params())
  end
end

---Leaves Insert mode first, as leaving it later would move the cursor in the code window.
---@async
local function stop_typing()
  if vim.fn.mode() == "i" then
    async.wait(function(done)
      vim.api.nvim_create_autocmd("InsertLeave", { once = true, callback = done })
      vim.cmd.stopinsert()
    end)
  end
end

---@async
---@param deliver async fun(params: agentabi.RunParams)
local function send_by(deliver)
  local request = params()
  if request.prompt == "" then
    return notify.say("Write a prompt first.")
  end
  stop_typing()
  box.leave()
  -- The text stays if delivery is refused or called off.
  deliver(request)
  if draft ~= request then
    draft, purpose = {}, nil
    box.set_text("")
  end
end

---@async
local function send()
  send_by(purpose and purpose.send or runs.start)
end

---@async
local function steer()
  send_by(runs.steer)
end

local function hide()
  box.leave()
  if state.current then
    sidebar.show(state.current)
  else
    sidebar.close()
  end
end

---@param title string
---@param list "agents"|"models"|"thinking_levels"|"levels"
---@param set fun(id: string)
---@return async fun()
local function picker(title, list, set)
  return function()
    local request = vim.tbl_extend("force", params(), { skip_agents = list ~= "agents" })
    local choices = server.request("options", request)[list] ---@type agentabi.Choice[]
    if vim.bo.filetype ~= "agentabi-prompt" or vim.fn.mode() ~= "n" then
      return -- The user has moved on, and a picker would take their keys.
    end
    if #choices == 0 then
      return notify.say(title .. ": there is nothing to choose from.")
    end
    set(async.select(title, choices).id)
    prepare()
  end
end

local pick_agent = picker("Agent", "agents", function(id)
  draft.agent, draft.model, draft.thinking_level = id, nil, nil
end)
local pick_model = picker("Model", "models", function(id)
  draft.model = id
end)
local pick_thinking = picker("Thinking", "thinking_levels", function(id)
  draft.thinking_level = id
end)
local pick_level = picker("Permissions", "levels", function(id)
  draft.permissions = vim.tbl_extend("force", draft.permissions or {}, { level = id })
end)

---@async
local function inspect()
  local text = server.request("preview", params()).text
  windows.show_document({ title = "What will be sent", text = text, language = "text" })
end

---@async
local function save_unsaved()
  local unsaved = server.request("preview", params()).unsaved
  for _, uri in ipairs(unsaved and unsaved.uris or {}) do
    vim.api.nvim_buf_call(vim.uri_to_bufnr(uri), function()
      vim.cmd("silent update")
    end)
  end
  refresh()
end

local function paste_image()
  local image = require("agentabi.context").clipboard_image()
  if image then
    M.attach({ image })
  else
    notify.warn("The clipboard holds no image, or wl-paste, xclip or pngpaste is not installed.")
  end
end

local function detach()
  table.remove(draft.context or {})
  refresh()
end

local keys = windows.with_help({
  { "<C-s>", send, "Send, also from Insert mode", hint = "send", mode = { "n", "i" } },
  { "<CR>", send, "Send" },
  { "gs", steer, "Send into the running turn" },
  { "ga", pick_agent, "Choose the agent", hint = "agent" },
  { "gm", pick_model, "Choose the model" },
  { "gh", pick_thinking, "Choose how hard it thinks" },
  { "gp", pick_level, "Choose the permission level", hint = "permissions" },
  { "gi", inspect, "Inspect exactly what will be sent" },
  { "gw", save_unsaved, "Save the files whose changes the agent cannot read" },
  { "gP", paste_image, "Attach the image on the clipboard" },
  { "gx", detach, "Remove the last attachment" },
  { "q", hide, "Close, keeping the text" },
})

---@param buf integer
local function set_up(buf)
  windows.map(buf, keys)
  require("agentabi.prompt.completion").attach(buf, params)
  vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "BufEnter" }, {
    buffer = buf,
    callback = function()
      annotate()
      timer:start(
        PREVIEW_DELAY_MS,
        0,
        vim.schedule_wrap(function()
          if box.window() then
            refresh()
          end
        end)
      )
    end,
  })
end

---Puts a prompt in the box without opening it.
---@param request agentabi.RunParams
function M.keep(request)
  box.create(set_up)
  draft, preview = request, nil
  if (request.prompt or "") ~= "" then
    box.set_text(request.prompt)
  end
end

---Opens the box. Without a prompt of its own, the request takes up the text that was left there.
---@param request agentabi.RunParams
---@param new_purpose? agentabi.Purpose
function M.open(request, new_purpose)
  local resumed = (request.prompt or "") == "" and box.text() ~= "" and not request.context
  if resumed and request.conversation == draft.conversation then
    request = vim.tbl_extend("keep", request, draft)
  end
  M.keep(request)
  purpose = new_purpose
  sidebar.show(state.conversations[request.conversation])
  box.enter(windows.hints(keys))
  annotate()
  prepare()
end

---Adds to the open prompt, or opens a follow-up.
---@param items agentabi.ContextItem[]
function M.attach(items)
  if not box.window() then
    M.open({ conversation = state.current and state.current.id })
  end
  draft.context = vim.list_extend(draft.context or {}, items)
  refresh()
end

return M
