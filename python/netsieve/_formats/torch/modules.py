"""The modules that exported torch models need and torch lacks."""

from typing import Any

import numpy as np

from ..._base.checks import optional_module
from ..._base.pickling import flattened, public_in, restored
from ..._data.columns import IgnoredColumn
from ..._data.encoding import Encoding
from ..._data.table import Table
from ..feature_map import FeatureMap, code_of, has_text

torch = optional_module("torch", "to_torch")
Module: Any = torch.nn.Module


@public_in("netsieve.nn")
class Sine(Module):
    """sin h."""

    def forward(self, activity: Any) -> Any:
        return activity.sin()


@public_in("netsieve.nn")
class Encode(Module):
    """Turns a (rows, inputs) tensor into features. A gap is NaN, and text is its position in
    its column's categories. A row that the network would refuse comes out as NaN."""

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        self.encoding, self.n_inputs = encoding, len(encoding.columns)
        for name, array in FeatureMap.of(encoding)._asdict().items():
            self.register_buffer(name, torch.tensor(array))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"encoding": flattened(self.encoding)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"encoding": restored(state["encoding"])})

    def extra_repr(self) -> str:
        return f"in_features={self.n_inputs}, out_features={self.encoding.width}"

    def forward(self, rows: Any) -> Any:
        if rows.shape[-1] != self.n_inputs:
            raise ValueError("the tensor must have one column for each of the network's inputs")
        values = rows.index_select(-1, self.source)
        gaps = values.isnan()
        hits = ((values == self.key) | (gaps & self.marks_gap)).to(self.key.dtype)
        counts = hits.new_zeros(rows.shape).index_add(-1, self.source, hits)
        unknown = (counts.index_select(-1, self.source) == 0) & self.is_category
        numbers = (self.fill.where(gaps, values) - self.offset) / self.scale
        return numbers.where(self.is_number, self.unseen.where(unknown, hits))

    def tensor(self, X: Any) -> Any:
        """The tensor that stands for a table, which is matched as ``Network.predict`` does."""
        table = Table.of(X)
        rows = np.zeros((table.n_rows, self.n_inputs))
        located = zip(self.encoding.columns, self.encoding.locate(table), strict=True)
        for index, (column, position) in enumerate(located):
            if position is None or isinstance(column, IgnoredColumn):
                continue
            values = table.values(position)
            column.encode(values, np.empty((len(values), column.width)))  # for its errors
            rows[:, index] = code_of(column, values) if has_text(column) else values
        return torch.tensor(rows).to(self.key)


PLAIN_ACTIVATIONS = {
    "tanh": torch.nn.Tanh,
    "relu": torch.nn.ReLU,
    "logistic": torch.nn.Sigmoid,
    "silu": torch.nn.SiLU,
    "sine": Sine,
}
