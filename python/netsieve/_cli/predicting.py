"""A file's columns, read for a saved network."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base.runtime import runtime_for
from .._base.types import Floats
from .._data.cells import tidy
from .._data.columns import CategoricalColumn, NumericColumn
from .._data.encoding import Encoding
from .._network.ends import HasEnds, ends_of
from .dialect import dialects_for
from .messages import note
from .reading import Header, Reservoir, Sheet, Source, plain_errors
from .reading.header import parse_place
from .reading.sheet import AmbiguousError

Inputs: TypeAlias = dict[str, NDArray[Any]]  # by the network's own names, in its order

_FAR = 20  # standard deviations from the mean, for a network that has no input ranges


@plain_errors()
def read_inputs(
    file: str, network: HasEnds, given: dict[str, Any], most_rows: int = 100_000
) -> Inputs:
    """Of every row, or of a sample of a larger file. ``given`` holds the reading options."""
    source, reservoir = Source(file, runtime_for(given["threads"]).threads), Reservoir(most_rows, 0)
    for sheet, _ in input_batches(source, network, given):
        reservoir.add(sheet)
    source.tally.say()
    if reservoir.seen > most_rows:
        note(f"used a random sample of {most_rows:,} of the {reservoir.seen:,} rows")
    return model_inputs(network, reservoir.draw().sheet)


def input_batches(
    source: Source,
    network: HasEnds,
    given: dict[str, Any],
    copied: tuple[str, ...] = (),
    optional: tuple[str, ...] = (),
) -> Iterator[tuple[Sheet, Inputs]]:
    """Every row, read with the model's options if its first batch can be. The sheets also hold the
    columns that ``copied`` names, and any that are ``optional``. Messages are left in the tally."""
    model, errors = ends_of(network), []
    for dialect, flags in dialects_for(given, model.reading):
        try:
            header = source.open(dialect, model.encoding.names)
            wanted = [
                *columns_for(network, header),
                *header.find_all(copied, "--include"),
                *filter(None, map(header.match, optional)),
            ]
            batches = ((sheet, model_inputs(network, sheet)) for sheet in source.sheets(wanted))
            first = next(batches, None)
            if first is None:
                raise ValueError("the file has no rows of data")
        except AmbiguousError:
            raise
        except ValueError as error:
            errors.append(f"{error}{f' (read with {flags}, as in fitting)' * bool(flags)}")
            source.tally.clear()
        else:
            if flags:
                note(f"read with {flags}, as in fitting")
            return chain([first], batches)
    raise ValueError(errors[0])


def model_inputs(network: HasEnds, sheet: Sheet) -> Inputs:
    """The network's columns, each read as the kind that it was fitted on."""
    model, inputs = ends_of(network), {}
    if sheet.header.is_given and not _knows_names(model.encoding, sheet.header):
        sheet.tally.warn(
            "the model knows no column names, so the file's columns are taken in their order"
        )
    for column, name in zip(model.encoding.columns, _locate(network, sheet.header), strict=True):
        if name and isinstance(column, NumericColumn):
            inputs[column.name] = _numbers(column, sheet, name)
        elif name and isinstance(column, CategoricalColumn):
            inputs[column.name] = _categories(column, sheet, name)
        else:
            inputs[column.name] = np.zeros(len(sheet))
    return inputs


def columns_for(network: HasEnds, header: Header) -> list[str]:
    """The file's columns that the network needs."""
    return list(filter(None, _locate(network, header)))


def _knows_names(encoding: Encoding, header: Header) -> bool:
    if all(map(parse_place, encoding.names)):
        return all(map(header.match, encoding.names))
    return encoding.goes_by(header.names)


def _locate(network: HasEnds, header: Header) -> list[str | None]:
    """The file's name for each of the network's columns; None for one that it ignores."""
    encoding, names = ends_of(network).encoding, header.names
    found = [header.match(tidy(column.name)) for column in encoding.columns]
    # A column that is one input's by its very name does not pass for another's too.
    counts = Counter(found)
    found = [
        name if counts[name] == 1 or name == tidy(column.name) else None
        for column, name in zip(encoding.columns, found, strict=True)
    ]
    lacking = [
        c.name for c, name in zip(encoding.columns, found, strict=True) if c.width and not name
    ]
    if not lacking and encoding.goes_by(names):
        return [name if c.width else None for c, name in zip(encoding.columns, found, strict=True)]
    places = [place for name in encoding.names if (place := parse_place(name))]
    if len(places) == len(found) and len({width for _, width in places}) == 1:
        return _by_place(places, network.output_names or (), names)
    if encoding.named:
        raise ValueError(f"the model needs the column {lacking[0]!r}{header.hint(lacking[0])}")
    if len(names) != len(found):
        raise ValueError(
            f"the model's inputs have no names, so the file must hold just those {len(found)} "
            f"columns, in order; it has {len(names)}"
        )
    return [*names]


def _by_place(
    places: list[tuple[int, int]], outputs: tuple[str, ...], names: list[str]
) -> list[str | None]:
    """For a model that was fitted on a file with no header."""
    width = places[0][1]
    targets = {place[0] for place in map(parse_place, outputs) if place and place not in places}
    others = [j for j in range(width) if len(names) == width or j not in targets]
    if len(names) != len(others) or not {j for j, _ in places} <= set(others):
        raise ValueError(
            f"the model was fitted on a file of {width} columns with no header, so it needs those, "
            f"with or without the target; this file has {len(names)}"
        )
    at = dict(zip(others, names, strict=True))
    return [at[j] for j, _ in places]


def _numbers(column: NumericColumn, sheet: Sheet, name: str) -> Floats:
    values, warn = (sheet.seconds if column.is_duration else sheet.numbers)(name), sheet.tally.warn
    values = column.numbers(values)
    if not column.is_duration and pa.types.is_duration(kind := sheet.columns[name].type):
        warn("{!r} holds durations, which are read as numbers of {}", name, kind.unit)
    if not column.flags_gaps and (gaps := np.isnan(values)).any():
        if column.fill is None:
            place = sheet.tally.place(sheet.rows[gaps])
            raise ValueError(f"{name!r} has no value in {place}, and the model takes no gaps")
        template = "{!r} has no value in {rows}, and had no gaps in training; {:g} is used"
        warn(template, name, column.fill, rows=sheet.rows[gaps])
    if column.bounds:
        low, high = column.bounds
        template = (
            "{!r} is outside the range of its usual values in {rows}, and is clipped to that, "
            "{:.4g} to {:.4g}; check its units, --decimal and --missing"
        )
    elif (column.offset, column.scale) != (0, 1):
        low, high = (column.offset + sign * _FAR * abs(column.scale) for sign in (-1, 1))
        template = (
            "{!r} is far from its usual values in {rows}; check its units, --decimal and --missing"
        )
    else:
        return values
    if not low <= values.min() <= values.max() <= high:
        warn(template, name, low, high, rows=sheet.rows[(values < low) | (values > high)])
    return values


def _categories(column: CategoricalColumn, sheet: Sheet, name: str) -> NDArray[Any]:
    """A file has only text, so cells go by their meaning even if the model matches exactly."""
    cells, positions = sheet.distinct(name)
    codes = replace(column, exact=False).codes(cells)
    known = np.array(column.categories, object)
    if (codes >= 0).all():
        return known[codes[positions]]
    rows = np.flatnonzero(codes[positions] < 0)
    example = sheet.tally.example(name, cells[positions[rows[0]]] or "")
    if column.unseen is None:
        raise ValueError(
            f"{name!r} holds {example!r} in {sheet.place(rows[0])}, which the model has not learned"
        )
    template = (
        "{!r} holds values such as {!r:.40} in {rows}, which the model has not learned; each "
        "counts as an average of its categories"
    )
    sheet.tally.warn(template, name, example, rows=sheet.rows[rows])
    # The last entry stands for them all. Text among numbers would be refused as the wrong kind.
    is_text = any(isinstance(item, str) for item in column.categories)
    return np.append(known, np.array(["\0" if is_text else np.inf], object))[codes[positions]]
