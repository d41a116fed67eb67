"""Compiling exported C for this computer, and calling it."""

import ctypes
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from netsieve._data.columns import CategoricalColumn, IgnoredColumn, NumericColumn
from netsieve._data.encoding import Encoding
from netsieve._data.targets import Values
from netsieve._formats.feature_map import has_text
from netsieve._model.activations import PLAIN
from netsieve._network.ends import ends_of
from sample_networks import (
    BINARY,
    EVERY,
    MULTICLASS,
    NUMBERS,
    ONE_VALUE,
    TABLE,
    TWO_VALUES,
    dense,
    radial,
    rows_for,
)

WARNINGS = [
    *("-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wconversion", "-Wdouble-promotion"),
    *("-Wcast-qual", "-Wundef", "-Werror"),
]


def clipped(encoding):
    """Every numeric input but the last gets bounds, one deviation each way."""
    numeric = [c for c in encoding.columns if isinstance(c, NumericColumn)][:-1]
    columns = (
        replace(c, bounds=(c.offset - c.scale, c.offset + c.scale)) if c in numeric else c
        for c in encoding.columns
    )
    return replace(encoding, columns=tuple(columns))


ACTIVATIONS = {
    name: dense(NUMBERS, TWO_VALUES, activation=name)
    for name in (*PLAIN, "leaky_relu(-0.2)", "leaky_relu(3.0)", "elu(0.7)")
}
CLIPPED = {
    "clipped table": dense(clipped(TABLE), BINARY),
    **{
        name: dense(clipped(NUMBERS), Values(np.ones(2), np.full(2, 0.3), None, name))
        for name in ("log", "log1p")
    },
}
NETWORKS = EVERY | ACTIVATIONS | CLIPPED
QUANTIZABLE = {k: v for k, v in NETWORKS.items() if not isinstance(v, ns.RBFNetwork)}


def quantized(network, dtype):
    return network.quantize(rows_for(network, 400), dtype)


def exported(network, dtype, **options):
    """The network whose predictions the code should give, and the code."""
    if dtype.startswith("int"):
        network = quantized(network, dtype)
        return network, network.to_c(**options)
    return network, network.to_c(dtype=dtype, **options)


def needs(*tools):
    missing = [tool for tool in tools if not shutil.which(tool)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}; see .ci/run")


def library_of(source, folder, *flags):
    folder.mkdir(exist_ok=True)
    (folder / "model.c").write_text(source)
    # Linked apart, since -Ofast would add code that flushes this process's subnormal numbers.
    for step in (["-std=c99", *WARNINGS, "-fPIC", *flags, "-c", "model.c"], ["-shared", "model.o"]):
        output = ["-o", "model.o"] if "-c" in step else ["-o", "model.so", "-lm"]
        subprocess.run(["cc", *step, *output], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "model.so"))


def raw_rows(network, X, code):
    """The numbers that C takes. ``code(input, text)`` gives a text's."""
    encoding = ends_of(network).encoding
    frame = X if encoding.named else pd.DataFrame(X, columns=network.input_names)
    rows = np.zeros((len(frame), len(encoding.columns)))
    for j, column in enumerate(encoding.columns):
        values = frame[column.name]
        if has_text(column):
            values = [code(j, None if pd.isna(x) else x.encode()) for x in values]
        rows[:, j] = values
    return rows


def n_outputs(network):
    return ends_of(network).target.width if network.classes is None else len(network.classes)


def call(function, network, rows):
    """Each row's status, outputs and flags, from one of the functions that end in _checked."""
    outputs, flags = np.zeros((len(rows), n_outputs(network)), rows.dtype), []
    statuses, flag = [], ctypes.c_int()
    for x, y in zip(np.ascontiguousarray(rows), outputs, strict=True):
        statuses.append(function(x.ctypes, y.ctypes, ctypes.byref(flag)))
        flags.append(flag.value)
    return statuses, outputs, flags


def run_c(library, name, network, X, dtype):
    code = getattr(library, f"{name}_code")
    code.restype = ctypes.c_double if dtype == "float64" else ctypes.c_float
    rows = raw_rows(network, X, code).astype(np.float64 if dtype == "float64" else np.float32)
    return call(getattr(library, f"{name}_predict_checked"), network, rows)


def random_network(seed):
    """A network of random columns, layers and target. One in six is an RBF network."""
    random, columns = np.random.default_rng(seed), []
    kinds = ["clipped", "filled", "flagged", "plain", "text", "codes", "ignored"]
    pool = random.choice(kinds, random.integers(1, 8)) if seed % 2 else random.choice(kinds[:2], 1)
    for index, kind in enumerate(random.choice(pool, random.choice([1, 2, 3, 6, 12, 40]))):
        name, size = f"x{index}", int(random.integers(2, 9))
        if kind in ("text", "codes"):
            keys = tuple(f"k{k}" if kind == "text" else 1.7 * k for k in range(size))
            columns.append(CategoricalColumn(name, keys, (1 / size,) * size if size % 2 else None))
        elif kind == "ignored":
            columns.append(IgnoredColumn(name))
        else:
            fill = 0.3 if kind in ("filled", "flagged") else None
            bounds = None if kind == "plain" else (-1.1 * size, 1.3 * size)
            column = NumericColumn(name, 0.1 * index, size, fill, kind == "flagged", bounds)
            curve = tuple((0.2 * k, 0.3 * k - 1) for k in range(size)) if size % 4 == 0 else ()
            columns.append(replace(column, curve=curve if bounds else ()))
    targets = [ONE_VALUE, TWO_VALUES, BINARY, MULTICLASS]
    targets += [Values(np.ones(1), np.full(1, 1e-3), None, name) for name in ("log", "log1p")]
    encoding, target = Encoding(tuple(columns), True), targets[random.integers(len(targets))]
    if random.random() < 1 / 6:
        return radial(encoding, target)
    hidden = random.choice([1, 2, 3, 5, 9, 20, 70], random.integers(4)).tolist()
    return dense(encoding, target, hidden, str(random.choice(list(ACTIVATIONS))))
