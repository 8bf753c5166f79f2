"""Builds the manual and the API reference: `sphinx-build -W docs build/html`."""

import rocmini

project, release = "rocmini", rocmini.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_design",
]
templates_path = ["templates"]
default_role = "autolink"  # a link if the name is known, and else the name in italics
myst_heading_anchors = 3
smartquotes = False  # the docstrings quote Python strings
autodoc_typehints = "none"  # the docstrings give types in words; mypy reads the annotations
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = f"rocmini {release}"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_show_copyright = html_show_sourcelink = False
html_context = {"default_mode": "auto"}  # light or dark, as the reader's system is
html_theme_options = {
    "header_links_before_dropdown": 7,
    "navbar_align": "left",
    "show_toc_level": 2,
}
# These pages have no subpages to list on the left.
html_sidebars = {
    page: [] for page in ("install", "tutorial", "benchmarks", "changelog", "development")
}
