-- The init.lua of the Neovim under test.
vim.o.termguicolors = true
vim.o.number = true
vim.o.statusline = " %t %m%= %{v:lua.require'agentabi'.status()} "
vim.opt.shortmess:append("I")

package.loaded.results = {}
vim.api.nvim_create_autocmd("User", {
  pattern = "AgentabiRunDone",
  callback = function(event)
    table.insert(package.loaded.results, event.data)
  end,
})
