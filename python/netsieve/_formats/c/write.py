"""A network as C99 source: one file, or a header beside its source."""

import os
import re
from pathlib import Path

from ..._base.checks import check_choice, check_flag
from ..._base.files import write_atomically
from ..._data.targets import Labels
from ..._model.fixed.model import WEIGHT_LIMITS, FixedModel
from ..._model.model import Model
from ..precision import check_float32
from . import fixed, floating, wrapper
from .footprint import REALS, Footprint, fixed_footprint, footprint
from .self_test import define_fixed, define_floating
from .source import Source

_Path = str | os.PathLike[str] | None


def to_c(model: Model, path: _Path, name: str, dtype: str, header: bool, self_test: bool) -> str:
    if isinstance(dtype, str) and dtype in WEIGHT_LIMITS:
        raise ValueError(f"{dtype} needs typical rows: call quantize(X, {dtype!r}).to_c()")
    c = Source(name, REALS[check_choice("dtype", dtype, REALS)])
    c.about.append(
        f"A neural network in {c.real}, exported by netsieve. C99 or C++. Link it with -lm."
    )
    floating.define(c, model)
    _state_costs(c, footprint(model, dtype), f"{name}_predict")
    if dtype == "float32":
        what = "a probability" if isinstance(model.target, Labels) else "the outputs' spread"
        c.about.append(
            f"Over the inputs' ranges, its worst error against float64 was "
            f"{check_float32(model):.1e} (of {what})."
        )
    if check_flag("self_test", self_test):
        define_floating(c, model)
    return written(c, path, header)


def fixed_to_c(model: FixedModel, path: _Path, name: str, header: bool, self_test: bool) -> str:
    c = Source(name, "float")
    c.about.append(
        f"A neural network with {model.dtype} weights, exported by netsieve. C99 or C++. "
        f"{name}_predict_fixed only adds, multiplies, shifts and compares integers, and no input "
        "can make it overflow. Compile with -ffunction-sections -fdata-sections and link with "
        "--gc-sections, so that only what you call takes room."
    )
    fixed.define(c, model)
    wrapper.define(c, model)
    _state_costs(c, fixed_footprint(model), f"{name}_predict_fixed")
    if check_flag("self_test", self_test):
        define_fixed(c, model)
    return written(c, path, header)


def header_path(path: _Path) -> Path:
    """The header that goes beside this source file."""
    if path is None or Path(path).suffix.lower() == ".h":
        raise ValueError("a separate header needs the path of a source file, such as model.c")
    header = Path(path).with_suffix(".h")
    # An #include has no escapes, and ?? may start a trigraph.
    if re.search(r"""["'\\?]""", header.name) or not header.name.isprintable():
        raise ValueError(f"C cannot include a file called {header.name!r}; choose a plainer name")
    if header.is_file() and b"_NETSIEVE_H\n" not in header.read_bytes().replace(b"\r", b""):
        raise ValueError(
            f"{str(header)!r} is a header that netsieve did not write; move it, or choose another "
            "name for the source file"
        )
    return header


def _state_costs(c: Source, costs: Footprint, function: str) -> None:
    c.about.append(
        f"It allocates nothing and keeps no state. {function} reads {costs.constant_bytes} "
        f"bytes of constants, and its layers take {costs.multiplications} multiplications."
    )
    c.macro(
        "STACK_BYTES", costs.stack_bytes, f"at most, for {function} on a Cortex-M, if optimised"
    )


def written(c: Source, path: _Path, header: bool) -> str:
    if check_flag("header", header):
        beside = header_path(path)
        source = c.source(beside.name)
        write_atomically(beside, c.header().encode())
    else:
        source = c.single_file()
    if path is not None:
        write_atomically(path, source.encode())
    return source
