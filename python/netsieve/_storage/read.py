"""A network from parsed JSON, of which nothing is taken on trust."""

import reprlib
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._columns import CategoricalColumn, Column, IgnoredColumn, NumericColumn
from .._encoding import Encoding
from .._network import Network
from .._rbf.network import Posterior, RBFNetwork
from .._targets import Labels, Target, Values
from .._types import Floats, Layer
from .write import is_scalar

_LABEL_TYPES = (
    *("str", "object", "bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
_TYPE_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


@dataclass(frozen=True)
class _Node:
    """A JSON value that knows its place in the file, for errors."""

    value: Any
    place: str = ""

    def refuse(self, wanted: str) -> NoReturn:
        raise ValueError(f"{self.place} must be {wanted}, but is {reprlib.repr(self.value)}")

    def of_type(self, kind: type) -> Any:
        return self.value if type(self.value) is kind else self.refuse(_TYPE_NAMES[kind])

    def __getitem__(self, key: str) -> "_Node":
        place = f"{self.place}.{key}".lstrip(".")
        if key not in self.of_type(dict):
            raise ValueError(f"{place} is missing")
        return _Node(self.value[key], place)

    def __bool__(self) -> bool:
        return self.value is not None

    def items(self) -> list["_Node"]:
        return [_Node(item, f"{self.place}[{i}]") for i, item in enumerate(self.of_type(list))]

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


def read_network(document: dict[str, Any]) -> Network:
    root = _Node(document)
    columns = tuple(map(_column, root["inputs"].items()))
    encoding = Encoding(columns, root["named_inputs"].of_type(bool))
    layers, target = list(map(_layer, root["layers"].items())), _target(root["output"])
    if root["kind"].choice("dense", "rbf") == "dense":
        return Network._assemble(encoding, layers, target)
    posterior = None
    if node := root["posterior"]:
        factor = node["factor"]
        posterior = Posterior(factor.matrix(len(factor.items())), node["noise"].vector())
    return RBFNetwork._assemble(encoding, layers, target, posterior)


def _column(node: _Node) -> Column:
    name, kind = node["name"].of_type(str), node["kind"].choice("numeric", "categorical", "ignored")
    if kind == "numeric":
        scale = node["scale"].number() or node["scale"].refuse("other than zero")
        fill = node["fill"].number() if node["fill"] else None
        flags_gaps = node["flags_gaps"].of_type(bool)
        return NumericColumn(name, node["offset"].number(), scale, fill, flags_gaps)
    if kind == "ignored":
        return IgnoredColumn(name)
    column = CategoricalColumn(name, tuple(node["categories"].distinct_scalars()))
    if unseen := node["unseen"]:
        return replace(column, unseen=tuple(unseen.vector(column.width).tolist()))
    return column


def _layer(node: _Node) -> Layer:
    bias = node["bias"].vector()
    weights = node["weights"].matrix(len(bias))
    if node["kind"].choice("dense", "radial") == "dense":
        return Layer(weights, bias, node["activation"].of_type(str))
    return Layer(weights, bias, centers=node["centers"].matrix(len(bias)))


def _target(node: _Node) -> Target:
    names = tuple(name.of_type(str) for name in node["names"].items()) if node["names"] else None
    target: Target
    if node["kind"].choice("values", "labels") == "values":
        offset = node["offset"].vector()
        target, columns = Values(offset, node["scale"].vector(len(offset)), names), len(offset)
    else:
        link = node["link"].choice("logistic", "softmax")
        classes = _classes(node["classes"], node["dtype"].choice(*_LABEL_TYPES))
        if len(classes) < 2 or (link == "logistic" and len(classes) > 2):
            node["classes"].refuse("two labels, or more for softmax")
        target, columns = Labels(classes, link, names), 1
    if names is not None and len(names) != columns:
        node["names"].refuse(f"a list of {columns} names")
    return target


def _classes(node: _Node, dtype: str) -> NDArray[Any]:
    labels = node.distinct_scalars()
    try:
        with np.errstate(over="ignore"):
            classes = np.array(labels, dtype)
        if classes.tolist() == labels:
            return classes
    except (TypeError, ValueError, OverflowError):
        pass
    node.refuse(f"labels of type {dtype}")
