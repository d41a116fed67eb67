"""A torch module as ONNX, and an ONNX model in int8."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..._blocks.comparing import agree
from ..._formats.onnx.files import load_onnx, session_of

_TOLERANCE = 1e-2


@contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def exported(model: Any, forward: Callable[[Any, Any], Any], batches: list[Any]) -> Any:
    """For any number of examples and of tokens. It is checked on a batch of another size."""
    import torch

    names = list(batches[0])
    # torch would take a size of 1 for a fixed one.
    example = {name: np.concatenate([own, own])[:2] for name, own in batches[0].items()}
    other = {name: own[:3] for name, own in batches[-1].items()}

    class Positional(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> Any:
            return tuple(forward(self.model, dict(zip(names, inputs, strict=True))).values())

    with torch.no_grad():
        expected = forward(model, other)
    free = torch.export.Dim.DYNAMIC
    axes = tuple({0: free, 1: free} if own.ndim == 2 else {0: free} for own in example.values())
    inputs = tuple(map(torch.as_tensor, example.values()))
    with _quiet(), TemporaryDirectory(prefix="netsieve-") as folder:
        try:
            torch.onnx.export(
                Positional().eval(),
                inputs,
                file := Path(folder) / "model.onnx",
                input_names=names,
                output_names=list(expected),
                dynamic_shapes=(axes,),
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise ValueError(
                f"torch cannot export the model ({cause}); give --out a folder"
            ) from None
        proto = load_onnx(file)
        [found, *_] = session_of(proto).run(None, other)
    if not agree(found, next(iter(expected.values())).float().numpy(), _TOLERANCE):
        raise ValueError("torch's export of the model gives other outputs; give --out a folder")
    return proto


def quantized(model: Any) -> Any:
    """The weights of products and tables in int8. A convolution would be slower so, and stays."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    with _quiet(), TemporaryDirectory(prefix="netsieve-") as folder:
        source, target = Path(folder) / "float.onnx", Path(folder) / "int8.onnx"
        own = onnx.ModelProto()
        own.CopyFrom(model)
        # The quantiser turns a Gemm's weights over, and then trips on their recorded shape.
        weights = {tensor.name for tensor in own.graph.initializer}
        for value in (value for value in own.graph.value_info if value.name in weights):
            value.type.tensor_type.ClearField("shape")
        onnx.save(own, source, save_as_external_data=True)
        quantize_dynamic(
            source,
            target,
            op_types_to_quantize=["MatMul", "Gather"],
            per_channel=True,
            reduce_range=True,  # without it, processors that lack VNNI overflow
            weight_type=QuantType.QInt8,
            use_external_data_format=True,
        )
        return load_onnx(target)
