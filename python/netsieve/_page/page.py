"""One HTML file that holds its own pictures and style, and no script."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias

from .._base.checks import optional_module
from .._core import __version__
from .._plots.canvas import Inches

Table: TypeAlias = list[list[str]]  # the header comes first
# The columns that are aligned to the left.
WORDS = ("", "input", "advice", "target", "actual class", "can be rebuilt from")

# The browser draws the text, in any script; fixed ids make a rerun's file the same.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "netsieve"}


class Section(NamedTuple):
    title: str
    paragraphs: Sequence[str]
    picture: str | None = None  # SVG, in base 64
    table: Table | None = None


def page(
    title: str, facts: Mapping[str, Any], answer: Sequence[str], sections: list[Section]
) -> str:
    """``answer`` is the headline, and then the sentences under it. ``facts`` holds the "subject"
    and the "method", and may hold warnings, notes, the columns left out and the seed."""
    source = files(__package__).joinpath("page.html").read_text("utf-8")
    jinja2 = optional_module("jinja2", "the report")
    html: str = jinja2.Template(source, autoescape=True, trim_blocks=True).render(
        facts,
        name=title,
        answer=answer,
        sections=sections,
        words=WORDS,
        version=__version__,
    )
    return html


def picture(size: Inches, draw: Callable[[Any], Any]) -> str:
    """``draw`` is given a new figure."""
    style = optional_module("matplotlib.style", "the report")
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    with style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None}, bbox_inches="tight")
    return base64.b64encode(svg.getvalue()).decode()
