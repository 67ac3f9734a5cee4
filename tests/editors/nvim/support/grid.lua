-- The screen of an attached UI, as text and as an HTML screenshot.
local Grid = {}
Grid.__index = Grid

function Grid.new()
  return setmetatable({ cells = {}, styles = { [0] = {} }, width = 0, height = 0 }, Grid)
end

local events = {}

function events:grid_resize(_, width, height)
  self.width, self.height = width, height
  events.grid_clear(self)
end

function events:grid_clear()
  for row = 1, self.height do
    self.cells[row] = {}
    for column = 1, self.width do
      self.cells[row][column] = { " ", 0 }
    end
  end
end

function events:grid_line(_, row, column, cells)
  local style
  for _, cell in ipairs(cells) do
    style = cell[2] or style
    for _ = 1, cell[3] or 1 do
      column = column + 1
      self.cells[row + 1][column] = { cell[1], style }
    end
  end
end

function events:grid_scroll(_, top, bottom, left, right, count)
  local first, last, step = top + 1, bottom - count, 1
  if count < 0 then
    first, last, step = bottom, top + 1 - count, -1
  end
  for row = first, last, step do
    for column = left + 1, right do
      self.cells[row][column] = self.cells[row + count][column]
    end
  end
end

function events:hl_attr_define(id, style)
  self.styles[id] = style
end

function events:default_colors_set(foreground, background)
  self.foreground, self.background = foreground, background
end

function Grid:redraw(batches)
  for _, batch in ipairs(batches) do
    for index = 2, events[batch[1]] and #batch or 0 do
      events[batch[1]](self, unpack(batch[index]))
    end
  end
end

function Grid:text()
  local lines = {}
  for row, cells in ipairs(self.cells) do
    local characters = vim.tbl_map(function(cell)
      return cell[1]
    end, cells)
    lines[row] = table.concat(characters):gsub(" +$", "")
  end
  return table.concat(lines, "\n")
end

function Grid:css(id)
  local style = self.styles[id]
  local text, paper = style.foreground or self.foreground, style.background or self.background
  if style.reverse then
    text, paper = paper, text
  end
  return ("color:#%06x;background:#%06x;"):format(text, paper)
    .. (style.bold and "font-weight:bold;" or "")
    .. (style.italic and "font-style:italic;" or "")
    .. ((style.underline or style.undercurl) and "text-decoration:underline;" or "")
end

local ENTITIES = { ["<"] = "&lt;", ["&"] = "&amp;" }

function Grid:html()
  local parts = {
    "<!doctype html><meta charset=utf-8><style>",
    ("body{margin:8px;background:#%06x;font:15px/18px 'DejaVu Sans Mono'}"):format(self.background),
    "div{display:flex}span{flex:none;width:9px;height:18px;white-space:pre}</style>",
  }
  for _, cells in ipairs(self.cells) do
    table.insert(parts, "<div>")
    for _, cell in ipairs(cells) do
      local text = cell[1]:gsub("[<&]", ENTITIES)
      table.insert(parts, ("<span style='%s'>%s</span>"):format(self:css(cell[2]), text))
    end
    table.insert(parts, "</div>")
  end
  return table.concat(parts)
end

return Grid
