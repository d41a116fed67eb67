"""Any torch or ONNX model as a function of a table, whether or not it is a dense chain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats
from .._data.table import Table
from .tables import columns_of, numbers_for_model

# The rows from which logits are told from probabilities.
_TRIAL_ROWS = 1024


@dataclass(frozen=True)
class TableFunction:
    """Gives (rows, outputs), or with a ``link`` the probabilities of (rows, classes). ``classes``
    holds the labels if the model states them."""

    outputs: Callable[[Any], Floats]
    classes: NDArray[Any] | None = None
    link: str | None = None  # what the outputs are: "logits" or "probabilities"

    def __call__(self, X: Any) -> Floats:
        values = self.outputs(X)
        if not np.isfinite(values).all():
            count = int((~np.isfinite(values)).any(axis=1).sum())
            raise ValueError(
                f"the model gives NaN or an infinite value for {count} of {len(values)} rows; if "
                "they have gaps, fill them as for its training"
            )
        if self.link == "logits":
            logits = values if values.shape[1] > 1 else np.c_[0 * values, values]
            values = np.exp(logits - logits.max(axis=1, keepdims=True))
        elif self.link == "probabilities" and values.shape[1] == 1:
            values = np.c_[1 - values, values]
        return values / values.sum(axis=1, keepdims=True) if self.link else values

    def classifying(self, table: Table) -> "TableFunction":
        """Outputs between 0 and 1 are probabilities, if several of them also sum to 1."""
        values = self(table.take(np.arange(0, table.n_rows, -(-table.n_rows // _TRIAL_ROWS))))
        sums_to_one = values.shape[1] == 1 or np.allclose(values.sum(axis=1), 1, atol=0.02)
        within = values.min() >= -1e-6 and values.max() <= 1 + 1e-6
        return replace(self, link="probabilities" if within and sums_to_one else "logits")


def torch_function(module: Any, table: Table) -> TableFunction:
    from .torch.calling import call_of

    call = call_of(module, table.n_columns)
    return TableFunction(partial(_torch_outputs, call, table.labels, table.names is not None))


def _torch_outputs(call: Any, names: tuple[str, ...], named: bool, X: Any) -> Floats:
    if call.encoder is not None:
        rows = call.encoder.tensor(X).double().cpu().numpy()
    elif call.width != len(names):
        raise ValueError(f"the model takes {call.width} columns, but X has {len(names)}")
    else:
        columns = columns_of(X, names, named, range(len(names)))
        rows = np.column_stack(list(map(numbers_for_model, names, columns, call.whole)))
    outputs: Floats = call(rows)
    return outputs


def onnx_function(source: Any, table: Table) -> TableFunction:
    from .onnx.calling import OnnxFunction

    call = OnnxFunction(source, table.n_columns)
    if not call.named:
        if len(call.names) != table.n_columns:
            raise ValueError(
                f"the model takes {len(call.names)} columns, but X has {table.n_columns}"
            )
        call.names, call.named = table.labels, table.names is not None
    return TableFunction(partial(_onnx_outputs, call), call.classes)


def _onnx_outputs(call: Any, X: Any) -> Floats:
    used = {position for entry in call.inputs for position in entry.positions}
    outputs: Floats = call(columns_of(X, call.names, call.named, used))
    return outputs
