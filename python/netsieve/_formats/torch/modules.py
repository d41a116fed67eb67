"""The modules that exported torch models need and torch lacks."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.checks import optional_module
from ..._base.pickling import flattened, public_in, restored
from ..._data.columns import CategoricalColumn, Column, IgnoredColumn, NumericColumn, as_numbers
from ..._data.encoding import Encoding
from ..._data.table import Table
from ..feature_map import (
    FeatureMap,
    Ramps,
    clips,
    code_of,
    gap_codes_of,
    has_text,
    refuse_merged_keys,
)

torch = optional_module("torch", "to_torch")
Module: Any = torch.nn.Module


@public_in("netsieve.nn")
class Sine(Module):
    """sin h."""

    def forward(self, activity: Any) -> Any:
        return activity.sin()


@public_in("netsieve.nn")
class Exp(Module):
    """exp h, which undoes a target's log; or with ``minus_one``, exp h − 1, which undoes log1p."""

    def __init__(self, minus_one: bool = False) -> None:
        super().__init__()
        self.minus_one = minus_one

    def extra_repr(self) -> str:
        return f"minus_one={self.minus_one}"

    def forward(self, activity: Any) -> Any:
        return activity.expm1() if self.minus_one else activity.exp()


@public_in("netsieve.nn")
class Encode(Module):
    """Turns a (rows, inputs) tensor into features. A gap is NaN, and text is its position in
    its column's categories. A row that the network would refuse comes out as NaN."""

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        self.encoding, self.n_inputs = encoding, len(encoding.columns)
        for name, array in FeatureMap.of(encoding)._asdict().items():
            # Without bounds, the state dict has the keys that it has in every release.
            unused = name in ("low", "high") and not clips(encoding)
            self.register_buffer(name, None if unused else torch.tensor(array))
        codes = gap_codes_of(encoding.columns)
        self.register_buffer("gap_codes", torch.tensor(codes) if len(codes) else None)
        curved = {int(encoding.starts[j]): column for j, column in encoding.curved.items()}
        for at, name in enumerate(Ramps._fields):
            self.register_buffer(name, torch.tensor(Ramps.of(curved)[at]) if curved else None)
        self._note_coarse_types()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"encoding": flattened(self.encoding)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"encoding": restored(state["encoding"])})
        for name in ("low", "high", "gap_codes", *Ramps._fields):  # which earlier releases lacked
            if not hasattr(self, name):
                self.register_buffer(name, None)
        self._note_coarse_types()

    def _note_coarse_types(self) -> None:
        """Keep, for each type in which two categories of a column are one number, its refusal."""
        keys, self._refusals = torch.tensor(FeatureMap.of(self.encoding).key), {}
        for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16):
            try:
                refuse_merged_keys(self.encoding, keys.to(dtype).double().numpy(), str(dtype))
            except ValueError as error:
                self._refusals[dtype] = str(error)

    def _check_type(self, dtype: Any) -> None:
        if dtype in self._refusals:
            raise ValueError(self._refusals[dtype])

    def _apply(self, convert: Any, *args: Any, **kwargs: Any) -> Any:
        """``float()``, ``to()`` and their like are refused before they change anything."""
        self._check_type(convert(self.key.new_zeros(0)).dtype)
        return super()._apply(convert, *args, **kwargs)

    def extra_repr(self) -> str:
        return f"in_features={self.n_inputs}, out_features={self.encoding.width}"

    def forward(self, rows: Any) -> Any:
        if rows.shape[-1] != self.n_inputs:
            raise ValueError("the tensor must have one column for each of the network's inputs")
        if not torch.jit.is_scripting():
            self._check_type(rows.dtype)
        values = rows.index_select(-1, self.source)
        gaps = values.isnan()
        if self.gap_codes is not None:
            codes = self.gap_codes.to(rows.dtype) if rows.is_floating_point() else self.gap_codes
            gaps = gaps | (rows.unsqueeze(-2) == codes).any(-2).index_select(-1, self.source)
        keys = self.key.to(values.dtype) if values.is_floating_point() else self.key
        hits = ((values == keys) | (gaps & self.marks_gap)).to(self.key.dtype)
        counts = hits.new_zeros(rows.shape).index_add(-1, self.source, hits)
        unknown = (counts.index_select(-1, self.source) == 0) & self.is_category
        numbers = self.fill.where(gaps, values)
        if self.low is not None:
            # The product keeps an infinite value from passing for the bound.
            numbers = numbers.maximum(self.low).minimum(self.high) + 0 * numbers
        if self.owners is not None:
            shares = ((numbers.index_select(-1, self.owners) - self.starts) / self.runs).clamp(0, 1)
            numbers = numbers.index_add(-1, self.owners, shares * self.gains)
        numbers = (numbers - self.offset) / self.scale
        return numbers.where(self.is_number, self.unseen.where(unknown, hits))

    def tensor(self, X: Any) -> Any:
        """The tensor that stands for a table, which is matched as ``Network.predict`` does."""
        table, encoding = Table.of(X), encoding_of(self)
        rows = np.zeros((table.n_rows, self.n_inputs))
        located = zip(encoding.columns, encoding.locate(table), strict=True)
        for index, (column, position) in enumerate(located):
            if position is None or isinstance(column, IgnoredColumn):
                continue
            values = table.values(position, durations=getattr(column, "is_duration", False))
            column.encode(values, np.empty((len(values), column.width)))  # for its errors
            if isinstance(column, NumericColumn):
                rows[:, index] = column.numbers(values)
            else:
                is_text = has_text(column)
                rows[:, index] = code_of(column, values) if is_text else as_numbers("", values)
        return torch.tensor(rows).to(self.key)


def encoding_of(module: Encode) -> Encoding:
    """What the module computes now: ``load_state_dict`` may have replaced its numbers."""
    encoding = module.encoding
    made = FeatureMap.of(encoding)._asdict()
    held = {name: buffer.cpu() for name, buffer in module.named_buffers()}
    rule = FeatureMap(**made | {n: held[n].double().numpy() for n in made.keys() & held.keys()})
    # A buffer that was only rounded still stands for the exact key.
    rounded = torch.tensor(made["key"]).to(held["key"]).double().numpy()

    def current(column: Column, at: int) -> Column:
        if isinstance(column, NumericColumn):
            parts = rule.offset, rule.scale, rule.fill, rule.low, rule.high
            offset, scale, fill, low, high = (float(part[at]) for part in parts)
            gap, bounds = None if np.isnan(fill) else fill, None if np.isinf(low) else (low, high)
            curve = column.curve
            if curve:
                x, gains = (
                    held[n].double()[held["owners"] == at].numpy() for n in ("starts", "gains")
                )
                curve = tuple(
                    zip(x[1:].tolist(), (x[1:] + gains.cumsum()[:-1]).tolist(), strict=True)
                )
            return replace(column, offset=offset, scale=scale, fill=gap, bounds=bounds, curve=curve)
        if not isinstance(column, CategoricalColumn):
            return column
        own = slice(at, at + column.width)
        if not has_text(column) and not np.array_equal(rule.key[own], rounded[own], True):
            keys = tuple(None if np.isnan(key) else key for key in rule.key[own].tolist())
            column = CategoricalColumn(column.name, keys)
        unseen = rule.unseen[own]
        return replace(column, unseen=None if np.isnan(unseen).any() else tuple(unseen.tolist()))

    return replace(encoding, columns=tuple(map(current, encoding.columns, encoding.starts)))


PLAIN_ACTIVATIONS = {
    "tanh": torch.nn.Tanh,
    "relu": torch.nn.ReLU,
    "logistic": torch.nn.Sigmoid,
    "silu": torch.nn.SiLU,
    "sine": Sine,
}
