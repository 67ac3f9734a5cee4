if vim.g.loaded_agentabi then
  return
end
vim.g.loaded_agentabi = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("agentabi needs Neovim 0.11 or later.", vim.log.levels.ERROR)
  return
end

---@param ... string
---@return fun(lead: string): string[]
local function words(...)
  local all = { ... }
  return function(lead)
    return vim.tbl_filter(function(word)
      return vim.startswith(word, lead)
    end, all)
  end
end

---@param lead string
---@param line string
---@return string[]
local function agents(lead, line)
  local is_first = line:match("Agent%a*%s+%S*$")
  return is_first and words(unpack(require("agentabi.server").agent_names()))(lead) or {}
end

---@type table<string, vim.api.keyset.user_command>
local commands = {
  Run = { desc = "Start a conversation", nargs = "*", range = true, complete = agents },
  Reply = { desc = "Send or queue a follow-up", nargs = "*", range = true },
  Steer = { desc = "Correct the running turn", nargs = "*" },
  Attach = { desc = "Attach to the prompt", nargs = "?", range = true, complete = "file" },
  Queue = { desc = "Edit, remove or release queued prompts" },
  Cancel = { desc = "Stop the run, or with ! every run", bang = true },
  Answer = { desc = "Open a waiting approval or question" },
  Toggle = { desc = "Show or hide the panel and the tree" },
  History = { desc = "Open or search conversations", nargs = "*", bang = true },
  Rename = { desc = "Rename the conversation", nargs = "*" },
  Delete = { desc = "Delete the conversation" },
  Export = { desc = "Export the conversation", nargs = "?", complete = words("markdown", "jsonl") },
  Usage = { desc = "Show tokens and cost by agent and day" },
  Handoff = { desc = "Continue the conversation with another agent" },
  Review = { desc = "Review what the run changed" },
  Undo = { desc = "Undo what the run changed" },
  Redo = { desc = "Reverse the last undo" },
  Compare = { desc = "Give one prompt to several agents", nargs = "*", range = true },
  Results = { desc = "Show the results of a comparison" },
}

for name, options in pairs(commands) do
  vim.api.nvim_create_user_command("Agent" .. name, function(command)
    require("agentabi.commands").execute(name:lower(), command)
  end, options)
  local plug = ("<Plug>(agentabi-%s)"):format(name:lower())
  vim.keymap.set("n", plug, ("<Cmd>Agent%s<CR>"):format(name), { desc = options.desc })
  if options.range then
    vim.keymap.set("x", plug, ("<Cmd>Agent%s<CR>"):format(name), { desc = options.desc })
  end
end

-- Code actions need a running server, so the first selection or diagnostic counts as first use.
local group = vim.api.nvim_create_augroup("agentabi.first_use", {})
---@param event vim.api.keyset.create_autocmd.callback_args
local function wake(event)
  if vim.bo[event.buf].buftype == "" and not (event.data and #event.data.diagnostics == 0) then
    vim.api.nvim_clear_autocmds({ group = group })
    require("agentabi.server").start_quietly()
  end
end
vim.api.nvim_create_autocmd(
  "ModeChanged",
  { group = group, pattern = "*:[vV\22]", callback = wake }
)
vim.api.nvim_create_autocmd("DiagnosticChanged", { group = group, callback = wake })
