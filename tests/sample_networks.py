"""Seeded networks of every shape that storage and the exports must handle."""

from itertools import pairwise

import numpy as np
import pandas as pd

from netsieve._base.types import Layer
from netsieve._data.columns import CategoricalColumn, IgnoredColumn, NumericColumn
from netsieve._data.encoding import Encoding
from netsieve._data.targets import Labels, Values
from netsieve._model.model import Model
from netsieve._model.posterior import Posterior
from netsieve._network import network_of

AWKWARD = ("<script>", "=1+1", "a*/b", "??/", 'say "x"', "back\\", "two\nlines", "é1 %s $x")
NUMBERS = Encoding(
    (NumericColumn("x0", 100.0, 30.0), NumericColumn("x1"), NumericColumn("x2", -0.01, 0.02)), False
)
FILLED = Encoding(
    (
        NumericColumn("a", 5.0, 2.0, 4.5),
        NumericColumn("b", 1.0, 3.0, 0.0, True),
        CategoricalColumn("doors", (4, 2, None), (0.5, 0.25, 0.25)),
    ),
    True,
)
TABLE = Encoding(
    (
        CategoricalColumn("a*/b", (*AWKWARD, None), (1 / 9,) * 9),
        IgnoredColumn("??/"),
        *FILLED.columns,
        NumericColumn("label", 3.0, 0.5),
        CategoricalColumn('"é"\n\\', ("yes", "no")),
        CategoricalColumn("=1+1", ("u", "v"), (0.3, 0.7)),
    ),
    True,
)
CURVED = Encoding(
    (
        NumericColumn("a", 5.0, 2.0, bounds=(0.0, 9.0), curve=((3.0, 0.5), (4.0, 6.0), (7.5, 6.5))),
        NumericColumn("b", 1.0, 3.0),
        NumericColumn("c", -20.0, 8.0, -22.0, True, (-30.0, 0.0), curve=((-25.0, -10.0),)),
        NumericColumn("d", 0.0, 1.0, bounds=(-2.0, 2.0), curve=((0.25, -1.0), (0.5, 1.0))),
    ),
    True,
)
ONE_VALUE = Values(np.array([50.0]), np.array([7.0]))
TWO_VALUES = Values(np.array([1.0, -20.0]), np.array([0.1, 3.0]), ("<script>", "höhe"))
BINARY = Labels(np.array([True, False]), "logistic", ("sold",))
MULTICLASS = Labels(np.array(AWKWARD, object), "softmax")


def dense(encoding, target, hidden=(5, 4), activation="tanh"):
    random = np.random.default_rng(0)
    activations = [activation] * len(hidden) + ["identity"]
    shapes = pairwise([encoding.width, *hidden, target.width])
    layers = [
        Layer(random.normal(size=shape), random.normal(size=shape[1]) / 3, name)
        for shape, name in zip(shapes, activations, strict=True)
    ]
    return network_of(Model(encoding, layers, target))


def radial(encoding, target, units=6, posterior=True):
    normal = np.random.default_rng(1).normal
    first = Layer(
        normal(size=(encoding.width, 2)) / 3, normal(size=2), centers=normal(size=(units, 2))
    )
    last = Layer(normal(size=(units, target.width)), normal(size=target.width))
    spread = Posterior(normal(size=(units + 1, units + 1)), np.full(target.width, 0.1))
    return network_of(Model(encoding, [first, last], target, spread if posterior else None))


def rows_for(network, count=60):
    """Rows with gaps and unseen categories wherever the network takes them."""
    random, columns = np.random.default_rng(2), {}
    for column in network._model.encoding.columns:
        if isinstance(column, NumericColumn):
            values = random.normal(column.offset, column.scale, count).astype(np.float32)
            values[random.random(count) < 0.2 * (column.fill is not None)] = np.nan
            columns[column.name] = values.astype(float)
        elif isinstance(column, CategoricalColumn):
            unseen = "new" if isinstance(column.categories[0], str) else 99
            pool = [*column.categories, *([unseen, None] if column.unseen else [])]
            columns[column.name] = [pool[i] for i in random.integers(len(pool), size=count)]
        else:
            columns[column.name] = np.full(count, np.nan)
    frame = pd.DataFrame(columns or {"other": np.zeros(count)})
    return frame if network._model.encoding.named else frame.to_numpy()


def numbers_of(model, X):
    """A classifier's probabilities or a regressor's values, as a matrix."""
    classes = getattr(model, "classes", getattr(model, "classes_", None))
    return (model.predict(X) if classes is None else model.predict_proba(X)).reshape(len(X), -1)


DENSE = {
    "one value": dense(NUMBERS, ONE_VALUE),
    "two values": dense(NUMBERS, TWO_VALUES, activation="relu"),
    "binary": dense(NUMBERS, BINARY, activation="logistic"),
    "two logits": dense(NUMBERS, Labels(np.array([7, 3], np.uint8), "softmax")),
    "filled": dense(FILLED, TWO_VALUES),
    "curved": dense(CURVED, TWO_VALUES),
    "table": dense(TABLE, TWO_VALUES),
    "table classes": dense(TABLE, MULTICLASS, activation="relu"),
    "linear": dense(NUMBERS, ONE_VALUE, hidden=()),
    "no units": dense(NUMBERS, TWO_VALUES, hidden=(3, 0, 2)),
}
RADIAL = {
    "rbf": radial(NUMBERS, TWO_VALUES),
    "rbf table": radial(TABLE, MULTICLASS, posterior=False),
    "rbf without units": radial(NUMBERS, ONE_VALUE, units=0),
}
NO_INPUTS = {"no inputs": dense(Encoding((), True), ONE_VALUE)}
EVERY = DENSE | RADIAL | NO_INPUTS
