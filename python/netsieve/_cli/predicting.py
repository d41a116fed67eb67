"""A saved network's predictions for a file, as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._base.types import Floats
from .._data.columns import CategoricalColumn, Category, NumericColumn
from .._model.model import model_of
from .._network.network import Network
from .messages import rows_named, warn
from .reading import Sheet
from .reading.layout import parse_place
from .reading.spelling import GAPS, TRUTHS, folded, listed, tidy

_FAR = 20  # standard deviations from the training rows' mean
_SIGNED_NUMBER = re.compile(r"[-+][0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?")


def predictions(
    network: Network, sheet: Sheet, copied: list[str], *, probabilities: bool, threads: int | None
) -> str:
    X = model_inputs(network, sheet)
    values = network.predict(X, n_jobs=threads).reshape(len(sheet.rows), -1)
    count = values.shape[1]
    names = network.output_names or [f"prediction{f' {j + 1}' * (count > 1)}" for j in range(count)]
    header = [*copied, *(f"predicted {name}" if name in copied else name for name in names)]
    columns = [*map(sheet.written, copied), *values.T]
    if probabilities and network.classes is not None:
        header += [f"P({label})" for label in network.classes.tolist()]
        columns += list(network.predict_proba(X, n_jobs=threads).T)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_as_cells(header))
    writer.writerows(zip(*(_as_cells(column.tolist()) for column in columns), strict=True))
    return text.getvalue()


def model_inputs(network: Network, sheet: Sheet) -> Any:
    """The network's columns, each read as the kind that it was fitted on."""
    columns: dict[str, Any] = {}
    for column, name in zip(
        model_of(network).encoding.columns, _locate(network, sheet), strict=True
    ):
        if isinstance(column, NumericColumn):
            columns[column.name] = _numbers(column, sheet, name)
        elif isinstance(column, CategoricalColumn):
            columns[column.name] = _categories(column, sheet, name)
        else:
            columns[column.name] = np.zeros(len(sheet.rows))
    return pd.DataFrame(columns)


def _locate(network: Network, sheet: Sheet) -> list[str]:
    """The file's name for each of the network's columns."""
    encoding, names = model_of(network).encoding, list(sheet.columns)
    found = [sheet.match(tidy(c.name)) if c.width else c.name for c in encoding.columns]
    if None not in found and encoding.goes_by(names):
        return [name or "" for name in found]
    places = [place for name in encoding.names if (place := parse_place(name))]
    if sheet.has_header and (len(places) == len(found) or not encoding.named):
        warn("the model knows no column names, so the file's columns are taken in their order")
    if len(places) == len(found):  # fitted on a file with no header
        width = places[0][1]
        targets = [place[0] for place in map(parse_place, network.output_names or ()) if place]
        if len(names) == width:
            return [names[j] for j, _ in places]
        if len(names) == width - len(targets):
            return [names[j - sum(target < j for target in targets)] for j, _ in places]
        raise ValueError(
            f"the model was fitted on a file of {width} columns with no header, so it needs those, "
            f"with or without the target; this file has {len(names)}"
        )
    if encoding.named:
        lacking = encoding.names[found.index(None)]
        raise ValueError(f"the model needs the column {lacking!r}{sheet.hint(lacking)}")
    if len(names) != len(found):
        raise ValueError(
            f"the model's inputs have no names, so the file must hold just those {len(found)} "
            f"columns, in order; it has {len(names)}"
        )
    return names


def _numbers(column: NumericColumn, sheet: Sheet, name: str) -> Floats:
    values = sheet.numbers(name)
    if (gaps := np.isnan(values)).any() and not column.flags_gaps:
        place = f"{name!r} has no value in {rows_named(sheet.rows[gaps])}"
        if column.fill is None:
            raise ValueError(f"{place}, and the model takes no gaps")
        warn(f"{place}, and had no gaps in training; {column.fill:g} is used")
    is_standardised = (column.offset, column.scale) != (0, 1)
    if is_standardised and (far := np.abs(values - column.offset) > _FAR * column.scale).any():
        warn(
            f"{name!r} is far from its usual values in {rows_named(sheet.rows[far])}; check its "
            "units, --decimal and --missing"
        )
    return values


def _categories(column: CategoricalColumn, sheet: Sheet, name: str) -> Any:
    """A cell is the category that is written the same, or else the only one that means the same:
    7 for 007 or 7.0, Paris for PARIS."""
    exact = {tidy(item): item for item in column.categories if isinstance(item, str)}
    meanings = Counter(map(_meaning, column.categories))
    alike = {_meaning(item): item for item in column.categories if meanings[_meaning(item)] == 1}
    cells = sheet.written(name).tolist()
    read: dict[str, Category] = {}
    for cell, text in dict(zip(cells, sheet.texts(name).tolist(), strict=True)).items():
        # A model from Python may have a category such as "NA".
        read[cell] = exact.get(tidy(cell), alike.get(_meaning(text), text))
    if unseen := [cell for cell, item in read.items() if item not in column.categories]:
        what = f"{name!r} holds {listed(unseen, 3)}, which the model has not learned"
        if column.unseen is None:
            raise ValueError(what)
        warn(f"{what}; such rows count as an average of its categories")
        if not any(isinstance(item, str) for item in column.categories):
            read |= dict.fromkeys(unseen, np.inf)  # text would be refused as the wrong kind
    return pd.Series([read[cell] for cell in cells], dtype=object)


def _meaning(item: Category) -> Category:
    if not isinstance(item, str):
        return item
    try:
        return None if item.lower() in GAPS else float(re.sub(r",0{1,2}$", "", item))
    except ValueError:
        return TRUTHS.get(folded(item), folded(item))


def _as_cells(values: Iterable[Any]) -> Iterable[Any]:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    for value in values:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        yield f"'{value}" if is_formula and not _SIGNED_NUMBER.fullmatch(value.strip()) else value
