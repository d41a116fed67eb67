"""The answer in sentences: what to keep, at what price, and how sure that is."""

from .._base.printing import counted
from .errors import Facts

_ROWS = {
    "random": "{} rows drawn at random, which took no part in fitting or choosing",
    "time": "the last {} rows in time, which took no part in fitting or choosing",
    "group": "{} rows from groups of their own, which took no part in fitting or choosing",
    "held out": "{} held-out rows, on which no network was fitted or stopped",
}
_RATIOS = {
    "R²": "R²",
    "log-loss ratio": "the share of the log-loss removed",
    "absolute-error ratio": "the share of the absolute error removed",
}


def subject(facts: Facts) -> str:
    verb = "Classifying" if facts["task"] == "classification" else "Predicting"
    inputs = counted(len(facts["inputs"]), "input")
    return f"{verb} {', '.join(facts['targets'])} from {inputs}, with {facts['rows']:,} rows."


def method(facts: Facts) -> str:
    measure = facts["measure"]
    meaning = f"the scorer's value ({measure})"
    if measure in _RATIOS:
        meaning = f"{_RATIOS[measure]}: 1 is perfect, and 0 is no better than the average"
    rows = _ROWS[facts["split"]].format(f"{facts['test_rows']:,}")
    return f"Performance is {meaning}.\nIt is measured on {rows}."


def headline(facts: Facts) -> str:
    if not facts["learned"]:
        return "Nothing was learned, so there is no advice on the inputs."
    kept = [entry["name"] for entry in facts["inputs"] if entry["kept"]]
    total = len(facts["inputs"])
    if len(kept) == total:
        return "Keep every input."
    return f"Keep {len(kept)} of the {total} inputs: {', '.join(kept)}."


def details(facts: Facts) -> list[str]:
    """The price and the doubt. Without a "network" among the facts, they are the inputs' alone."""
    full = facts["full_network"]["performance"]
    if not facts["learned"]:
        return [
            f"The full model's performance is {full:z.3f}, and it did not beat the average by "
            "more than chance would. More rows or other inputs may help."
        ]
    chosen = next(entry for entry in facts["sizes"] if entry["size"] == len(facts["kept"]))
    small = facts.get("network", chosen)["performance"]
    price = f"Performance goes from {full:z.3f} to {small:z.3f}"
    if chosen["cost"] is not None:
        price += f", and the inputs' cost from {facts['sizes'][-1]['cost']:g} to {chosen['cost']:g}"
    sentences = [f"{price}.", *_doubt(facts, full - small), *_rare_class(facts)]
    return sentences + [f"{text[0].upper()}{text[1:]}." for text in facts["reasons"].values()]


def _doubt(facts: Facts, seen: float) -> list[str]:
    low, high = facts["loss_interval"]
    if low is None or high is None:
        return []
    is_same = facts["drop_measure"] == facts["measure"]
    unit = "" if is_same else f" in {_RATIOS.get(facts['drop_measure'], facts['drop_measure'])}"
    allowed = f", and {facts['max_drop']:g} was allowed" if facts["max_drop"] else ""
    sentences = [
        f"On new rows the loss{unit} is likely between {low:z.3f} and {high:z.3f} (a 90% "
        f"interval){allowed}."
    ]
    if round(seen, 3) < 0:
        sentences.append("The smaller network is ahead here, by chance or by fitting less noise.")
    elif is_same and not round(low, 3) <= round(seen, 3) <= round(high, 3):
        sentences.append(
            f"The loss of {seen:z.3f} seen here lies outside it: the interval comes from other "
            f"rows, and a figure from {facts['test_rows']:,} rows has a noise of its own."
        )
    return sentences


def _rare_class(facts: Facts) -> list[str]:
    """A high accuracy says little where one class is most of the rows."""
    network = facts.get("network", {})
    recalls = [
        (r, name)
        for r, name in zip(network.get("recall", ()), network.get("classes", ()), strict=True)
        if r is not None
    ]
    if not recalls or min(recalls)[0] >= network["base_rate"]:
        return []
    recall, name = min(recalls)
    return [
        f"It finds {recall:.1%} of the rows of class {name}. Its accuracy is "
        f"{network['accuracy']:.1%}, and always naming the commonest class gives "
        f"{network['base_rate']:.1%}."
    ]
