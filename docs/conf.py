"""Builds the manual and the API reference: `sphinx-build -W docs build/html`."""

import rocmini

project, release = "rocmini", rocmini.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
templates_path = ["templates"]
default_role = "autolink"  # a link if the name is known, and else the name in italics
myst_heading_anchors = 3
autodoc_typehints = "none"  # the docstrings give types in words; mypy reads the annotations
numpydoc_show_class_members = False
html_theme_options = {"page_width": "1150px"}
