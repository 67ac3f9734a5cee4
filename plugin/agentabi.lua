-- Plugin managers install the whole repository; the plugin itself is in editors/nvim.
local root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h")
vim.opt.runtimepath:append(root .. "/editors/nvim")
dofile(root .. "/editors/nvim/plugin/agentabi.lua")
