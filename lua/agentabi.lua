-- Lets init.lua call setup() straight after vim.pack.add(), before plugin/ has been sourced.
local root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h")
vim.opt.runtimepath:append(root .. "/editors/nvim")
return dofile(root .. "/editors/nvim/lua/agentabi/init.lua")
