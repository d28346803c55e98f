title: assaybook
author: the assaybook contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, .venv, "**.ipynb_checkpoints"]
# papermill has already run the notebooks; anything they wrote to stderr fails the build.
execute: {execute_notebooks: "off", stderr_output: error}
bibtex_bibfiles:
  - book/kernels/references.bib
  - book/dissonance/references.bib
  - book/tube/references.bib
  - book/antispoof/references.bib
  - book/diffusion/references.bib
parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]
sphinx:
  local_extensions: {offline: book/_ext}
  recursive_update: true
  config:
    html_static_path: [book/_static]
    html_css_files: [assaybook.css]
    html_js_files: [download.js, enlarge.js, ledger.js, print.js]
    html_context: {default_mode: auto}
    html_show_search_summary: false  # summaries are fetched, which a page opened from disk may not do
    mathjax_path: tex-svg-full.js
    bibtex_reference_style: author_year
    myst_heading_anchors: 3
    nitpick_ignore_regex: [["py:.*", ".*"]]  # other packages' classes have no entry in the API reference
    toc_object_entries_show_parents: hide
    nb_merge_streams: true
    nb_render_markdown_format: commonmark
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    html_theme_options: {navbar_persistent: []}
