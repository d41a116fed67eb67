"""A network from parsed JSON, of which nothing is taken on trust."""

import reprlib
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats, Layer
from ..._data.columns import CategoricalColumn, Column, IgnoredColumn, NumericColumn
from ..._data.encoding import Encoding
from ..._data.targets import TRANSFORMS, Labels, Target, Values
from ..._model.model import Model
from ..._model.posterior import Posterior, Process
from .write import is_scalar

_LABEL_TYPES = (
    *("str", "object", "bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
_TYPE_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


@dataclass(frozen=True)
class Node:
    """A JSON value that knows its place in the file, for errors."""

    value: Any
    version: int
    place: str = ""

    def refuse(self, wanted: str) -> NoReturn:
        raise ValueError(f"{self.place} must be {wanted}, but is {reprlib.repr(self.value)}")

    def of_type(self, kind: type) -> Any:
        return self.value if type(self.value) is kind else self.refuse(_TYPE_NAMES[kind])

    def __getitem__(self, key: str) -> "Node":
        place = f"{self.place}.{key}".lstrip(".")
        if key not in self.of_type(dict):
            raise ValueError(f"{place} is missing")
        return Node(self.value[key], self.version, place)

    def since(self, version: int, key: str, before: Any = None) -> "Node":
        """A field that ``version`` added, with the value that it has in older files."""
        return self[key] if self.version >= version else Node(before, self.version, key)

    def __bool__(self) -> bool:
        return self.value is not None

    def items(self) -> list["Node"]:
        return [
            Node(item, self.version, f"{self.place}[{i}]")
            for i, item in enumerate(self.of_type(list))
        ]

    def choice(self, *choices: str) -> str:
        return str(self.value) if self.value in choices else self.refuse(" or ".join(choices))

    def number(self) -> float:
        if type(self.value) not in (int, float) or not is_scalar(self.value):
            self.refuse("a finite number")
        return float(self.value)

    def vector(self, length: int | None = None) -> Floats:
        values = self.of_type(list)
        if length is not None and len(values) != length:
            self.refuse(f"a list of {length} numbers")
        if not set(map(type, values)) <= {int, float}:
            self.refuse("a list of numbers")
        array = np.array(values, np.float64)
        return array if np.isfinite(array).all() else self.refuse("a list of finite numbers")

    def matrix(self, columns: int) -> Floats:
        rows = [row.vector(columns) for row in self.items()]
        return np.array(rows).reshape(len(rows), columns)

    def distinct_scalars(self) -> list[Any]:
        values: list[Any] = self.of_type(list)
        if not all(map(is_scalar, values)) or len(set(values)) != len(values):
            self.refuse("a list of different texts, numbers or booleans")
        return values


def read_ends(root: Node) -> tuple[Encoding, Target, dict[str, Any]]:
    """The fields that every kind of network has."""
    columns = tuple(map(_column, root["inputs"].items()))
    encoding = Encoding(columns, root["named_inputs"].of_type(bool))
    return encoding, _target(root["output"]), root.since(2, "reading", {}).of_type(dict)


def read_model(root: Node) -> Model:
    encoding, target, reading = read_ends(root)
    layers = tuple(map(_layer, root["layers"].items()))
    is_rbf, posterior = root["kind"].value == "rbf", None
    if is_rbf and (node := root["posterior"]):
        posterior = _posterior(node)
    model = Model(encoding, layers, target, posterior, reading)
    if is_rbf and not model.is_rbf:
        raise ValueError("an RBF network has one radial layer and one linear layer")
    return model


def _column(node: Node) -> Column:
    name, kind = node["name"].of_type(str), node["kind"].choice("numeric", "categorical", "ignored")
    if kind == "numeric":
        scale = node["scale"].number() or node["scale"].refuse("other than zero")
        fill = node["fill"].number() if node["fill"] else None
        flags_gaps = node["flags_gaps"].of_type(bool)
        bounds = _bounds(node.since(2, "bounds"))
        codes = tuple(node.since(3, "gap_codes", []).vector().tolist())
        if codes and (fill is None or not flags_gaps):
            node["gap_codes"].refuse("empty in a column that does not fill and flag its gaps")
        offset, is_duration = (
            node["offset"].number(),
            node.since(3, "is_duration", False).of_type(bool),
        )
        curve = tuple((x, y) for x, y in node.since(3, "curve", []).matrix(2).tolist())
        return NumericColumn(
            name, offset, scale, fill, flags_gaps, bounds, codes, is_duration, curve
        )
    if kind == "ignored":
        return IgnoredColumn(name)
    categories = tuple(node["categories"].distinct_scalars())
    unseen = tuple(shares.vector(len(categories)).tolist()) if (shares := node["unseen"]) else None
    aliases = tuple(_alias(item, len(categories)) for item in node.since(2, "aliases", []).items())
    exact = node.since(2, "exact", True).of_type(bool)
    return CategoricalColumn(name, categories, unseen, exact, aliases)


def _alias(node: Node, width: int) -> tuple[str, int]:
    pair = node.of_type(list)
    if list(map(type, pair)) != [str, int] or not 0 <= pair[1] < width:
        node.refuse("a text and the position of a category")
    return pair[0], pair[1]


def _bounds(node: Node) -> tuple[float, float] | None:
    if not node:
        return None
    low, high = node.vector(2).tolist()
    return (low, high) if low <= high else node.refuse("a lower and then an upper bound")


def _layer(node: Node) -> Layer:
    bias = node["bias"].vector()
    weights = node["weights"].matrix(len(bias))
    if node["kind"].choice("dense", "radial") == "dense":
        return Layer(weights, bias, node["activation"].of_type(str))
    return Layer(weights, bias, centers=node["centers"].matrix(len(bias)))


def _posterior(node: Node) -> Posterior:
    factor = node["factor"].matrix(len(node["factor"].items()))
    process = _process(found) if (found := node.since(2, "process")) else None
    return Posterior(factor, node["noise"].vector(), process)


def _process(node: Node) -> Process:
    weights, reach, variance = (node[key].vector() for key in ("weights", "reach", "variance"))
    noise, explored = node["noise"].number(), node["explored"].number()
    return Process(node["rows"].matrix(len(reach)), weights, reach, variance, noise, explored)


def _target(node: Node) -> Target:
    names = tuple(name.of_type(str) for name in node["names"].items()) if node["names"] else None
    target: Target
    if node["kind"].choice("values", "labels") == "values":
        offset = node["offset"].vector()
        transform = named.choice(*TRANSFORMS) if (named := node.since(2, "transform")) else None
        target = Values(offset, node["scale"].vector(len(offset)), names, transform)
        columns = len(offset)
    else:
        link = node["link"].choice("logistic", "softmax", *["multilabel"] * (node.version >= 3))
        classes = _classes(node["classes"], node["dtype"].choice(*_LABEL_TYPES))
        if len(classes) < 2 or (link == "logistic" and len(classes) > 2):
            node["classes"].refuse("two labels, or more for softmax")
        given = node.since(3, "threshold")
        target = Labels(classes, link, names, given.number() if given else 0.5)
        columns = len(classes) if link == "multilabel" else 1
    if names is not None and len(names) != columns:
        node["names"].refuse(f"a list of {columns} names")
    return target


def _classes(node: Node, dtype: str) -> NDArray[Any]:
    labels = node.distinct_scalars()
    try:
        with np.errstate(over="ignore"):
            classes = np.array(labels, dtype)
        if classes.tolist() == labels:
            return classes
    except (TypeError, ValueError, OverflowError):
        pass
    node.refuse(f"labels of type {dtype}")
