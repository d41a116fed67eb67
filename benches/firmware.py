"""What shrunk networks cost on two microcontrollers, beside emlearn. Prints the tables of
docs/devices.md."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import emlearn
import numpy as np
from emlearn.net import c_generate_net_loadable

import boards
import netsieve as ns
from netsieve._base.types import Runtime
from netsieve._model.model import model_of
from tables import CLASSIFICATION, print_table, split

TABLES = [
    *("boston", "concrete", "energy", "auto_mpg", "tecator", "kin-8nm", "pumadyn-8nm"),
    *("pumadyn-32nm", "cpu_act", "ailerons", "elevators", "california", "bike_hour", "abalone"),
    *("wine_white", "parkinsons", "naval", "spambase", "segment", "satimage"),
]
TRAINING_ROWS = 5000
TRACED_ROWS = 2
M0, M4 = boards.BOARDS
# Firmware is usually linked with newlib's small build. Only emlearn's code calls into it.
NANO = "--specs=nano.specs"

Row = dict[str, Any]
Costs = dict[tuple[str, str], dict[str, int]]


def emlearn_case(network: ns.Network, rows: Any) -> tuple[str, str, Any, Any]:
    """Its default strategy, the only one that it offers for regressors. It neither clips nor
    scales, so it gets rows for which that is done already, free of charge."""
    model, is_regressor = model_of(network), network.classes is None
    weights, biases = list(network.weights), list(network.biases)
    names = [*network.activations, model.target.link]
    if len(names) == 1:  # it needs a hidden layer
        weights.append(np.eye(len(biases[0])))
        biases.append(np.zeros(len(biases[0])))
        names.insert(0, "identity")
    features = model.encoding.transform(rows)
    expected = model.outputs(rows, Runtime(1)) if is_regressor else network.predict_proba(rows)
    function = "eml_net_regress" if is_regressor else "eml_net_predict_proba"
    source = c_generate_net_loadable(names, weights, biases, "peer") + (
        f"int run(const float *x, float *y) "
        f"{{ return {function}(&peer, x, {features.shape[1]}, y, {expected.shape[1]}); }}\n"
    )
    return source, "run", features.astype(np.float32), expected


def costs_of(network: ns.Network, X: Any, rows: Any, folder: Path) -> Costs:
    """For each kind of code and each board. Every run's answers are checked against Python's."""
    exact = (network.predict if network.classes is None else network.predict_proba)(rows)
    exact, floats = exact.reshape(len(rows), -1), rows.astype(np.float32)
    kinds = {
        "emlearn": emlearn_case(network, rows),
        "float32": (network.to_c(dtype="float32"), "netsieve_predict", floats, exact),
    }
    for dtype in ("int16", "int8"):
        rounded = network.quantize(X, dtype)
        inputs = rounded.fixed_inputs(rows)
        kinds[dtype] = (
            rounded.to_c(),
            "netsieve_predict_fixed",
            inputs,
            rounded.predict_fixed(inputs),
        )
    costs = {}
    for kind, (text, function, inputs, expected) in kinds.items():
        (folder / "model.c").write_text(text)
        for processor in boards.BOARDS:
            code = boards.compiled(folder / "model.c", processor, f"-I{emlearn.includedir}")
            call = boards.Call(function, inputs, exact.shape[1])
            result, instructions = boards.run_counting(code, processor, call)
            slack = 0 if kind.startswith("int") else 1e-3 * np.abs(expected).max()
            np.testing.assert_allclose(result.outputs, expected, 0, slack, err_msg=kind)
            sizes = boards.linked(code, processor, function, NANO)
            costs[kind, processor] = {
                "flash": sizes.flash,
                "stack": result.stack,
                "static RAM": sizes.ram // 4 * 4,  # the rest is the linker's alignment
                "instructions": round(instructions),
            }
    return costs


def measured(data: Path, names: list[str], cache: Path) -> Iterator[tuple[Row, Costs]]:
    for name in names:
        rows, saved = split(data, name, TRAINING_ROWS), cache / f"{name}.json"
        if not saved.exists():
            task = "classification" if name in CLASSIFICATION else "regression"
            ns.shrink(rows.X, rows.y, task=task, random_state=0).network.save(saved)
        network = ns.load(saved)
        inputs = [int(column[1:]) for column in network.input_names]
        X, X_test = rows.X[:, inputs], rows.X_test[:, inputs]
        performance = network.performance(X_test, rows.y_test)
        row = {"Table": name, "Parameters": str(network.n_parameters), "Performance": performance}
        for dtype in ("int16", "int8"):
            row[dtype] = performance - network.quantize(X, dtype).performance(X_test, rows.y_test)
        with tempfile.TemporaryDirectory() as folder:
            yield row, costs_of(network, X, X_test[:TRACED_ROWS], Path(folder))


def small_network(activation: str) -> Costs:
    """3 -> 5 -> 3 -> 1, which is 42 parameters."""
    X, y = ns.datasets.friedman(1000, random_state=0)
    network = ns.MLPRegressor((5, 3), activation, random_state=0).fit(X[:, :3], y).network_
    with tempfile.TemporaryDirectory() as folder:
        return costs_of(network, X[:, :3], X[:TRACED_ROWS, :3], Path(folder))


def print_medians(title: str, results: list[Costs]) -> None:
    print(f"\n{title}\n")
    print_table(
        {"Code": kind}
        | {
            f"{board} {what}": f"{np.median([x[kind, processor][what] for x in results]):,.0f}"
            for board, processor in (("M0", M0), ("M4F", M4))
            for what in results[0][kind, processor]
        }
        for kind in dict.fromkeys(kind for kind, _ in results[0])
    )


def table_row(row: Row, costs: Costs) -> Row:
    def side_by_side(what: str, processor: str, *kinds: str) -> str:
        return " / ".join(f"{costs[kind, processor][what]:,}" for kind in kinds)

    return {
        **row,
        "int16": f"{row['int16']:.5f}",
        "int8": f"{row['int8']:.5f}",
        "M0 flash": side_by_side("flash", M0, "int16", "int8", "emlearn"),
        "M0 instructions": side_by_side("instructions", M0, "int16", "emlearn"),
        "M4F flash": side_by_side("flash", M4, "float32", "emlearn"),
        "M4F instructions": side_by_side("instructions", M4, "float32", "emlearn"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real tables")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the shrunk networks")
    options = parser.parse_args()
    for activation in ("relu", "tanh"):
        print_medians(f"42 parameters, {activation}", [small_network(activation)])
    if options.data is None:
        return
    with tempfile.TemporaryDirectory() as folder:
        results = list(measured(options.data, options.tables, options.cache or Path(folder)))
    print_medians("Medians over the tables", [costs for _, costs in results])
    print()
    print_table(table_row(*result) for result in results)
    for dtype in ("int16", "int8"):
        lost = [row[dtype] for row, _ in results]
        print(f"\n{dtype} loses {np.mean(lost):.6f} on average, and {max(lost):.6f} at worst")


if __name__ == "__main__":
    main()
