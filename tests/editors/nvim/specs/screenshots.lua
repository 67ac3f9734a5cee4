-- The scene of docs/images/neovim.png and neovim-review.png.
local check = require("support.check")

local SOURCE = [[
"""Prices and receipts."""

from dataclasses import dataclass


@dataclass
class Item:
    name: str
    price: float
    count: int = 1


def total(items):
    """The price of all items."""
    return sum(i.price * i.count for i in items)


def average(items):
    """The mean price of one item."""
    return total(items) / len(items)


def receipt(items):
    """One line for each item, then the total."""
    lines = [f'{i.count} x {i.name}' for i in items]
    lines.append(f"Total: {total(items):.2f}")
    return "\n".join(lines)
]]

local FIX =
  "    count = sum(i.count for i in items)\n    return total(items) / count if count else 0.0"

local ANSWER = [[
`average` divided by the number of **lines**, not of items, and failed on an empty cart. The fix is at `cart.py:20`.

```python
count = sum(i.count for i in items)
return total(items) / count if count else 0.0
```

- Three apples now count as three
- An empty cart averages `0.0`]]

return function(test)
  test("a fix and its review on a small screen", function(world)
    local file = world:write("cart.py", SOURCE)
    world:script({
      { thinking = "It divides by the wrong count.", read = file },
      { edit = { path = file, old = "    return total(items) / len(items)", new = FIX } },
      { shell = [[sed -i "s/'/\"/g" cart.py]] },
      { text = ANSWER, input_tokens = 14000, output_tokens = 180 },
    })
    local nvim = world:editor("cart.py", { columns = 124, lines = 38 })
    nvim:command("18,20AgentRun claude Why is the average too high? Fix it.")
    nvim:answer("a", "wants to edit", "Allow once")
    nvim:see("wants to run a command")
    nvim:answer("a", "sed -i", "Allow once")
    check.equal(nvim:result().status, "success")
    nvim:keys(":<Esc>")
    nvim:see("❯ Why is", "An empty cart", "Review changes", "± cart.py", "count else 0.0")
    nvim:screenshot("readme")
    nvim:command("AgentReview")
    nvim:see("cart.py (after")
    nvim:keys("au")
    nvim:see("| ✓ kept", "| ↶ undone")
    check.contains(world:read("cart.py"), FIX)
    check.contains(world:read("cart.py"), "f'{i.count} x {i.name}'")
    nvim:screenshot("readme-review")
  end)
end
