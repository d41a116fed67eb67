"""Work on single columns before the first layer: gaps, categories, embeddings and clipping."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.types import Floats
from ..signals import Signal
from .values import Affine, Features, NoChain, Product

# Each category becomes a feature, and a network takes no more features than this.
MOST_CODES = 10_000

_SCALAR: dict[str, Callable[..., Any]] = {
    "isnan": lambda x: x != x,
    "equal": operator.eq,
    "not": operator.not_,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "where": lambda condition, a, b: a if condition else b,
    "mul": operator.mul,
    "div": lambda a, b: a / b if b else math.nan,
}


def signals_of(value: Any) -> list[Signal] | None:
    """The values as signals, if each depends on one column alone."""
    if not isinstance(value, Affine):
        return None
    base, gains, shifts = value.base, value.gain.tolist(), value.shift.tolist()
    if isinstance(base, Features):
        signals = [base.signals[pick] for pick in value.picks]
    elif isinstance(base, Product) and isinstance(base.source, Features) and base.source.width:
        signals = []
        for pick in value.picks:
            if (signal := _weighted_sum(base.source.signals, base.weights[:, pick])) is None:
                return None
            signals.append(signal)
    else:
        return None
    return list(map(Signal.mapped, signals, gains, shifts))


def as_value(signals: Sequence[Signal]) -> Affine:
    return Affine.of(Features(tuple(signals)))


def _weighted_sum(signals: Sequence[Signal], weights: Floats) -> Signal | None:
    used = np.flatnonzero(weights).tolist()
    if len({signals[j].source for j in used}) > 1:
        return None
    if len(used) < 2:
        j = used[0] if len(used) else 0
        return signals[j].mapped(float(weights[j]), 0.0)
    terms = [signals[j].mapped(float(weights[j]), 0.0) for j in used]
    return _combined(lambda *parts: sum(parts), terms)


def on_columns(name: str, operands: Sequence[Any]) -> Affine | None:
    """The named operation, if each result is again a signal."""
    if name not in _SCALAR:
        return None
    parts = [x.tolist() if isinstance(x, np.ndarray) else signals_of(x) for x in operands]
    if any(part is None for part in parts):
        return None
    signals = []
    for elements in zip(*parts, strict=True):
        if (signal := _on_column(name, elements)) is None:
            return None
        signals.append(signal)
    return as_value(signals)


def _on_column(name: str, elements: Sequence[Any]) -> Signal | None:
    source = next(x.source for x in elements if isinstance(x, Signal))
    # What is the same for every value belongs to no column.
    items = [x.level if _is_constant(x) else x for x in elements]
    if name == "where" and not isinstance(items[0], Signal):
        chosen = items[1] if items[0] else items[2]
        return chosen if isinstance(chosen, Signal) else Signal(source, level=float(chosen))
    if name == "equal":
        items = [x if isinstance(x, Signal) else key_of(x) for x in items]
    signals = [x for x in items if isinstance(x, Signal)]
    if not signals:
        return Signal(source, level=float(_SCALAR[name](*items)))
    if len({signal.source for signal in signals}) > 1:
        return None
    usual, keys = None, []
    if name == "where" and items[0].level is not None:
        chosen = items[1] if items[0].level else items[2]
        usual = chosen if isinstance(chosen, Signal) else Signal(signals[0].source, level=chosen)
    elif name in ("isnan", "equal") and len(signals) == 1 and signals[0].level is None:
        usual, keys = Signal(signals[0].source, level=0.0), [None]
        if name == "equal":
            if not signals[0].is_raw:
                return None
            keys += [x for x in items if not isinstance(x, Signal) and x == x]
    return _combined(_SCALAR[name], items, usual, keys)


def _is_constant(item: Any) -> bool:
    return isinstance(item, Signal) and item.level is not None and not item.special


def _combined(
    function: Callable[..., Any],
    items: Sequence[Any],
    usual: Signal | None = None,
    keys: Sequence[Any] = (),
) -> Signal | None:
    """The function of constants and of one column's signals. ``usual`` is the result at all
    values but ``keys`` and the signals' special ones; it is needed unless all have levels."""
    signals = [x for x in items if isinstance(x, Signal)]
    if usual is None:
        if any(signal.level is None for signal in signals):
            return None
        level = function(*(x.level if isinstance(x, Signal) else x for x in items))
        usual = Signal(signals[0].source, level=float(level))
    usual, special = replace(usual, special={}), {}
    for key in dict.fromkeys([*(x for signal in signals for x in signal.special), *keys]):
        value = function(*(_at(x, key) if isinstance(x, Signal) else x for x in items))
        otherwise = _at(usual, key)
        if value != otherwise and (value == value or otherwise == otherwise):
            special[key] = value
    return replace(usual, special=special)


def _at(signal: Signal, key: Any) -> Any:
    """As ``Signal.at``, but text may pass."""
    if key in signal.special:
        return signal.special[key]
    return key if isinstance(key, str) and signal.level is None else signal.usual(key)


def key_of(constant: Any) -> Any:
    """The category that a constant stands for: 3 for 3.0, and 0.1 for the float32 next to it."""
    if isinstance(constant, bytes):
        return constant.decode()
    if not isinstance(constant, float) or not abs(constant) < 1e38:
        return constant
    if constant.is_integer():
        return int(constant)
    return float(str(np.float32(constant))) if float(np.float32(constant)) == constant else constant


def looked_up(signal: Signal, keys: Sequence[Any], table: Floats, other: float) -> list[Signal]:
    """Row i of the table where the signal is ``keys[i]``, and elsewhere ``other``, which is NaN
    for a refusal."""
    rows = {key: row for row, key in enumerate(keys)}
    if signal.level is not None:
        found = {}
    elif signal.is_raw:
        found = dict(rows)
    else:
        raise NoChain("it looks up a value that is not a column's own code")
    found |= {x: rows.get(value, -1) for x, value in signal.special.items()}
    padded = np.vstack([table, np.full(table.shape[1], other)])
    levels = padded[rows.get(signal.level, -1)].tolist()
    results = []
    for values, level in zip(padded[[*found.values()]].T.tolist(), levels, strict=True):
        special = {x: value for x, value in zip(found, values, strict=True) if value != level}
        results.append(Signal(signal.source, special, level))
    return results


def embedded(signals: Sequence[Signal], table: Floats) -> list[Signal]:
    """The table's row at each signal. Columns that share a table through offsets each have the
    codes 0, 1, ... up to the next offset."""
    starts = [-s.offset if s.level is None and s.scale == 1 else 0.0 for s in signals]
    results = []
    for signal, start in zip(signals, starts, strict=True):
        first = max(round(start), 0)
        rows = table[first : round(min((s for s in starts if s > start), default=len(table)))]
        if len(rows) > MOST_CODES:
            raise NoChain(f"it embeds {len(rows):,} categories, and the limit is {MOST_CODES:,}")
        codes = range(first - round(start), first - round(start) + len(rows))
        results += looked_up(signal.scaled(round(start), 1.0), codes, rows, math.nan)
    return results


def with_refusals(signal: Signal) -> Signal:
    """A signal that is NaN at all but some values refuses the others."""
    special = {x: value for x, value in signal.special.items() if value == value}
    if signal.level is None or not math.isnan(signal.level):
        return replace(signal, special=special) if signal.special else signal
    return Signal(signal.source, special, 0.0, categories=tuple(special), strict=True)
