"""One HTML file that holds its own pictures and style, and no script."""

import base64
import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from .._base.printing import counted
from .._core import __version__
from .._plots.bars import bars_size, plot_relevance
from .._plots.canvas import Inches
from .._plots.curves import CURVE_SIZE, plot_elimination, plot_search
from .._plots.networks import NETWORKS_SIZE
from . import summary
from .findings import Facts, Selection

# The browser draws the text, in any script; fixed ids make a rerun's file the same.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "netsieve"}


class Section(NamedTuple):
    title: str
    text: str
    picture: str | None = None  # SVG, in base 64
    table: summary.Table | None = None
    left: tuple[int, ...] = (0,)  # the table's columns that hold words


def of_selection(found: Selection, facts: Facts) -> str:
    """Without a "network" among the facts, the page is about the inputs alone."""
    result, relevance, small = found.result, found.relevance, facts.get("network")
    tested = {entry["size"]: entry["performance"] for entry in facts["sizes"]}
    ranking = summary.ranking_table(facts)
    sections = [
        Section(
            "How many inputs are enough",
            "Inputs were dropped in turn, the least needed first, and the network was repaired "
            "each time. The ring marks the choice, before any hidden unit is pruned.",
            _picture(
                CURVE_SIZE, lambda ax: plot_elimination(tested, "test rows", ax, len(result.names))
            ),
        ),
        Section(
            "The inputs in order",
            summary.ranking_key(facts),
            None,
            ranking,
            (1, len(ranking[0]) - 1),
        ),
        Section(
            "What each input adds",
            "Blue inputs are kept. Two inputs that say the same both have short bars, though one "
            "of them may be needed, so go by the order above when you drop several.",
            _picture(
                bars_size(len(facts["inputs"])),
                lambda ax: plot_relevance(
                    relevance.names,
                    relevance.scores,
                    relevance.stderr,
                    relevance.unit,
                    ax,
                    result.names,
                ),
            ),
        ),
    ]
    price = summary.price(
        facts, small["performance"] if small else summary.chosen_performance(facts)
    )
    if small:
        before = facts["full_network"]["parameters"]
        price += f" The network has {small['parameters']:,} parameters instead of {before:,}."
        text = "Blue inputs are kept, and darker lines are larger weights."
        picture = _picture(NETWORKS_SIZE, result.plot)
        table = summary.networks_table(facts)
        sections.insert(0, Section("The network before and after", text, picture, table))
    return _page(facts, summary.verdict(facts), price, sections)


def of_rbf(model: Any, facts: Facts) -> str:
    def draw(ax: Any) -> None:
        path = model.path_
        plot_search(
            {k: path.sse(k) for k in path.sizes.tolist()}, path.strategy, ax, facts["neurons"]
        )

    names = ", ".join(entry["name"] for entry in facts["inputs"])
    sections = [
        Section("The network", f"It takes {names}.", None, summary.networks_table(facts)),
        Section(
            "How many neurons are enough",
            "The error on the fitted rows, for the best neurons found at each size, "
            "before their centres and widths were refined.",
            _picture(CURVE_SIZE, draw),
        ),
    ]
    network = facts["network"]
    price = (
        f"Performance is {network['performance']:.3f}, with {network['parameters']:,} parameters."
    )
    return _page(facts, f"Use {counted(facts['neurons'], 'neuron')}.", price, sections)


def _page(facts: Facts, verdict: str, price: str, sections: list[Section]) -> str:
    import jinja2

    source = files(__package__).joinpath("report.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True)
    page: str = template.render(
        facts,
        name="standard input" if facts["file"] == "-" else Path(facts["file"]).name,
        subject=summary.subject(facts),
        method=summary.method(facts),
        verdict=verdict,
        price=price,
        sections=sections,
        version=__version__,
    )
    return page


def _picture(size: Inches, draw: Callable[[Any], Any]) -> str:
    import matplotlib.style
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    with matplotlib.style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None}, bbox_inches="tight")
    return base64.b64encode(svg.getvalue()).decode()
