"""Tables among totals, merged cells and other files: every row of data is read, and no other."""

import bz2
import gzip
import io
import lzma
import re
import signal
import subprocess
import sys
import zipfile
from dataclasses import replace
from datetime import time
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import netsieve as ns
from cli_support import loaded, rows_of, run, sample, workbook, write
from netsieve._model.model import model_of
from netsieve._network import network_of

TABLE = sample(120).dropna().sort_values("city", kind="stable").reset_index(drop=True)
TEXT = TABLE.to_csv(index=False)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and signals")


def assert_read(path, *options, expected=TABLE, target="y"):
    data, said = loaded(path, *options, target=target)
    found = pd.concat([data.X, data.y], axis=1)[list(expected)]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True)
    return said


def refusal(path, *options):
    return run("rank", path, "--target", "y", *options).error


@pytest.fixture
def predict(tmp_path):
    """With a network that gives temp + price, and reads a gap as 0."""

    def predict(content, *options, names=("temp", "price"), **reading):
        model = model_of(ns.Network([[[1.0], [1.0]]], [[0.0]], input_names=list(names)))
        columns = tuple(replace(column, fill=0.0) for column in model.encoding.columns)
        model = replace(model, encoding=replace(model.encoding, columns=columns), reading=reading)
        network_of(model).save(tmp_path / "model.json")
        path = content if hasattr(content, "is_dir") else write(tmp_path, content)
        return run("predict", tmp_path / "model.json", path, *options)

    return predict


def answers(outcome):
    return [float(row[-1]) for row in outcome.rows[1:]]


@pytest.mark.parametrize("pack", [lambda data: bz2.compress(data, 1), lzma.compress])
def test_packed_text_is_unpacked(tmp_path, pack):
    assert_read(write(tmp_path, pack(TEXT.encode())))


@pytest.mark.parametrize("label", ["{} Total", "Total {}", "Subtotal", "{} Average"])
def test_subtotals_are_not_fitted(tmp_path, label):
    how, parts = "mean" if "Average" in label else "sum", []
    for city, rows in [*TABLE.groupby("city"), ("Grand", TABLE)]:
        total = rows[["price", "y"]].agg(how).round(2).to_frame().T.assign(city=label.format(city))
        parts += [total] if rows is TABLE else [rows, total]
    assert "totals of other rows" in assert_read(write(tmp_path, pd.concat(parts)))


def test_a_category_that_ends_in_total_is_data(tmp_path):
    table = TABLE.assign(city=TABLE.city.replace({"Köln": "Colgate", "New York": "Colgate Total"}))
    assert_read(write(tmp_path, table), expected=table)


@pytest.mark.parametrize("last", ["Max", "Min", "Sum", "Count"])
def test_a_last_row_is_a_statistic_only_if_its_numbers_are(predict, last):
    table = TABLE[["temp", "price"]].set_axis([*(f"p{i}" for i in TABLE.index[1:]), last])
    expected = pytest.approx(table.sum(axis=1).tolist())
    assert answers(predict(table.to_csv())) == expected
    table = table.rename({last: "Ann"})
    statistics = table.agg(["mean", "std", "min", "max"]).round(2)
    assert answers(predict(pd.concat([table, statistics]).to_csv())) == expected


@pytest.mark.parametrize("save", [lambda t: t, lambda t: workbook(data=rows_of(t))])
def test_a_row_of_gaps_gets_an_answer(predict, save):
    table = pd.DataFrame({"temp": [None, 1, None, None, 3], "price": [None, 2, None, None, 4]})
    assert answers(predict(save(table))) == [0, 3, 0, 0, 7]
    assert answers(predict("temp,price\n\n1,2\n\n3,4\n,\n,\n")) == [3, 7]


@pytest.mark.parametrize("units", ["-,-,-", "°C,-,", "[K],EUR,-"])
def test_a_row_of_units_gets_no_answer(predict, units):
    assert answers(predict(f"temp,price,city\n{units}\n1,2,a\n3,4,a\n")) == [3, 7]


def test_a_name_matches_the_only_column_that_can_be_meant(predict):
    names = "median_age", "x1.1"
    assert answers(predict("Title\nMedian Age,X1.1\n1,2\n", names=names)) == [3]
    assert "'x1.1'" in predict("medianAge,x11\n1,2\n", names=names).error
    assert "one of" in predict("medianAge,median age,x1.1\n1,2,3\n", names=names).error
    assert "'ab'" in predict("a_b,c\n1,2\n", names=("a_b", "ab")).error


def test_remembered_marks_do_not_misread_a_file_of_another_kind(predict):
    german = {"decimal": ",", "thousands": "."}
    assert answers(predict("temp;price\n1.234;1\n", **german)) == [1235]
    assert answers(predict('temp,price\n1.234,"0,5"\n', **german)) == [1234.5]
    assert answers(predict("temp,price,y\n1.234,1,0.5\n", **german)) == [2.234]
    assert "--decimal" in predict("temp,price\n1.234,1\n", **german).error
    assert "--decimal" in predict("temp;price\n1,234;1\n", decimal=".", thousands=",").error


def test_copied_columns_pass_through_unchanged(predict, tmp_path):
    copied = pa.table(
        {
            "id": pa.array([Decimal(10**30 + 1), Decimal(10**30 + 2)], pa.decimal128(38, 0)),
            "key": [b"\xff\x00", b"ab"],
            "at": [time(1, 2, 3), None],
            "took": pa.array([1500, None], pa.duration("ms")),
            "single": pa.array([0.1, 2], pa.float32()),
            "list": [[1, 2], []],
        }
    )
    table = copied.append_column("temp", [[1, 2]]).append_column("price", [[3, 4]])
    pq.write_table(table, file := tmp_path / "in.parquet")
    include, out = ("--include", ",".join(copied.column_names)), tmp_path / "out.parquet"
    assert predict(file, *include, "--out", out).status == 0
    assert (
        pq.read_table(out).drop_columns("prediction").equals(pq.read_table(file).select(range(6)))
    )
    assert predict(file, *include).rows[1:] == [
        [str(10**30 + 1), "0xff00", "01:02:03.000000", "1.5", "0.1", "[1, 2]", "4.0"],
        [str(10**30 + 2), "ab", "", "", "2.0", "[]", "6.0"],
    ]


def test_only_what_a_spreadsheet_would_run_is_escaped(predict):
    texts, formulas = ["+", "-", "+/-", "-5%", "-1,5"], ["=1", "+A1", "-x", "@f()", " =1", '=""']

    def copied(cells):
        outcome = predict(pd.DataFrame({"c": cells, "temp": 1, "price": 2}), "--include", "c")
        return [row[0] for row in outcome.rows[1:]], "apostrophe" in outcome.err

    assert copied(texts) == (texts, False)
    assert copied(formulas) == ([f"'{cell}" for cell in formulas], True)


def test_merged_cells_are_filled(tmp_path):
    content = io.BytesIO()
    TABLE.set_index(["city", "noise"]).to_excel(content, engine="xlsxwriter")
    assert_read(write(tmp_path, content.getvalue()))


@pytest.mark.parametrize("target_row", [1, 2])
def test_a_header_of_two_rows_gives_one_name_to_each_column(tmp_path, target_row):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:E1", "Readings")
        sheet.merge_range("A2:B2", "in")
        sheet.merge_range("C2:D2", "out")
        sheet.write_row("A3", ["temp", "noise", "temp", "city"])
        sheet.merge_range("E2:E3", "y") if target_row == 1 else sheet.write("E3", "y")
        for index, row in enumerate(rows_of(TABLE)[1:]):
            sheet.write_row(3 + index, 0, row)
    assert_read(path, expected=TABLE.rename(columns={"temp": "in temp", "price": "out temp"}))


@pytest.mark.parametrize(
    "notes", [[["column", "meaning"], ["y", "power"], ["temp", "air"]], [["y", "n"], [3, 118]]]
)
def test_a_sheet_that_only_mentions_the_target_is_not_the_table(tmp_path, notes):
    assert_read(write(tmp_path, workbook(Notes=notes, data=rows_of(TABLE))))


@pytest.mark.parametrize("result", [b"<v>0</v>", b"<v/>", b""])
def test_formulas_without_results_are_named(tmp_path, result):
    content = io.BytesIO(workbook(data=rows_of(TABLE.assign(twice="=A2*2"))))
    with zipfile.ZipFile(content) as old, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(b"</f><v>0</v>", b"</f>" + result, old.read(name)))
    assert "'twice' has formulas with no stored result in rows 2," in refusal(tmp_path / "t.xlsx")
    assert_read(tmp_path / "t.xlsx", "--ignore", "twice")


@posix
def test_links_in_a_folder_are_followed_once(tmp_path):
    folder, elsewhere = tmp_path / "table", tmp_path / "elsewhere"
    (folder / "year=2023").mkdir(parents=True)
    elsewhere.mkdir()
    TABLE[:60].to_parquet(folder / "year=2023" / "a.parquet")
    TABLE[60:].to_parquet(elsewhere / "a.parquet")
    (folder / "year=2024").symlink_to(elsewhere)
    (folder / "zero").symlink_to(folder / "year=2023")
    (folder / "up").symlink_to(tmp_path)
    assert_read(folder, expected=TABLE.assign(year=2023 + (TABLE.index >= 60)))
    (folder / "year=2025").symlink_to(tmp_path / "gone")
    assert "link to nothing" in refusal(folder)


@pytest.mark.parametrize(
    ("log", "kind"), [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_table_format_with_a_log_is_named(tmp_path, log, kind):
    for name in (log, "part=1/a.parquet"):
        (tmp_path / name).parent.mkdir()
        write(tmp_path, TABLE.to_parquet(), name)
    assert kind in refusal(tmp_path)
    assert kind in refusal(tmp_path / "part=1")


def test_a_folder_in_two_formats_loses_no_rows(tmp_path):
    write(tmp_path, TABLE.to_parquet(), "a.parquet")
    write(tmp_path, "code,meaning\na,first\n", "codes.csv")
    assert "warning: passed over 'codes.csv'" in assert_read(tmp_path)
    write(tmp_path, TABLE, "b.csv")
    assert "'b.csv' has the columns of 'a.parquet'" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["b.csv.gz", "b.data"])
def test_no_output_replaces_a_file_of_the_input_folder(predict, tmp_path, name):
    (folder := tmp_path / "parts").mkdir()
    file = write(folder, packed := gzip.compress(TEXT.encode()), name)
    assert "input" in predict(folder, "--out", file).error
    assert file.read_bytes() == packed
    assert predict(folder, "--out", tmp_path / "out.csv.gz").status == 0
    assert len(pd.read_csv(tmp_path / "out.csv.gz")) == len(TABLE)


def labelled(tmp_path, *labels):
    return write(tmp_path, TABLE.assign(y=np.resize(labels, len(TABLE))))


def classes(path, *options):
    return set(loaded(path, *options)[0].y)


@pytest.mark.parametrize("labels", [("NA", "EU", "AS"), ("NA", "EMEA", "APAC"), ("Na", "Mg", "Cl")])
def test_a_gap_word_among_codes_like_it_needs_an_option(tmp_path, labels):
    path = labelled(tmp_path, *labels)
    assert f"--missing {labels[0]} if it marks a gap, or --labels exact" in refusal(path)
    assert classes(path, "--labels", "exact") == set(labels)
    assert classes(path, "--missing", labels[0]) == set(labels[1:])


@pytest.mark.parametrize("words", [("setosa", "virginica"), ("YES", "NO"), ("M", "F")])
def test_na_among_words_is_a_gap(tmp_path, words):
    assert classes(labelled(tmp_path, "NA", *words)) == set(words)


def test_labels_that_differ_only_in_case_need_an_option(tmp_path):
    path = labelled(tmp_path, "Yes", "yes", "No", "Yes")
    assert "--labels ignore-case" in refusal(path)
    assert classes(path, "--labels", "ignore-case") == {"Yes", "No"}
    assert classes(path, "--labels", "exact") == {"Yes", "yes", "No"}


@posix
def test_sigterm_during_a_save_leaves_the_old_file_and_no_draft(tmp_path):
    old = write(tmp_path, "old", "m.json")
    code = (
        "import os, signal, netsieve; os.fsync = lambda _: signal.raise_signal(signal.SIGTERM); "
        "netsieve.Network([[[1.0]]], [[0.0]]).save('m.json')"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGTERM
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(old, "old")]
