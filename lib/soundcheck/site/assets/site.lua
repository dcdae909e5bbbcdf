-- What Soundcheck adds to Quarto's reading of an executed chapter, for the site and for the PDF.
local html = quarto.doc.is_format("html")
local root = quarto.project.directory or pandoc.system.get_working_directory()
local folder, same, first, needs = "", "", 1, {}

local function exists(path)
  local file = io.open(root .. "/" .. path)
  return file and file:close()
end

-- A chapter's links are relative to its study's pages, to chapters/ or to the report. Returns nil for a missing page,
-- since the stock chapters link to each other and an author may remove any.
local function located(target)
  local name, rest = target:match("^([^#?]*)(.*)$")
  if name == "" or name:match("^%a[%w+.-]*:") or name:match("^//") then return target end
  local plain = name:gsub("%%(%x%x)", function(code) return string.char(tonumber(code, 16)) end)
  local stem = plain:match("^(.*)%.html$") or plain:match("^(.*)%.qmd$") or plain:match("^(.*)%.ipynb$")
  if stem and not name:match("^/") and exists(folder .. stem .. ".ipynb") then
    return html and "/" .. folder .. name:gsub("%.%a+$", ".html") .. rest or nil
  end
  if plain:match("index%.html$") then return html and (name:match("^/") and target or "/" .. folder .. target) or nil end
  for _, place in ipairs(name:match("^/") and { "" } or { "chapters/", "" }) do
    local path = pandoc.path.normalize((place .. plain):gsub("^/", ""):gsub("^chapters/%.%./", "") .. "")
    if exists(path) or (stem and exists(place .. stem .. ".qmd")) then return (html and "/" or "") .. path .. rest end
  end
  if name:match("^/studies/") then return target end
  if not stem then quarto.log.warning("a chapter links to " .. plain .. ", which is not in chapters/ or in the report") end
end

local function raw(element)
  if element.format ~= "html" then return end
  if element.text:match('^<div class="chart"') then needs.charts = true return end
  if element.text:match('^<div id="recommender"') then needs.recommender = true return end
  element.text = element.text:gsub('(<%a+%f[%s][^<>]-%f[%a]src=")([^"]*)', function(tag, target)
    return tag .. (located(target) or target)
  end)
  return element
end

-- A chapter's sentences are the outputs of its cells, so they join the page's own, and its headings the contents.
-- The code comes after what it made. A cell with a label or a layout stays as Quarto has it.
local function cell(div)
  if div.identifier:match("^%a%a%a%-") or #div.classes > 1 then return end
  for name in pairs(div.attributes) do
    if name ~= "execution_count" then return end
  end
  local shown, code = pandoc.Blocks({}), pandoc.Blocks({})
  for _, block in ipairs(div.content) do
    if block.t == "CodeBlock" then
      code:insert(block)
    elseif block.t == "Div" and block.identifier == "" and block.classes:includes("cell-output-markdown") then
      shown:extend(block.content)
    else
      shown:insert(block)
    end
  end
  if #code > 0 then shown:insert(pandoc.Div(code, { class = "cell" })) end
  return shown
end

local function wrapped(before, blocks, after)
  local format = html and "html" or "typst"
  local all = pandoc.Blocks({ pandoc.RawBlock(format, before) })
  all:extend(blocks)
  all:insert(pandoc.RawBlock(format, after))
  return all
end

-- A chart that Quarto does not number. Its last paragraph is its caption.
local function figure(div)
  local caption = pandoc.Blocks({ div.content:remove() })
  if html then
    local inside = div.content .. wrapped("<figcaption>", caption, "</figcaption>")
    return wrapped('<figure id="' .. div.identifier .. '">', inside, "</figure>")
  end
  return wrapped("#block(breakable: false)[", div.content .. wrapped("#text(size: 0.9em)[", caption, "]"), "]")
end

local function dependency(name, scripts, rest)
  rest.name, rest.version, rest.scripts = name, "1", {}
  for at, script in ipairs(scripts) do
    rest.scripts[at] = { path = script .. ".js", attribs = script ~= "site" and { defer = "" } or nil }
  end
  quarto.doc.add_html_dependency(rest)
end

-- A browser refuses module scripts from file://, so Quarto's are held back, and site.js starts them where it can.
local function hold_back_modules()
  local path = os.getenv("QUARTO_FILTER_DEPENDENCY_FILE")
  local file = path and io.open(path)
  if not file then return end
  local listed = file:read("a"):gsub('"type":"module"', '"type":"held-back"')
  file:close()
  io.open(path, "w"):write(listed):close()
end

return {
  {
    Meta = function(meta)
      local given = meta.soundcheck or {}
      folder, same = pandoc.utils.stringify(given.folder or ""), pandoc.utils.stringify(given.same or "")
      first = tonumber(pandoc.utils.stringify(given.first or "1"))
    end,
  },
  {
    RawBlock = raw,
    RawInline = raw,
    Link = function(link)
      local target = located(link.target)
      if not target or not (html or target:match("^%a+:") or target:match("^#")) then return link.content end
      link.target = target
      return link
    end,
    Image = function(image)
      if not image.src:match("_files/") then image.src = located(image.src) or image.src end
      return image
    end,
    Span = function(span)
      if not html and (span.classes:includes("sources") or span.classes:includes("on-screen")) then return {} end
    end,
    Div = function(div)
      if div.classes:includes("shown") then return figure(div) end
      if not html and div.classes:includes("banner") then
        if needs.no_banner then return {} end
        needs.no_banner = true -- once is enough in print
      end
      if not html and (div.classes:includes("note") or div.classes:includes("banner")) then
        return wrapped("#text(size: 0.9em, fill: luma(90))[", div.content, "]")
      end
      if not div.classes:includes("cell") then return end
      -- What a cell prints may be anybody's text, and is no shortcode.
      div = div:walk({ CodeBlock = function(code) code.attributes.shortcodes = "false" return code end })
      return cell(div) or div
    end,
  },
  {
    Pandoc = function(doc)
      if not html then
        local count = '#counter(figure.where(kind: "quarto-float-fig")).update(' .. first - 1 .. ")"
        doc.blocks:insert(1, pandoc.RawBlock("typst", count))
        return doc
      end
      -- Quarto numbers each page's figures from 1, so blanks take the earlier numbers. blanks.lua removes them.
      for n = 1, first - 1 do
        doc.blocks:insert(1, pandoc.Div({ pandoc.Para("-"), pandoc.Para("-") }, { id = "fig-soundcheck-blank-" .. n }))
      end
      hold_back_modules()
      local told = { ["soundcheck:folder"] = folder, ["soundcheck:same"] = same, ["soundcheck:top"] = quarto.project.offset }
      local rest = { stylesheets = { "site.css" }, meta = told, head = '<link rel="icon" href="data:,">' }
      dependency("soundcheck", { "site", "minisearch", "search" }, rest)
      if needs.charts then dependency("soundcheck-charts", { "vega", "marks", "charts" }, {}) end
      if needs.recommender then dependency("soundcheck-recommender", { "recommender" }, {}) end
      return doc
    end,
  },
}
