"""The part of an exported graph that turns its inputs into what the first layer takes."""

from dataclasses import dataclass, field

import numpy as np

from ..._base.types import Floats, Indices, Layer
from ..._data.columns import CategoricalColumn, NumericColumn
from ..._data.encoding import Encoding
from ..feature_map import FeatureMap, Ramps, gap_codes_of, has_text, spellings_of, texts_of
from ..patterns import patterns_of
from ..precision import needs_double
from .files import CURVES, GAP_CODES, SPELLINGS_OF
from .graph import DOUBLE, FLOAT, STRING, Graph

# onnxruntime starts a broadcast operator anew for each row. Up to this many columns, a product
# with a diagonal matrix and one Clip are quicker than Max and Min.
_WIDEST_DIAGONAL = 48
# An offset of this many scales costs 8 of float32's 24 bits if it is folded into the weights.
_FARTHEST_FOLDED = 256


@dataclass
class Features:
    """Blocks of values in the graph. Each is given with the rows of the first layer's weights
    that it takes, and what it adds to the bias."""

    graph: Graph
    first: Layer
    blocks: list[str] = field(default_factory=list)
    weights: list[Floats] = field(default_factory=list)
    shift: Floats | float = 0.0
    # Values that are not finite in a row that the network refuses.
    checked: list[str] = field(default_factory=list)

    def add(self, block: str, weights: Floats, shift: Floats | float = 0.0) -> None:
        self.blocks.append(block)
        self.weights.append(weights)
        self.shift = self.shift + shift

    def finished(self) -> tuple[str, Layer]:
        """The values, or any input if there are none, and the layer that takes them."""
        if not self.blocks:
            return self.graph.inputs[0].name, self.first
        weights, bias = np.vstack(self.weights), self.first.bias + self.shift
        return self.graph.joined(self.blocks), self.first._replace(weights=weights, bias=bias)


def features_of(graph: Graph, encoding: Encoding, first: Layer) -> Features:
    """Add the graph's inputs: one for each used column if any holds text, or else the matrix X."""
    columns, features = encoding.columns, Features(graph, first)
    rule = FeatureMap.of(encoding)
    rule.check_keys(encoding, np.float32)
    fine = {j for j, c in enumerate(columns) if isinstance(c, NumericColumn) and needs_double(c)}
    names = {}
    if any(map(has_text, columns)):
        for j, column in enumerate(columns):
            if column.width:
                name = column.name or graph.new_name("")
                kind = STRING if has_text(column) else DOUBLE if j in fine else FLOAT
                names[j] = graph.add_input(name, kind, 1)
    else:
        graph.add_input("X", DOUBLE if fine else FLOAT, len(columns))

    def taken(chosen: list[int], is_fine: bool = False) -> str:
        if names:
            return graph.joined([names[j] for j in chosen])
        values = _take(graph, "X", chosen, len(columns))
        return graph("Cast", values, to=FLOAT) if fine and not is_fine else values

    numeric = {j: c for j, c in enumerate(columns) if isinstance(c, NumericColumn)}
    for is_fine in (False, True):
        if own := {j: c for j, c in numeric.items() if (j in fine) == is_fine}:
            starts = encoding.starts[[*own]]
            rules = FeatureMap._make(part[starts] for part in rule)
            _add_columns(features, taken([*own], is_fine), [*own.values()], rules, starts, is_fine)
    for j, column in enumerate(columns):
        if isinstance(column, CategoricalColumn):
            weights = first.weights[encoding.starts[j] : encoding.starts[j + 1]]
            _add_categories(features, taken([j]), column, weights)
    return features


def _add_columns(
    features: Features,
    rows: str,
    columns: list[NumericColumn],
    rule: FeatureMap,
    starts: Indices,
    is_double: bool,
) -> None:
    """Numeric columns of one type, with their gaps."""
    graph, dtype = features.graph, np.float64 if is_double else np.float32
    if fills := not np.isnan(rule.fill).all():
        gaps = graph("IsNaN", rows)
        for codes in gap_codes_of(columns):
            is_code = graph("Equal", rows, graph.constant(codes.astype(dtype)))
            gaps = graph.described(graph("Or", gaps, is_code), GAP_CODES)
    if is_double:  # what is left without the offsets, float32 resolves
        numbers = graph("Cast", graph("Sub", rows, graph.constant(rule.offset)), to=graph.real)
        shifted = {name: getattr(rule, name) - rule.offset for name in ("fill", "low", "high")}
        rule = rule._replace(offset=0 * rule.offset, **shifted)
    else:
        numbers = graph.widened(rows)
    numbers = graph("Where", gaps, rule.fill, numbers) if fills else numbers
    features.checked.append(numbers)
    if any(column.curve for column in columns):
        origins = np.array([column.offset * is_double for column in columns])
        bent = _bent(graph, numbers, rule, Ramps.of(dict(enumerate(columns))), origins)
        scaled = graph("Div", graph("Sub", bent, rule.offset), rule.scale)
        features.add(scaled, features.first.weights[starts])
    else:
        _add_numbers(features, numbers, rule, starts)
    if flagged := [i for i, column in enumerate(columns) if column.flags_gaps]:
        flags = graph("Cast", _take(graph, gaps, flagged, len(columns)), to=graph.real)
        features.add(flags, features.first.weights[starts[flagged] + 1])


def _take(graph: Graph, values: str, chosen: list[int], width: int) -> str:
    if len(chosen) == width:
        return values
    return graph("Gather", values, np.array(chosen, np.int64), axis=1)


def _bent(graph: Graph, x: str, rule: FeatureMap, ramps: Ramps, origins: Floats) -> str:
    """Clipped, and through the curves. ``origins`` have been taken off x already."""
    x = graph("Min", graph("Max", x, rule.low), rule.high)
    past = graph(
        "Sub", graph("Gather", x, ramps.owners, axis=1), ramps.starts - origins[ramps.owners]
    )
    shares = graph("Min", graph("Max", graph("Div", past, ramps.runs), 0.0), 1.0)
    gains = np.eye(len(origins))[ramps.owners] * ramps.gains[:, None]
    return graph.described(graph("Add", x, graph("MatMul", shares, gains)), CURVES)


def _add_numbers(features: Features, x: str, rule: FeatureMap, starts: Indices) -> None:
    """float64 spells the rule out. float32 takes the fewest and quickest operators."""
    graph, weights = features.graph, features.first.weights[starts]
    offset, scale, low, high = rule.offset, rule.scale, rule.low, rule.high
    clips = np.isfinite(low).any()
    if graph.is_double:
        x = graph("Min", graph("Max", x, low), high) if clips else x
        features.add(graph("Div", graph("Sub", x, offset), scale), weights)
        return
    if np.abs(offset / scale).max() > _FARTHEST_FOLDED:
        origin = offset.astype(np.float32)
        x, offset, low, high = graph("Sub", x, origin), offset - origin, low - origin, high - origin
    weights = weights / scale[:, None]
    if np.isfinite(low).all() and len(low) <= _WIDEST_DIAGONAL:
        middles, halves = (high + low) / 2, (high - low) / 2
        gains = np.divide(1, halves, out=np.zeros_like(halves), where=halves > 0)
        x = graph("Clip", graph("Gemm", x, np.diag(gains), -middles * gains), -1.0, 1.0)
        features.add(x, weights * halves[:, None], (middles - offset) @ weights)
    else:
        x = graph("Min", graph("Max", x, low), high) if clips else x
        features.add(x, weights, -offset @ weights)


def _add_categories(features: Features, x: str, column: CategoricalColumn, weights: Floats) -> None:
    """One value for each spelling. An unseen one gives zeros, so the weights start from its own."""
    graph, codes = features.graph, spellings_of(column)
    if has_text(column):
        if "" in codes and codes.get(None, codes[""]) != codes[""]:
            raise ValueError(
                f"cannot export column {column.name!r} to ONNX, where empty text stands for a gap: "
                "it has both; replace one of them and refit"
            )
        if column.exact:
            codes = {text or "": code for text, code in codes.items()}
            hits = graph("Equal", x, np.array([*codes], object))
        else:
            patterns = patterns_of(column)
            if None in codes:
                patterns[codes[None]] = f"{patterns.get(codes[None], '')}|"
            codes = {code: code for code in patterns}
            texts = [SPELLINGS_OF + (text or "") for text in texts_of(column)]
            hits = graph.joined(
                [
                    graph.described(graph("RegexFullMatch", x, pattern=p), texts[code])
                    for code, p in patterns.items()
                ]
            )
    else:
        keys = np.array([*codes], float)
        hits = graph("Equal", x, keys.astype(np.float32))
        if None in codes:
            hits = graph("Or", hits, graph("And", graph("IsNaN", x), np.isnan(keys)))
    hits, weights_by_code = graph("Cast", hits, to=graph.real), weights[[*codes.values()]]
    if column.unseen is not None:
        unseen = np.array(column.unseen) @ weights
        features.add(hits, weights_by_code - unseen, unseen)
        return
    # 0 / 0 is NaN for an unknown value.
    hits = graph("Div", hits, graph("ReduceSum", hits, np.array([1], np.int64)))
    features.checked.append(hits)
    features.add(hits, weights_by_code)
