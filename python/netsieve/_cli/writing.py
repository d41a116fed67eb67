"""Predictions as columns, and batches of those as CSV or Parquet."""

from collections.abc import Iterator
from itertools import chain, starmap
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._data.targets import Labels
from .._network.ends import ends_of
from .messages import warn
from .predicting import Inputs
from .reading import Sheet
from .reading.arrow import Array, as_arrow, as_text, is_numeric, matches, strings, take

Columns: TypeAlias = list[tuple[str, Array]]

# Signs alone, such as + or +/-, are text to a spreadsheet, and -5% is a number.
_FORMULA = r'(?s)^[\s\v\p{Z}]*[-=+@].*[\pL\pN"]'
_SIGNED_NUMBER = r"^\s*[-+][$€£¥₹]?[0-9.,]+([eE][-+]?[0-9]+)? ?[%€]?\s*$"


def predicted(
    network: Any, inputs: Inputs, *, probabilities: bool, std: bool, threads: int | None
) -> Columns:
    if network.classes is not None:
        target = ends_of(network).target
        assert isinstance(target, Labels)
        flags = network.predict(inputs, n_jobs=threads) if target.is_multilabel else None
        return class_columns(
            target, network.predict_proba(inputs, n_jobs=threads), flags, probabilities
        )
    if std:
        parts = network.predict(inputs, return_std=True, n_jobs=threads)
    else:
        parts = [network.predict(inputs, n_jobs=threads)]
    matrices = [part.reshape(len(part), -1) for part in parts]
    count = matrices[0].shape[1]
    names = network.output_names or [f"prediction{f' {j + 1}' * (count > 1)}" for j in range(count)]
    return [
        (form.format(name), as_arrow(values))
        for form, matrix in zip(("{}", "std({})"), matrices, strict=False)
        for name, values in zip(names, matrix.T, strict=True)
    ]


def class_columns(target: Labels, shares: Any, flags: Any, probabilities: bool) -> Columns:
    """``flags`` are the predictions, if a row has several labels."""
    labels = target.classes.tolist()
    if target.is_multilabel:
        columns = [(str(label), as_arrow(flags[:, j])) for j, label in enumerate(labels)]
    else:
        [name] = target.names or ["prediction"]
        columns = [(name, take(_labels(labels), target.chosen(shares)))]
    if probabilities:
        columns += [(f"P({label})", as_arrow(shares[:, j])) for j, label in enumerate(labels)]
    return columns


def with_copies(sheet: Sheet, keys: tuple[str, ...], made: Columns) -> Columns:
    """After the columns that --include names."""
    copied = sheet.header.find_all(keys, "--include")
    return [
        *((name, sheet.columns[name]) for name in copied),
        *((f"{'predicted ' * (name in copied)}{name}", values) for name, values in made),
    ]


def _labels(labels: list[Any]) -> Array:
    values = np.array(labels)
    is_plain = values.dtype.kind in "biuf" and len(set(map(type, labels))) == 1
    return as_arrow(values) if is_plain else strings(list(map(str, labels)))


def write_parquet(file: Any, batches: Iterator[Columns]) -> None:
    import pyarrow.parquet as pq

    tables = (
        pa.Table.from_arrays([values for _, values in batch], [name for name, _ in batch])
        for batch in batches
    )
    first = next(tables)
    # Trying a dictionary on numbers that never repeat would cost more than all else.
    texts = [field.name for field in first.schema if pa.types.is_string(field.type)]
    with pq.ParquetWriter(file, first.schema, use_dictionary=texts) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def write_csv(file: Any, batches: Iterator[Columns]) -> None:
    first = next(batches)
    _write_lines(file, [(name, strings([name])) for name, _ in first])
    for batch in chain([first], batches):
        _write_lines(file, batch)


def _write_lines(file: BinaryIO, columns: Columns) -> None:
    comma, line_end = strings([",", "\n"])
    lines = pc.binary_join_element_wise(*starmap(_as_cells, columns), comma)
    one_list = pa.ListArray.from_arrays(as_arrow(np.array([0, len(lines)], np.int32)), lines)
    file.write(pc.binary_join(one_list, line_end)[0].as_buffer())
    file.write(b"\n")


def _as_cells(name: str, values: Array) -> Array:
    cells = as_text(values)
    if is_numeric(values):
        return cells
    is_formula = matches(cells, _FORMULA)
    if is_formula.any() and (is_formula := is_formula & ~matches(cells, _SIGNED_NUMBER)).any():
        cells = _enclosed(cells, is_formula, "'", "")
        warn(
            f"text in {name!r} that a spreadsheet would run as a formula was given a leading "
            "apostrophe; Parquet output keeps it as it is"
        )
    if (needs_quotes := matches(cells, r'[",\r\n]')).any():
        cells = _enclosed(pc.replace_substring(cells, '"', '""'), needs_quotes, '"', '"')
    return cells


def _enclosed(cells: Array, chosen: Any, before: str, after: str) -> Array:
    start, end, nothing = strings([before, after, ""])
    return pc.if_else(
        as_arrow(chosen), pc.binary_join_element_wise(start, cells, end, nothing), cells
    )
