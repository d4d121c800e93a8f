"""Sphinx settings. ``make docs`` builds the README, these pages and the API reference as a site."""

import logging
import sys
from pathlib import Path

import mvgraph

sys.path.insert(0, str(Path(__file__).parent / "_ext"))
logging.getLogger("faiss").setLevel(logging.WARNING)  # the theme turns on all packages' notes

project = "mvgraph"
release = mvgraph.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "reference",
]

source_suffix = {".md": "markdown", ".myst": "markdown", ".rst": "restructuredtext"}
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

default_role = "py:obj"
add_module_names = False
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
autosummary_generate = False  # the extension "reference" writes the pages
napoleon_attr_annotations = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_google_docstring = False
napoleon_use_param = False  # it would repeat the text of parameters that share one
napoleon_use_rtype = False
python_maximum_signature_line_length = 88
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

# A link such as :func:`name` must lead somewhere. Plain backticks also mark parameters, and other
# packages' types have no target without a download.
nitpicky = True
nitpick_ignore_regex = [("py:obj", ".*"), ("py:(class|data)", r"(?!mvgraph\.\w+(\.[A-Z]\w*)?$).*")]

html_theme = "furo"
html_title = project
html_copy_source = False
html_show_copyright = False
