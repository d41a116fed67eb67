"""The facts as sentences and tables, for the terminal and for the report."""

from collections.abc import Iterator

from .._base.printing import counted
from .findings import Facts
from .messages import printable

Table = list[list[str]]  # the header comes first

_TEST_ROWS = {
    "random": "{} rows drawn at random",
    "time": "the last {} rows in time",
    "group": "{} rows from groups of their own",
}
_GOOD_STAND_IN = 0.5
_WIDEST_COLUMN = 40


def subject(facts: Facts) -> str:
    verb = "Classifying" if facts["task"] == "classification" else "Predicting"
    inputs = counted(len(facts["inputs"]), "input")
    return f"{verb} {', '.join(facts['targets'])} from {inputs}, with {facts['rows']:,} rows."


def method(facts: Facts) -> str:
    measure = "R²" if facts["task"] == "regression" else "the share of the log-loss removed"
    rows = _TEST_ROWS[facts["split"]].format(f"{facts['test_rows']:,}")
    return (
        f"Performance is {measure}: 1 is perfect, and 0 is no better than the average.\n"
        f"It is measured on {rows}, which took no part in fitting or choosing."
    )


def verdict(facts: Facts) -> str:
    kept = [entry["name"] for entry in facts["inputs"] if entry["kept"]]
    total = len(facts["inputs"])
    if len(kept) == total:
        return "Keep every input."
    return f"Keep {len(kept)} of the {total} inputs: {', '.join(kept)}."


def price(facts: Facts, performance: float) -> str:
    """What the choice costs, given the performance that is left."""
    full = facts["full_network"]["performance"]
    sentence = f"Performance goes from {full:.3f} to {performance:.3f}"
    costs = {entry["size"]: entry["cost"] for entry in facts["sizes"]}
    if (cost := costs[len(facts["kept"])]) is not None:
        sentence += f", and the inputs' cost from {costs[max(costs)]:g} to {cost:g}"
    return f"{sentence}."


def chosen_performance(facts: Facts) -> float:
    """With the kept inputs, before any unit is pruned."""
    return float(next(e["performance"] for e in facts["sizes"] if e["size"] == len(facts["kept"])))


def ranking_table(facts: Facts) -> Table:
    sizes = {entry["size"]: entry for entry in facts["sizes"]}
    has_costs = facts["sizes"][0]["cost"] is not None
    exceptions = _exchanges(facts)
    table = [["#", "input", "relevance", "performance", *["cost"] * has_costs, "advice"]]
    for place, entry in enumerate(facts["inputs"], 1):
        error = "" if entry["stderr"] is None else f" ± {entry['stderr']:.3f}"
        size = sizes.get(place)
        mark = "*" * (place in exceptions)
        table.append(
            [
                str(place),
                entry["name"],
                f"{entry['relevance']:z.3f}{error}",
                f"{mark}{size['performance']:z.3f}" if size else "",
                *[f"{size['cost']:g}" if size and has_costs else ""] * has_costs,
                _advice(entry),
            ]
        )
    return table


def ranking_key(facts: Facts) -> str:
    lines = [
        "Relevance is what the full network loses without that one input, ± a standard error.",
        "A row's performance is that of a network retrained on its input and those above it.",
        *(f"* Row {size}: with {change}." for size, change in _exchanges(facts).items()),
    ]
    return "\n".join(map(printable, lines))


def networks_table(facts: Facts) -> Table:
    networks = {"full": facts.get("full_network"), "small": facts["network"]}
    if networks["full"] is None:
        networks = {"RBF network": facts["network"]}
    columns = [dict(_measures(network)) for network in networks.values()]
    return [["", *networks], *([key, *(c[key] for c in columns)] for key in columns[0])]


def as_text(table: Table, left: tuple[int, ...]) -> str:
    """The columns in ``left`` are aligned to the left, and the others to the right."""
    rows = [list(map(printable, row)) for row in table]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    sides = ["<" if j in left or j - len(widths) in left else ">" for j in range(len(widths))]
    lines = ("  ".join(map("{:{}{}}".format, row, sides, widths)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def _exchanges(facts: Facts) -> dict[int, str]:
    """The sizes at which the subset found is not simply the top of the ranking."""
    ranking, changes = [entry["name"] for entry in facts["inputs"]], {}
    for entry in facts["sizes"]:
        top, found = ranking[: entry["size"]], set(entry["inputs"])
        if absent := [name for name in top if name not in found]:
            others = [name for name in ranking[len(top) :] if name in found]
            changes[len(top)] = f"{', '.join(others)} in place of {', '.join(absent)}"
    return changes


def _advice(entry: Facts) -> str:
    if entry["kept"]:
        return "keep"
    if entry["stand_in_r2"] < _GOOD_STAND_IN:
        return "drop"
    return f"drop; {entry['stand_in_r2']:.0%} of it follows from {', '.join(entry['stand_ins'])}"


def _measures(network: Facts) -> Iterator[tuple[str, str]]:
    yield "columns", f"{network['inputs']:,}"
    yield "hidden units", " + ".join(map(str, network["hidden_layer_sizes"])) or "0"
    yield "parameters", f"{network['parameters']:,}"
    yield "performance", f"{network['performance']:z.3f}"
    if "accuracy" in network:
        yield "accuracy", f"{network['accuracy']:.1%}"
    for name, error in network.get("mean_absolute_error", {}).items():
        yield f"mean error in {name}", f"{error:,.0f}" if 1e3 <= error < 1e12 else f"{error:.3g}"
