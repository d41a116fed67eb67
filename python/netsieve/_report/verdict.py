"""The answer in sentences: what to keep, at what price, and how sure that is."""

from .._base.printing import counted
from .errors import Facts

RATIOS = {
    "R²": "R²",
    "log-loss ratio": "the share of the log-loss removed",
    "absolute-error ratio": "the share of the absolute error removed",
}
# What the figures hold for, by how the validation rows were set apart.
CLAIMS = {
    "random": "new rows like these",
    "time": "later rows",
    "group": "new groups of rows",
    "validation": "rows like those of validation_data",
}


def subject(facts: Facts) -> str:
    verb = "Classifying" if facts["task"] == "classification" else "Predicting"
    inputs = counted(len(facts["inputs"]), "input")
    return f"{verb} {', '.join(facts['targets'])} from {inputs}, with {facts['rows']:,} rows."


def method(facts: Facts) -> str:
    measure = facts["measure"]
    meaning = f"the scorer's value ({measure})"
    if measure in RATIOS:
        meaning = f"{RATIOS[measure]}: 1 is perfect, and 0 is no better than the average"
    return (
        f"Performance is {meaning}.\nIt is measured on {facts['test_rows']:,} validation rows, "
        "each by a model that was not fitted on it, and holds for "
        f"{CLAIMS[facts['split']]}."
    )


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
    reference = facts.get("model", facts["full_network"])
    full, name = reference["performance"], reference.get("name", "full network")
    if not facts["learned"]:
        return [
            f"The {name}'s performance is {full:z.3f}, and it did not beat the average by "
            "more than chance would. More rows or other inputs may help."
        ]
    small = facts.get("network", facts)["performance"]
    price = f"Performance goes from the {name}'s {full:z.3f} to {small:z.3f}"
    costs = {entry["size"]: entry["cost"] for entry in facts["sizes"]}
    if (cost := costs[len(facts["kept"])]) is not None:
        price += f", and the inputs' cost from {costs[max(costs)]:g} to {cost:g}"
    sentences = [f"{price}.", *_doubt(facts, full - small), *_rare_class(facts)]
    return sentences + [f"{text[0].upper()}{text[1:]}." for text in facts["reasons"].values()]


def _doubt(facts: Facts, loss: float) -> list[str]:
    low, high = facts["loss_interval"]
    if low is None or high is None:
        return []
    allowed = f"; {facts['max_drop']:g} was allowed" if facts["max_drop"] else ""
    sentences = [
        f"The loss is {loss:z.3f}, with a 90% confidence interval between {low:z.3f} and "
        f"{high:z.3f}{allowed}."
    ]
    if round(loss, 3) < 0:
        sentences.append("The smaller network is ahead, by chance or because it overfits less.")
    return sentences


def _rare_class(facts: Facts) -> list[str]:
    """A high accuracy says little where one class is most of the rows."""
    network = facts.get("network", {})
    pairs = zip(network.get("recall", ()), network.get("classes", ()), strict=True)
    recalls = [(recall, name) for recall, name in pairs if recall is not None]
    if not recalls or min(recalls)[0] >= network["base_rate"]:
        return []
    recall, name = min(recalls)
    return [
        f"It finds {recall:.1%} of the rows of class {name}. Its accuracy is "
        f"{network['accuracy']:.1%}, and always naming the commonest class gives "
        f"{network['base_rate']:.1%}."
    ]
