# A Quarto website: https://quarto.org/docs/websites/. Build it with `soundcheck render`.
# `quarto render` builds it too, but first deletes all that is in _site/.
project:
  type: website
  pre-render: soundcheck quarto pre-render  # executes the chapters into studies/, and index.ipynb
  post-render: soundcheck quarto post-render  # adds the search index, and what an audit needs
  render: [/index.ipynb, /studies/*/*.ipynb, /*.qmd]

# Each study's place in the bar and its sidebar, the references, and the scripts that draw the figures.
metadata-files: [studies/_quarto/site.yml]

website:
  title: Soundcheck
  navbar: {background: light}
  page-navigation: true
  search: false  # Quarto's own needs a server. The box in the bar is Soundcheck's.

lang: en
link-citations: true

execute:
  warning: false  # a warning may name a local path

format:
  html:
    # With another theme in place of `default`, the second file keeps it from loading web fonts.
    theme:
      light: [default, studies/_quarto/light.scss]
      dark: [default, studies/_quarto/dark.scss]
    respect-user-color-scheme: true
    toc: false
    toc-expand: 2
    code-fold: true
    anchor-sections: false
    html-math-method: mathml
