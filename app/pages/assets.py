"""Where the stylesheet, the scripts and the templates are."""

import re
from importlib.util import find_spec
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

STATIC = Path(__file__).parent / "static"
"""Holds style.css, charts.js and logo.svg."""


def plotly_js() -> Path:
    """The plotly.js inside the installed `plotly` package, found without importing it."""
    package = find_spec("plotly")
    assert package is not None and package.origin is not None
    return Path(package.origin).parent / "package_data" / "plotly.min.js"


def templates(*folders: Path) -> jinja2.Environment:
    """Templates from these folders, then from ours. Every value is escaped, and an unknown name is an error."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, STATIC.parent / "templates", STATIC]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["flags"] = _with_flags_as_code
    return environment


def _with_flags_as_code(sentence: str) -> Markup:
    return Markup(re.sub(r"--[a-z-]+", r"<code>\g<0></code>", str(escape(sentence))))
