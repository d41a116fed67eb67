"""Networks from torch modules that are dense chains, read as in evaluation mode."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..._data.columns import IgnoredColumn, NumericColumn
from ..._data.encoding import Encoding
from ..._data.table import default_names
from ..._model.model import Model
from ..chain.finish import model_from, refusal
from ..chain.tensors import Traced
from ..chain.values import NoChain
from ..checking import Cells, check_import
from ..feature_map import code_of, has_text
from ..signals import Source
from .calling import TRIAL_ROWS, TorchFunction, as_array, call_of, evaluating, real_type
from .modules import Encode, encoding_of
from .tracing import RangeChecks, Tracer


def from_torch(module: Any, n_columns: int | None = None, example: Any = None) -> Model:
    name, call = type(module).__name__, call_of(module, n_columns, example)
    sources, encoder = list(map(Source, default_names(call.width), call.whole)), call.encoder
    try:
        if encoder is None:
            model, is_logarithmic = model_from(_trace(call, sources), sources, named=False)
        else:
            features = list(map(Source, default_names(encoder.encoding.width)))
            model, is_logarithmic = model_from(_trace(call, features, encoder), features, False)
            model = _behind(encoding_of(encoder), model)
        if len(model.encoding.columns) != call.width:
            raise NoChain("it changes its inputs before Encode")
    except NoChain as error:
        raise refusal(name, error) from None

    def original(cells: Cells) -> Any:
        pairs = zip(model.encoding.columns, cells, strict=True)
        coded = [
            code_of(column, values) if has_text(column) else values for column, values in pairs
        ]
        outputs = call(np.array(coded, np.float64).T)
        return np.exp(outputs) if is_logarithmic else outputs

    check_import(model, name, original, sources, torch.finfo(real_type(module)).eps)
    return model


def _trace(call: TorchFunction, sources: list[Source], encoder: Encode | None = None) -> Any:
    """The output in terms of the arguments' columns, or of what our own encoder gives."""
    tracer, remaining = Tracer(), iter(sources)

    def start(tensor: Any) -> None:
        own = [source for _, source in zip(range(tensor[0].numel()), remaining, strict=False)]
        tracer.note(tensor, Traced.of(own, tuple(tensor.shape)))

    with evaluating(call.module):
        tensors = call.tensors(np.zeros((TRIAL_ROWS, call.width)))
        hook = encoder and encoder.register_forward_hook(lambda *a: start(a[2]), prepend=True)
        for tensor in tensors:
            if tensor is not None and encoder is None:
                start(tensor)
        try:
            with tracer, RangeChecks(tracer):
                output = call.output(tensors)
        finally:
            if hook:
                hook.remove()
    meaning = tracer.meaning(output)
    for failure in (meaning, tracer.escape):
        if isinstance(failure, NoChain):
            raise failure
    if output.shape[:1] != (TRIAL_ROWS,):
        raise NoChain("its output has no axis for the rows, as after Flatten(0) on several outputs")
    return meaning or as_array(output)[0]


def _behind(encoding: Encoding, model: Model) -> Model:
    """The model on raw columns, if its own columns are the features of this encoding."""
    first = model.layers[0]
    weights, bias = np.zeros((encoding.width, len(first.bias))), first.bias.copy()
    for j, (column, at) in enumerate(
        zip(model.encoding.columns, model.encoding.starts, strict=False)
    ):
        if isinstance(column, IgnoredColumn):
            continue
        if not isinstance(column, NumericColumn) or column.bounds or column.fill is not None:
            raise NoChain("it clips or encodes the features that Encode gives")
        weights[j] = first.weights[at] / column.scale
        bias -= column.offset * weights[j]
    layers = (first._replace(weights=weights, bias=bias), *model.layers[1:])
    return replace(model, encoding=encoding, layers=layers)
