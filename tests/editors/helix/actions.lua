-- The code actions in real Helix, which has no client of ours. Helix runs in a Neovim terminal,
-- and tests/editors/nvim/run.lua starts these tests.
local World = require("support.world")
local check = require("support.check")

return function(test)
  test("Explain opens Codex's answer as a Markdown document", function(world)
    local languages = world:read(World.root .. "/docs/other-editors.md"):match("```toml\n(.-)```")
    world:write(world.env.XDG_CONFIG_HOME .. "/helix/languages.toml", languages)
    local config = "[editor.lsp]\ndisplay-progress-messages = true\n"
    world:write(world.env.XDG_CONFIG_HOME .. "/helix/config.toml", config)
    world:write("a.rs", "let first = '🌍';\nlet second = 2;\n")
    world:configure('default_agent = "codex"')
    world:script({ { text = "It binds ", hold = true, rest = "a **name**." } })
    local terminal = world:bare_editor({ "-c", "terminal hx a.rs", "-c", "startinsert" })
    terminal:see("second = 2")

    -- Helix says nothing when a server has started, so ask until it offers the actions.
    check.eventually("the code actions", function()
      terminal:keys("ggx a")
      return vim.wait(1000, function()
        return terminal:screen():find("Explain") ~= nil
      end)
    end)
    local menu = terminal:screen():match("^(.-)Explain")
    local above = select(2, menu:gsub("\n", "")) - 1
    terminal:keys(("<Down>"):rep(above) .. "<CR>")

    terminal:see("Codex")
    local prompt = check.eventually("the prompt", function()
      return world:turns()[1]
    end).prompt
    check.contains(prompt, "let first = '🌍';")
    check.lacks(prompt, "second")
    world:release()
    terminal:see("It binds a **name**.", ".md")
    terminal:screenshot("helix")
  end)
end
