title: A companion to the paper
author: Your name
only_build_toc_files: true
exclude_patterns: [_build, .venv, "**.ipynb_checkpoints"]
# papermill has already run the notebooks; anything they wrote to stderr fails the build.
execute: {execute_notebooks: "off", stderr_output: error}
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
    html_show_copyright: false
    html_show_search_summary: false  # summaries are fetched, which a page opened from disk may not do
    mathjax_path: tex-svg-full.js
    myst_heading_anchors: 3
    nb_merge_streams: true
    nb_render_markdown_format: commonmark
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    html_theme_options: {navbar_persistent: []}
