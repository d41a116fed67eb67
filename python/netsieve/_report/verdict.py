"""The answer in sentences: what to keep, at what price, and how sure that is."""

from .._base.printing import counted
from .errors import Facts

RATIOS = {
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
    if measure in RATIOS:
        meaning = f"{RATIOS[measure]}: 1 is perfect, and 0 is no better than the average"
    if "sizes" in facts and facts["performance"] is None:
        return f"Performance is {meaning}."
    return (
        f"Performance is {meaning}.\nIt is measured on {facts['test_rows']:,} validation rows, "
        f"each by a model that was not fitted on it, and holds for {facts['holds_for']}."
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
    reference = facts["model" if "model" in facts else "full_network"]
    full, name = reference["performance"], reference.get("name", "full network")
    reasons = [f"{text[0].upper()}{text[1:]}." for text in facts["reasons"].values()]
    if not facts["learned"]:
        subject = (
            f"The {name}" if full is None else f"The {name}'s performance is {full:z.3f}, and it"
        )
        advice = "More rows or other inputs may help."
        return [f"{subject} did not beat the average by more than chance would. {advice}", *reasons]
    small, sentences = facts["performance"], []
    if small is not None:
        price = f"Performance goes from the {name}'s {full:z.3f} to {small:z.3f}"
        sentences.append(f"{price}{confidence(facts['performance_interval'])}.")
    costs = {entry["size"]: entry["cost"] for entry in facts["sizes"]}
    if (cost := costs[len(facts["kept"])]) is not None:
        sentences.append(f"The inputs' cost goes from {costs[max(costs)]:g} to {cost:g}.")
    if known := facts["known_performance"]:
        return [
            *sentences,
            *_rare_class(facts),
            *reasons,
            *_loss(facts, known["full"] - known["small"]),
        ]
    loss = None if small is None else full - small
    return [*sentences, *_loss(facts, loss), *_rare_class(facts), *reasons]


def of_one_network(facts: Facts) -> str:
    interval = confidence(facts["performance_interval"])
    return f"Performance is {facts['network']['performance']:z.3f}{interval}."


def confidence(interval: list[float | None]) -> str:
    low, high = interval
    if low is None or high is None:
        return ""
    return f", with a 90% confidence interval between {low:z.3f} and {high:z.3f}"


def _loss(facts: Facts, loss: float | None) -> list[str]:
    allowed = f"; {facts['max_drop']:g} was allowed" if facts["max_drop"] else ""
    where, high = " on known ones" * bool(facts["known_performance"]), facts["loss_interval"][1]
    if loss is None:
        return [] if high is None else [f"The loss is at most {high:z.3f}{allowed}."]
    sentences = [f"The loss{where} is {loss:z.3f}{confidence(facts['loss_interval'])}{allowed}."]
    if round(loss, 3) < 0:
        sentences.append("The smaller network is ahead, by chance or because it overfits less.")
    return sentences


def _rare_class(facts: Facts) -> list[str]:
    """A high accuracy says little where one class is most of the rows."""
    network = facts.get("network", {})
    if "confusion" not in network:
        return []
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
