"""A sample table, and ways to run the command on it."""

import csv
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import xlsxwriter

from netsieve._cli import fitting, main, selection
from netsieve._shrinking.evidence import Evidence


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.reader(io.StringIO(self.out)))

    @property
    def error(self):
        """The one line that a failure must end in."""
        assert self.status != 0
        assert self.out == ""
        *before, last = self.err.splitlines()
        assert all(line.startswith(("note: ", "warning: ")) for line in before)
        assert last.startswith("error: ")
        return last


def run(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main(list(map(str, arguments)))
    return Outcome(status, out.buffer.getvalue().decode(), err.getvalue())


def loaded(path, *options, target="y", look=lambda data: data):
    """What ``look`` makes of the data that would be fitted, and what was said on the way."""
    seen, load = [], fitting.load_dataset

    def stop(*arguments):
        seen.append(look(load(*arguments)))
        raise ValueError("stopped")

    with patch.object(fitting, "load_dataset", stop):
        outcome = run("rank", path, "--target", target, *options)
    assert outcome.error == "error: stopped"
    return seen.pop(), outcome.err


class Judged(NamedTuple):
    facts: dict
    err: str
    training: list  # positions in the file
    test: list


def judged(command, path, *options, target="y"):
    """The facts of a command on a CSV file with one header row, or a Parquet file, and its rows."""
    with (
        patch.object(Evidence, "of", wraps=Evidence.of) as made,
        patch.object(selection, "select", wraps=selection.select) as selected,
    ):
        outcome = run(command, path, "--target", target, "--json", *options)
    facts, claim, data = outcome.json, made.call_args.args[0], selected.call_args.args[0]
    first = 1 if path.read_bytes().startswith(b"PAR1") else 2
    sides = claim.run.ladder.start.split.training, claim.answers.part.positions
    rows = ([data.place(at)["row"] - first for at in side] for side in sides)
    return Judged(facts, outcome.err, *rows)


def sample(rows=300):
    """y needs temp, price and city, in that order, and not noise."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "temp": rng.normal(0, 10, rows).round(2),
            "noise": rng.normal(size=rows).round(2),
            "price": rng.uniform(500, 9000, rows).round(1),
            "city": rng.choice(["Köln", "New York", "Paris, TX"], rows),
        }
    )
    y = table.temp + table.price / 400 + 7 * (table.city == "Köln") + rng.normal(0, 0.5, rows)
    table["y"] = y.round(2)
    table.loc[[5, 40], "noise"] = np.nan
    return table


def write(folder, content, name="table.csv"):
    path = folder / name
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def rows_of(table):
    return [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]


def workbook(corner=(0, 0), **sheets):
    """Each sheet is a list of rows."""
    content = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "dd/mm/yyyy"}
    with xlsxwriter.Workbook(content, options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(corner[0] + index, corner[1], row)
    return content.getvalue()
