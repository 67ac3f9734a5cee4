---Stored conversations: finding, reopening and handing them on.
local async = require("agentabi.async")
local notify = require("agentabi.notify")
local screen = require("agentabi.ui.screen")
local server = require("agentabi.server")
local sidebar = require("agentabi.ui.sidebar")
local state = require("agentabi.state")

local M = {}

---Fetches a conversation and draws it as it now stands.
---@async
---@param id string
---@return agentabi.Conversation
function M.load(id)
  local stored = server.request("conversation", { conversation = id, drawn_only = true })
  local conversation = state.load(stored)
  screen.changed(conversation, true)
  return conversation
end

---@async
---@param id string
function M.open(id)
  sidebar.switch(M.load(id))
  sidebar.open()
end

---@async
---@param query string
---@param all boolean Every project's conversations.
function M.pick(query, all)
  local found = server.request("conversations", { query = query:match(".+"), all = all })
  if #found.conversations == 0 then
    return notify.say(query == "" and "No conversations yet." or "No conversation holds that text.")
  end
  local entries = vim.tbl_map(function(it)
    return { id = it.conversation, label = it.title, description = it.description }
  end, found.conversations)
  M.open(async.select("Conversations", entries).id)
end

---@async
---@param conversation agentabi.Conversation
---@param title string
function M.rename(conversation, title)
  title = title ~= "" and title or async.input("Title: ", conversation.title)
  server.request("rename", { conversation = conversation.id, title = title })
  M.load(conversation.id)
end

---@async
---@param conversation agentabi.Conversation
function M.delete(conversation)
  if async.confirm("Delete this conversation from the history?", "Delete") then
    server.request("delete", { conversation = conversation.id })
    state.forget(conversation)
    sidebar.switch(state.current)
    require("agentabi.panel").forget(conversation)
  end
end

---Opens the conversation's brief for editing, addressed to `agent` or to one that the user picks.
---@async
---@param conversation agentabi.Conversation
---@param agent? string
function M.hand_off(conversation, agent)
  local handoff = server.request("handoff", { conversation = conversation.id })
  if not agent and #handoff.agents == 0 then
    return notify.warn("No other agent is installed. See :checkhealth agentabi.")
  end
  require("agentabi.prompt").open({
    conversation = conversation.id,
    agent = agent or async.select("Hand off to", handoff.agents).id,
    prompt = handoff.brief,
    briefed = true,
  })
end

return M
