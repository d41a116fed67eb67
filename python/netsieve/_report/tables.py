"""The facts as tables of text, for the terminal and for the page."""

from collections.abc import Iterator

from .._page.page import Table
from .._page.study import p_value_text
from .errors import Facts

_GOOD_STAND_IN = 0.5
_MOST_CLASSES = 12  # that get a row or a column of their own


def ranking_table(facts: Facts) -> Table:
    """If nothing was learned, it holds the measurements and no advice."""
    sizes = {entry["size"]: entry for entry in facts["sizes"]}
    exceptions, rows = _exchanges(facts), []
    for place, entry in enumerate(facts["inputs"], 1):
        size, mark = sizes.get(place), "*" * (place in exceptions)
        row = {"#": str(place), "input": entry["name"]}
        row["relevance"] = _relevance(entry)
        row["performance"] = mark + _figure(size["performance"]) if size else ""
        if facts["sizes"][0]["cost"] is not None:
            row["cost"] = f"{size['cost']:g}" if size else ""
        if "p_value" in entry:
            mark = "+" if entry["significant"] else " "
            row["p-value"] = p_value_text(entry["p_value"]) + mark
        if facts["learned"] and entry["frequency"] is not None:
            row["kept by"] = f"{entry['frequency']:.0%}"
        if facts["learned"]:
            row["advice"] = _kept(entry, facts) if entry["kept"] else _dropped(entry, facts)
        rows.append(row)
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def ranking_key(facts: Facts) -> list[str]:
    unit = "R²" if facts["task"] == "regression" else "log-loss ratio"
    doubt = "± a standard error"
    if "confidence" in facts:
        doubt = f"with a {100 * facts['confidence']:g}% confidence interval"
    lines = [
        f"Relevance is the {unit} that is lost on validation rows without that one input, {doubt}.",
        f"A row's performance is the {unit} of a network with its input and those above it.",
    ]
    if facts["learned"] and facts["inputs"][0]["frequency"] is not None:
        lines.append("'Kept by' is the share of selections, repeated on other rows, that keep it.")
    if "false_discovery_rate" in facts:
        lines += [
            "The p-value tests that an input adds nothing, given all the others. A + marks those "
            f"selected at a false discovery rate of {facts['false_discovery_rate']:g}.",
            "An input may be kept without a + if it is redundant with others, or rows are few.",
        ]
        if any(entry["p_value"] is None for entry in facts["inputs"]):
            lines.append("An input cannot be tested if the others determine it exactly.")
        lines += [
            f"{_some(alike['inputs'])} stand in for each other. Their joint p-value: "
            f"{p_value_text(alike['p_value'])}."
            for alike in facts["stand_in_groups"]
        ]
    return lines + [f"* Row {size}: with {change}." for size, change in _exchanges(facts).items()]


def networks_table(facts: Facts) -> Table:
    """A column for each model. A teacher that is no network has its own, beside its surrogate."""
    models = {"RBF network": facts["network"]}
    if "model" in facts:
        teacher = {facts["model"]["name"]: facts["model"]}
        models = teacher | {"surrogate": facts["full_network"], "small": facts["network"]}
    elif "full_network" in facts:
        models = {"full": facts["full_network"], "small": facts["network"]}
    models = {"stack": facts["stack"]} | models if "stack" in facts else models
    columns = [dict(_measures(model, facts["measure"])) for model in models.values()]
    return [["", *models], *([key, *(c.get(key, "") for c in columns)] for key in columns[-1])]


def errors_table(network: Facts) -> Table:
    """The worst errors, or the confusion matrix with each class's count and recall."""
    if "worst_errors" in network:
        return [["row", "target", "predicted − actual"]] + [
            [_place(e), e["target"], _number(e["error"])] for e in network["worst_errors"]
        ]
    if "labels" in network:
        return [["target", "rows with it", "recall", "accuracy"]] + [
            [name, f"{own['class_counts'][1]:,}", _share(own["recall"][1]), _share(own["accuracy"])]
            for name, own in network["labels"].items()
        ]
    classes = network["classes"]
    called = classes if len(classes) <= _MOST_CLASSES else []
    parts = classes, network["class_counts"], network["recall"], network["confusion"]
    return [["actual class", "rows", "recall", *(f"called {name}" for name in called)]] + [
        [name, f"{count:,}", _share(recall), *(f"{n:,}" for n in row[: len(called)])]
        for name, count, recall, row in zip(*parts, strict=True)
    ]


def _relevance(entry: Facts) -> str:
    text = f"{entry['relevance']:z.3f}"
    if entry["stderr"] is None:
        return text
    if "interval" in entry:
        return "{} ({:z.3f} to {:z.3f})".format(text, *entry["interval"])
    return f"{text} ± {entry['stderr']:.3f}"


def _place(error: Facts) -> str:
    return f"{error['row']} of {error['file']!r}" if "file" in error else str(error["row"])


def _exchanges(facts: Facts) -> dict[int, str]:
    """The sizes at which the subset found is not simply the top of the ranking."""
    ranking, changes = [entry["name"] for entry in facts["inputs"]], {}
    for entry in facts["sizes"]:
        top, found = ranking[: entry["size"]], set(entry["inputs"])
        if absent := [name for name in top if name not in found]:
            others = [name for name in ranking[len(top) :] if name in found]
            changes[len(top)] = f"{', '.join(others)} in place of {', '.join(absent)}"
    return changes


def _kept(entry: Facts, facts: Facts) -> str:
    """With a reason, if the relevance alone would speak for dropping it."""
    dropped = [other for other in facts["inputs"] if not other["kept"]]
    if entry["mandatory"]:
        return "keep, as asked"
    is_clear = entry["relevance"] > min(2 * (entry["stderr"] or 0), facts["max_drop"])
    if is_clear and all(entry["relevance"] >= other["relevance"] for other in dropped):
        return "keep"
    covered = [o["name"] for o in dropped if _follows(o) and o["stand_ins"][0] == entry["name"]]
    if covered:
        return f"keep; it stands in for {_some(covered)}, which hides its relevance"
    return "keep; its relevance is small, but dropping it might lose more than is allowed"


def _dropped(entry: Facts, facts: Facts) -> str:
    """With a reason, if the relevance alone would speak for keeping it."""
    if _follows(entry):
        return f"drop; {entry['stand_in_r2']:.0%} of it follows from {_some(entry['stand_ins'])}"
    kept = [other["relevance"] for other in facts["inputs"] if other["kept"]]
    if entry["relevance"] <= min(facts["max_drop"], *kept, float("inf")):
        return "drop"
    if entry["relevance"] <= 2 * (entry["stderr"] or 0):
        return "drop; its relevance is within the noise"
    if "overruled" in facts["reasons"]:
        return "drop; it helps, but does not fit the limit"
    if entry["relevance"] <= facts["max_drop"]:
        return "drop; it adds less than may be lost"
    return "drop; it helps on these rows, but a network retrained without it made up for it"


def _follows(entry: Facts) -> bool:
    return bool(entry["stand_in_r2"] >= _GOOD_STAND_IN)


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def _measures(network: Facts, measure: str) -> Iterator[tuple[str, str]]:
    if "parameters" in network:
        yield "columns", f"{network['inputs']:,}"
        yield "hidden units", " + ".join(map(str, network["hidden_layer_sizes"])) or "0"
        yield "parameters", f"{network['parameters']:,}"
    if "bytes" in network:
        yield f"bytes of flash in {network['dtype']}, at most", f"{network['bytes']:,}"
    yield f"performance ({measure})", _figure(network["performance"])
    for name, error in network.get("mean_absolute_error", {}).items():
        yield f"mean absolute error in {name}", _number(error)
    if "accuracy" in network:
        yield "accuracy", _share(network["accuracy"])
        yield "base rate", _share(network["base_rate"])
        if network["auc"] is not None:
            yield "AUC", f"{network['auc']:.3f}"
        counts = network["class_counts"]
        rarest = counts.index(min(filter(None, counts)))
        yield f"recall of {network['classes'][rarest]}", _share(network["recall"][rarest])


def _figure(performance: float | None) -> str:
    return "not measured" if performance is None else f"{performance:z.3f}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"
