"""A network as C, in any of its types, and what that costs."""

from typing import Any, NamedTuple

import numpy as np

from .._data.targets import Labels
from .._formats.c.footprint import Footprint
from .._formats.c.write import header_path
from .._formats.precision import float32_error, predictions
from .._model.fixed.model import WEIGHT_LIMITS
from .._model.model import model_of
from .._model.readings import readings_of
from .._network import Network, QuantizedNetwork


class Exported(NamedTuple):
    """``network`` predicts what the code does: for float32, up to that type's rounding."""

    network: Network | QuantizedNetwork
    footprint: Footprint
    source: str
    files: list[str]


def export_c(
    network: Network | QuantizedNetwork,
    X: Any,
    out: str | None,
    dtype: str,
    name: str = "netsieve",
    *,
    processor: str = "cortex-m0",
    header: bool = False,
    self_test: bool = False,
) -> Exported:
    """Write ``out``, unless it is None. Integers take their scales from the rows X."""
    if isinstance(network, Network) and dtype in WEIGHT_LIMITS:
        network = network.quantize(X, dtype)
    if isinstance(network, QuantizedNetwork):
        source = network.to_c(out, name=name, header=header, self_test=self_test)
        footprint = network.footprint()
    else:
        source = network.to_c(out, name=name, dtype=dtype, header=header, self_test=self_test)
        footprint = network.footprint(dtype, processor=processor)
    files = [] if out is None else [out, *([str(header_path(out))] if header else [])]
    return Exported(network, footprint, source, files)


def size_report(footprint: Footprint, dtype: str, processor: str) -> str:
    return (
        f"{dtype} on a {processor.title()}: at most {footprint.flash_bytes:,} bytes of flash, of "
        f"which {footprint.constant_bytes:,} are constants; at most {footprint.stack_bytes:,} "
        f"bytes of stack; {footprint.multiplications:,} multiplications for a row"
    )


def error_report(
    original: Network, exported: Network | QuantizedNetwork, X: Any, dtype: str
) -> list[str]:
    """How far the export is from the original: on the rows X, or else over the inputs' ranges."""
    model = model_of(original)
    if dtype == "float64":
        return [] if X is None else ["error: none beyond float64's rounding"]
    if X is None:
        what = "a probability" if original.classes is not None else "the outputs' spread"
        return [f"error over the inputs' ranges: at most {float32_error(model):.2g} of {what}"]
    readings = readings_of(model.encoding, X)
    exact = predictions(model, readings, np.float64)
    if isinstance(exported, Network):
        rounded = predictions(model, readings, np.float32)
    else:
        method = exported.predict if exported.classes is None else exported.predict_proba
        rounded = method(X).reshape(exact.shape)
    errors, rows = np.abs(rounded - exact), f"{len(exact):,} rows"
    if isinstance(model.target, Labels):
        changed = (model.target.chosen(rounded) != model.target.chosen(exact)).sum()
        return [
            f"error in a probability on {rows}: {np.sqrt((errors**2).mean()):.2g} RMS, "
            f"{errors.max():.2g} at worst; the class differs in {changed:,}"
        ]
    names = original.output_names or [f"y{j}" for j in range(exact.shape[1])]
    return [
        f"error in {name} on {rows}: {np.sqrt((error**2).mean()):.2g} RMS, {error.max():.2g} at "
        f"worst; the predictions' standard deviation is {values.std():.3g}"
        for name, error, values in zip(names, errors.T, exact.T, strict=True)
    ]
