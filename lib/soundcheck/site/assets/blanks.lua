-- See site.lua.
function FloatRefTarget(figure)
  if figure.identifier:match("^fig%-soundcheck%-blank%-") then return {} end
end
