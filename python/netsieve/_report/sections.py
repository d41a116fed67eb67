"""What the pages say, in order: the verdict, the errors, the inputs, their effects, the wiring."""

from typing import Any

from .._base.printing import counted
from .._base.runtime import runtime_for
from .._data.targets import Labels
from .._model.effects import local_effects, output_labels, strongest_first
from .._model.wiring import wiring_of
from .._plots.bars import bars_size, plot_relevance
from .._plots.curves import CURVE_SIZE, plot_elimination, plot_search
from .._plots.effects import MOST_PANELS, effects_axes, effects_size, plot_effects
from .._plots.networks import NETWORKS_SIZE, plot_shrink
from .._plots.predictions import MOST_TARGETS, plot_predictions, predictions_size
from .._search.path import SearchPath
from . import tables, verdict
from .errors import Facts, as_columns
from .findings import Findings, Tested, network_facts
from .page import Section, page, picture


def selection_page(title: str, found: Findings, facts: Facts, numbering: str) -> str:
    """Without a "network" among the facts, the page is about the inputs alone. ``numbering``
    says how its rows are counted."""
    answer = [verdict.headline(facts), *verdict.details(facts)]
    if not found.learned:
        return page(title, facts, answer, _errors(found.full, facts, "The full model", numbering))
    sections = [
        *_errors(found.small, facts, "The network on the kept inputs", numbering),
        *_inputs(found, facts),
        *_effects(found.small, found.sample),
    ]
    if "network" in facts:
        before, after = wiring_of(found.full.model), wiring_of(found.small.model)
        drawn = picture(NETWORKS_SIZE, lambda f: plot_shrink(before, after, f.subplots()))
        text = "Blue inputs are kept, and darker lines are larger weights."
        table = tables.networks_table(facts)
        sections.append(Section("The network before and after", [text], drawn, table))
    return page(title, facts, answer, sections)


def rbf_page(
    title: str, tested: Tested, path: SearchPath, sample: Any, facts: Facts, numbering: str
) -> str:
    neurons, sse = facts["neurons"], {size: path.sse(size) for size in path.sizes.tolist()}
    names = ", ".join(tested.model.encoding.names)
    sections = [
        *_errors(tested, facts, "The network", numbering),
        Section(
            "How many neurons are enough",
            [
                "The error on the fitted rows, for the best neurons found at each size, before "
                "their centres and widths were refined."
            ],
            picture(CURVE_SIZE, lambda f: plot_search(sse, path.strategy, f.subplots(), neurons)),
        ),
        *_effects(tested, sample),
        Section("The network", [f"It takes {names}."], None, tables.networks_table(facts)),
    ]
    size = counted(tested.model.n_parameters, "parameter")
    price = f"Performance is {facts['network']['performance']:z.3f}, with {size}."
    return page(title, facts, [f"Use {counted(neurons, 'neuron')}.", price], sections)


def _errors(tested: Tested, facts: Facts, subject: str, numbering: str) -> list[Section]:
    network, rows = network_facts(tested, facts["targets"]), len(tested.predictions.rows)
    where = f"{subject}, on {rows:,} rows that it was not fitted on."
    table = tables.errors_table(network)
    if "confusion" in network:
        rates = (
            f"Its accuracy is {network['accuracy']:.1%}, against a base rate of "
            f"{network['base_rate']:.1%} for always naming the commonest class."
        )
        if network["auc"] is not None:
            rates += f" Its AUC is {network['auc']:.3f}, where 0.5 is chance and 1 is perfect."
        advice = (
            "Recall is the share of a class's rows that are found. Each row gets its most "
            "probable class, so a rare one can be ranked well and still be seldom named; a lower "
            "threshold on its probability finds more of it."
        )
        return [Section("How well it tells the classes apart", [where, rates, advice], None, table)]
    actual, predicted = as_columns(tested.predictions)
    names = facts["targets"][:MOST_TARGETS]
    drawn = picture(
        predictions_size(len(names)), lambda f: plot_predictions(actual, predicted, names, f)
    )
    return [
        Section(
            "Predicted against actual", [f"{where} Perfect predictions lie on the line."], drawn
        ),
        Section("The worst errors", [numbering], None, table),
    ]


def _inputs(found: Findings, facts: Facts) -> list[Section]:
    relevance, size, performances = found.relevance, len(found.kept), found.performances
    curve = [
        "Inputs were dropped in turn, and the network was repaired each time. The ring marks the "
        "choice, before any hidden unit is pruned."
    ]
    if max(performances.values()) > performances[size]:
        curve.append(
            "The choice is the smallest whose loss can be trusted to stay within what is allowed, "
            "not the highest point. Points also move by chance on so few rows."
        )

    def bars(figure: Any) -> None:
        measured = relevance.names, relevance.scores, relevance.stderr, relevance.unit
        plot_relevance(*measured, figure.subplots(), found.kept)

    return [
        Section(
            "The inputs in order", tables.ranking_key(facts), None, tables.ranking_table(facts)
        ),
        Section(
            "How many inputs are enough",
            curve,
            picture(CURVE_SIZE, lambda f: plot_elimination(performances, "", f.subplots(), size)),
        ),
        Section(
            "What each input adds",
            [
                "Blue inputs are kept. Two inputs that say the same both have short bars, though "
                "one of them may be needed, and a bar below zero is noise. The table above gives "
                "the reason wherever a bar and the advice seem to differ."
            ],
            picture(bars_size(len(relevance.names)), bars),
        ),
    ]


def _effects(tested: Tested, sample: Any) -> list[Section]:
    model, labels = tested.model, output_labels(tested.model)
    curves = strongest_first(local_effects(model, sample, runtime_for(1)))
    if not curves:
        return []
    if isinstance(model.target, Labels) and len(model.target.classes) == 2:
        first = model.target.classes[0]
        if (tested.predictions.actual == first).mean() < 0.5:  # readers ask about the rarer class
            curves, labels = [c._replace(effects=-c.effects) for c in curves], (f"P({first})",)
    count = min(len(curves), MOST_PANELS)
    drawn = picture(
        effects_size(count),
        lambda figure: plot_effects(curves, labels, effects_axes(figure, count)),
    )
    text = (
        "How the prediction moves with each input, measured only where there are rows "
        "(accumulated local effects). These are the network's patterns, and need not be causes. "
        "An input that acts only together with another can look flat."
    )
    return [Section("The shape of each effect", [text], drawn)]
