# Quarto's options for every page. `soundcheck render` executes the chapters, then hands them to Quarto with these.

# This section only stops a bare `quarto render`, which would publish the chapters unexecuted. The build replaces it.
project:
  output-dir: .soundcheck/bare
  render: [chapters/*.ipynb]
  pre-render: >-
    sh -c "echo 'The chapters must be executed first. Build the site with: soundcheck render' >&2; exit 1"

lang: en
link-citations: true

format:
  html:
    # Without Bootstrap a page stays under 1.5 MB with its charts. The build supplies the template and the styles.
    theme: none
    minimal: true
    section-divs: false
    code-fold: true
    code-summary: Code
    html-math-method: mathml
    html-table-processing: none
