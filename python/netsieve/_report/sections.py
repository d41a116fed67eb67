"""What the pages say, in order: the verdict, the errors, the inputs, their effects, the wiring."""

from typing import Any

import numpy as np

from .._base.printing import counted
from .._model.effects import output_labels
from .._model.model import Model
from .._model.wiring import wiring_of
from .._page.effects import curves_of
from .._page.page import Section, page, picture
from .._page.study import closing_sections
from .._plots.bars import bars_size, plot_relevance
from .._plots.curves import CURVE_SIZE, plot_elimination, plot_search
from .._plots.decisions import DECISIONS_SIZE, Decisions, plot_decisions
from .._plots.effects import Curve, effects_axes, effects_size, plot_effects
from .._plots.intervals import plot_intervals
from .._plots.networks import NETWORKS_SIZE, plot_shrink
from .._plots.predictions import plot_predictions, predictions_size
from .._search.path import SearchPath
from .._significance.result import Significance, tests_of
from . import tables, verdict
from .errors import Facts
from .findings import Findings, Tested


def selection_page(
    title: str, found: Findings, facts: Facts, numbering: str, tests: Significance | None = None
) -> str:
    """Every figure is taken from ``facts``. Without a "network" among them, the page is about
    the inputs alone. ``numbering`` says how its rows are counted. ``tests`` add the study."""
    answer = [verdict.headline(facts), *verdict.details(facts)]
    key = "network" if facts["learned"] and "network" in facts else "full_network"
    subject = "The small network" if key == "network" else "The full network"
    sections = _errors(found.tested[key], facts[key], facts, subject, numbering)
    if facts["learned"]:
        has_effects = tests is not None and tests_of(tests).study is not None
        sections += _inputs(facts) + _effects(
            found.small, () if has_effects else found.curves, facts[key]
        )
    if key == "network":
        before, after = wiring_of(found.full), wiring_of(found.small)
        drawn = picture(NETWORKS_SIZE, lambda f: plot_shrink(before, after, f.subplots()))
        text = ["Blue inputs are kept, and darker lines are larger weights."]
        if "model" in facts:
            text.append(f"The surrogate is a network that imitates the {facts['model']['name']}.")
        sections.append(
            Section("The network before and after", text, drawn, tables.networks_table(facts))
        )
    sections += closing_sections(tests_of(tests)) if tests else []
    return page(title, _introduced(facts), answer, sections)


def rbf_page(
    title: str, tested: Tested, path: SearchPath, sample: Any, facts: Facts, numbering: str
) -> str:
    neurons, sse = facts["neurons"], {size: path.sse(size) for size in path.sizes.tolist()}
    model, network = tested.model, facts["network"]
    assert isinstance(model, Model)
    names = ", ".join(model.encoding.names)
    sections = [
        *_errors(tested, network, facts, "The network", numbering),
        Section(
            "How many neurons are enough",
            [
                "The error on the training rows, for the best neurons found at each size, before "
                "their centres and widths were refined."
            ],
            picture(CURVE_SIZE, lambda f: plot_search(sse, path.strategy, f.subplots(), neurons)),
        ),
        *_effects(model, curves_of(model, sample), network),
        Section("The network", [f"It takes {names}."], None, tables.networks_table(facts)),
    ]
    size = counted(model.n_parameters, "parameter")
    answer = [f"Use {counted(neurons, 'neuron')}, with {size}.", verdict.of_one_network(facts)]
    return page(title, _introduced(facts), answer, sections)


def _introduced(facts: Facts) -> Facts:
    return facts | {"subject": verdict.subject(facts), "method": verdict.method(facts)}


def _decisions(found: Decisions | None) -> list[Section]:
    if found is None:
        return []
    text = [
        f"Precision is the share of the rows called {found.name} that are so. The curve runs "
        "through all thresholds, the ring marks the network's own, and the grey line is chance.",
        f"The class holds {found.share:.2%} of the rows, and its mean probability is "
        f"{found.mean:.2%}. Calibrated probabilities lie on the diagonal, give or take the bars, "
        "which are 90% intervals.",
    ]
    drawn = picture(DECISIONS_SIZE, lambda figure: plot_decisions(found, figure))
    return [Section("Precision, recall and calibration", text, drawn)]


def _errors(
    tested: Tested, network: Facts, facts: Facts, subject: str, numbering: str
) -> list[Section]:
    if tested.errors is None:
        return []
    where = f"{subject}, on {facts['test_rows']:,} validation rows."
    table = tables.errors_table(network)
    if "labels" in network:
        return [Section("How well it finds each label", [where], None, table)]
    if "confusion" in network:
        rates = (
            f"Its accuracy is {network['accuracy']:.1%}, against a base rate of "
            f"{network['base_rate']:.1%} for always naming the commonest class."
        )
        if network["auc"] is not None:
            rates += f" Its AUC is {network['auc']:.3f}, where 0.5 is chance and 1 is perfect."
        advice = (
            "Recall is the share of a class's rows that are found. A rare class can be ranked well "
            "and still be seldom predicted; a scorer such as F1 sets a threshold that finds more."
        )
        classes = Section(
            "How well it tells the classes apart", [where, rates, advice], None, table
        )
        return [classes, *_decisions(tested.errors.decisions)]
    densities, names = tested.errors.densities, facts["targets"]
    size = predictions_size(len(densities))
    text = f"{where} Perfect predictions lie on the line, and larger dots are more rows."
    drawn = picture(size, lambda figure: plot_predictions(densities, names, figure))
    return [
        Section("Predicted against actual", [text], drawn),
        Section("The worst errors", [numbering], None, table),
    ]


def _inputs(facts: Facts) -> list[Section]:
    performances = {entry["size"]: entry["performance"] for entry in facts["sizes"]}
    size = len(facts["kept"])
    curve = [
        "Inputs were removed in turn, and the network was refitted each time. The ring marks the "
        "choice, before any hidden unit is pruned."
    ]
    is_measured = performances[size] is not None
    if is_measured and max(performances.values()) > performances[size]:
        curve.append(
            "The choice is the smallest subset whose loss stays within what is allowed, and need "
            "not be the highest point. Points also move by chance when the rows are few."
        )
    relevance = (
        "Two redundant inputs both have little relevance, though one of them may be needed, and a "
        "relevance below zero is noise. The table above gives the reason wherever the relevance "
        "and the advice seem to differ."
    )
    bars = picture(bars_size(len(facts["inputs"])), lambda f: _draw_relevance(facts, f.subplots()))
    order = tables.ranking_key(facts), None, tables.ranking_table(facts)
    sections = [Section("The inputs in order", *order)]
    if is_measured:
        drawn = picture(
            CURVE_SIZE, lambda f: plot_elimination(performances, "", f.subplots(), size)
        )
        sections.append(Section("How many inputs are enough", curve, drawn))
    return [*sections, Section("What each input adds", [relevance], bars)]


def _draw_relevance(facts: Facts, ax: Any) -> None:
    def column(key: str) -> Any:
        return np.array([entry[key] for entry in facts["inputs"]], float)

    names, scores = [entry["name"] for entry in facts["inputs"]], column("relevance")
    if "confidence" in facts:
        notes = ["kept" if entry["kept"] else "" for entry in facts["inputs"]]
        plot_intervals(names, scores, column("interval"), notes, facts["confidence"], ax)
    else:
        plot_relevance(names, scores, column("stderr"), "performance", ax, facts["kept"])
        ax.set_title("Blue inputs are kept", loc="right", fontsize=9)


def _effects(model: Model, curves: tuple[Curve, ...], network: Facts) -> list[Section]:
    if not curves:
        return []
    labels, counts = output_labels(model), network.get("class_counts", ())
    if len(counts) == 2 and counts[0] < counts[1]:  # readers ask about the rarer class
        curves = tuple(curve._replace(effects=-curve.effects) for curve in curves)
        labels = (f"P({network['classes'][0]})",)
    drawn = picture(
        effects_size(len(curves)),
        lambda figure: plot_effects(curves, labels, effects_axes(figure, len(curves))),
    )
    text = (
        "How the prediction moves with each of the strongest inputs, measured only where there are "
        "rows (accumulated local effects). These are the network's patterns, and need not be "
        "causes. An input that acts only together with another can look flat."
    )
    return [Section("The shape of each effect", [text], drawn)]
