"""Files as people save them give the values that were saved, or an error that names the cause."""

import gzip
import io
import tempfile
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cli_support import judged, loaded, rows_of, run, sample, workbook, write
from netsieve._cli.reading import text as text_reader
from netsieve._data.cells import tidy

TABLE = sample(160)
TEXT = TABLE.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines(keepends=True)
BODY = "".join(LINES)
ROWS = rows_of(TABLE)


def saved(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def with_line(line, place=50):
    return "".join([HEADER, *LINES[:place], line, *LINES[place:]])


def with_cell(column, text):
    table = TABLE.astype(object)
    table.loc[7, column] = text
    return saved(table)


def formatted(column, form, **options):
    return saved(TABLE.assign(**{column: TABLE[column].map(form)}), **options)


def european(value):
    return f"{value:,.1f}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def read(tmp_path):
    """The table that would be fitted, and what was said on the way."""

    def read(content, *options, target="y"):
        data, said = loaded(write(tmp_path, content, "a [1]*.csv"), *options, target=target)
        table = pd.concat([data.X, data.y], axis=1)
        # Fitting tidies the text.
        return table.map(lambda cell: tidy(cell) if isinstance(cell, str) else cell), said

    return read


def assert_same(found, expected=TABLE):
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True)


SAME = {
    "plain": [TEXT],
    "semicolons": [saved(sep=";")],
    "tabs": [saved(sep="\t")],
    "bars": [saved(sep="|")],
    "byte-order mark": ["\ufeff" + TEXT],
    "crlf": [TEXT.replace("\n", "\r\n")],
    "mixed line ends": [TEXT.replace("\n", "\r", 9).replace("\n", "\r\n", 9)],
    "gzip": [gzip.compress(TEXT.encode())],
    "parquet": [TABLE.to_parquet()],
    "parquet and a decimal flag": [TABLE.to_parquet(), "--decimal", ","],
    "parquet from a sorted frame": [
        TABLE.set_axis(TABLE.y.rank(method="first").values).to_parquet()
    ],
    "parquet with a named index": [TABLE.set_axis(pd.Index(TABLE.y, name="key")).to_parquet()],
    "the index of a sorted frame": [TABLE.set_axis(TABLE.y.argsort().values * 7).to_csv()],
    "workbook": [workbook(data=ROWS)],
    "workbook and a decimal flag": [workbook(data=ROWS), "--thousands", "."],
    "workbook with margins": [workbook((2, 1), data=[["Readings"], [], *ROWS, ["Total", 1, 2]])],
    "workbook with a cover": [workbook(cover=[["Readings"], ["by us"]], empty=[], data=ROWS)],
    "sheet by name": [workbook(old=ROWS[:40], New=ROWS), "--sheet", "new"],
    "sheet by number": [workbook(old=ROWS[:40], new=ROWS), "--sheet", 2],
    "two spaces before quotes": [TEXT.replace(',"', ',  "')],
    "a last line of a vertical tab": [TEXT + "\x0b"],
    "padded comments": [with_line("# pause,,,,\n")],
    "joined files with byte-order marks": ["\ufeff" + with_line("\ufeff" + HEADER)],
    "all quoted": [saved(quoting=1)],
    "spaces after separators": [saved(sep="|").replace("|", "| ")],
    "spaces before quotes": [TEXT.replace(',"', ', "')],
    "trailing separators": [TEXT.replace("\n", ",\n")],
    "empty rows": [with_line("\n,,,,\n  \n") + ",,,,\n\n"],
    "title": ["Readings, May 2024\n\n" + TEXT],
    "title over semicolons": ["Readings, May 2024\n" + saved(sep=";")],
    "padded title": ["Readings,,,,\n,,,,\n" + TEXT],
    "title that names the target": ["Target,y\n" + TEXT],
    "comments": ["# one\n# two\n" + with_line("# pause\n")],
    "sep line": ["sep=;\n" + saved(sep=";")],
    "skipped lines": ['a "b\ny,y,y,y,y\n' + TEXT, "--skip", 2],
    "units": [HEADER + "°C,-,EUR,,kW\n" + BODY],
    "totals": [TEXT + "Total,1,2,,3\nSource: us\n"],
    "joined files": [with_line(HEADER)],
    "decomposed accents": [unicodedata.normalize("NFD", TEXT)],
    "cp1252": [TEXT.encode("cp1252"), "--encoding", "cp1252"],
    "utf-16": [TEXT.encode("utf-16"), "--encoding", "utf-16"],
    "decimal commas": [saved(sep=";", decimal=","), "--decimal", ","],
    "quoted decimal commas": [saved(decimal=","), "--decimal", ","],
    "thousands commas": [formatted("price", "{:,}".format), "--thousands", ","],
    "thousands points": [formatted("price", european, sep=";", decimal=","), "--thousands", "."],
    "thousands spaces": [formatted("price", lambda v: f"{v:,}".replace(",", "\xa0"))],
    "dollars": [formatted("price", "${:,}".format), "--thousands", ","],
    "exponents": [formatted("price", "{:E}".format)],
    "brackets for minus": [formatted("temp", lambda v: f"(${-v})" if v < 0 else f"${v}")],
    "trailing minus": [formatted("temp", lambda v: f"{-v}-" if v < 0 else v)],
    "typographic minus": [TEXT.replace("-", "−")],
    "declared gap": [saved(na_rep="-999.0"), "--missing", "-999"],
    "declared word": [saved(na_rep="k.A."), "--missing", "k.A."],
    **{f"gap {gap}": [saved(na_rep=gap)] for gap in ("NA", "?", "null", "#N/A", "-", "None")},
}


@pytest.mark.parametrize("case", SAME)
def test_other_ways_to_save_a_table_give_the_same_values(read, case):
    assert_same(read(*SAME[case])[0])


@pytest.mark.parametrize("case", ["title", "comments", "units", "totals", "joined files"])
def test_skipped_rows_are_announced(read, case):
    assert "note: skipped row" in read(*SAME[case])[1]


REFUSED = {
    "decimal commas": (formatted("price", european, sep=";"), "'price'", "--decimal ','"),
    "commas either way": (formatted("price", "{:,.0f}".format), "--decimal", "--thousands"),
    "points either way": ("a;y\n" + "1.234;7\n2.500;8\n" * 20, "'a'", "--decimal", "--thousands"),
    "cp1252": (TEXT.encode("cp1252"), "--encoding"),
    "utf-16 with no mark": ("a,y\n1,2\n".encode("utf-16-le"), "--encoding"),
    "a word among numbers": (with_cell("temp", "about 3"), "'temp'", "row 9", "--missing"),
    "a word in the target": (with_cell("y", "broken"), "'y'", "row 9"),
    "mostly a word": (formatted("temp", lambda v: v if v > 15 else "low"), "'temp'", "--missing"),
    "infinity": (with_cell("temp", "inf"), "'temp'", "row 9"),
    "overflow": (with_cell("temp", "1e999"), "'temp'", "row 9"),
    "units in cells": (formatted("price", "{} kg".format), "'price'", "kg"),
    "two currencies": (formatted("price", lambda v: f"{'$€'[v > 4000]}{v}"), "'price'"),
    "one percent sign": (with_cell("temp", "5%"), "'temp'", "row 9"),
    "short row": (with_line("\n1,2,3\n"), "row 53", "3 fields"),
    "long row": (with_line("1,2,3,a,5,6\n"), "row 52", "6 fields"),
    "late long row": (TEXT + BODY * 2 + "1,2,3,a,5,6,7\n", "row 482", "more fields"),
    "open quote": (with_line('1,2,3,"a,5\n'), "quote"),
    "open quote in the first cell": (TEXT + '"1,2,3,a,5\n1,2,3,a,5\n', "row 162", "quote"),
    "text after a quote": (with_line('1,2,3,"a" b,5\n'), "row 52", "--no-quotes"),
    "cut workbook": (workbook(data=ROWS)[:900], "Excel"),
    "empty workbook": (workbook(data=[]), "empty"),
    "a word in a workbook": (
        workbook((3, 0), data=[*ROWS[:9], ["x", 1, 2, "a", 3], *ROWS[9:]]),
        "row 13",
    ),
    "unlabelled totals": (TEXT + "{},{},{},,{}\n".format(*TABLE.sum(numeric_only=True)), "sums"),
    "spaces": (saved(TABLE.drop(columns="city"), sep=" "), "--delimiter"),
    "no header": (BODY, "no header"),
    "empty": ("", "empty"),
    "only a header": (HEADER, "no rows"),
    "few rows": (saved(TABLE.head(9)), "only 9"),
    "cut gzip": (gzip.compress(TEXT.encode())[:300], "gzip"),
    "cut parquet": (TABLE.to_parquet()[:300], "Parquet"),
    "workbook": (b"PK\x03\x04", "Excel"),
    "json": (TABLE.to_json(orient="records"), "JSON"),
    "constant target": (saved(TABLE.assign(y=1)), "same in every row"),
    "only a target": (saved(TABLE[["y"]]), "no column"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_doubtful_file_is_refused_by_its_cause(tmp_path, case):
    content, *words = REFUSED[case]
    error = run("rank", write(tmp_path, content), "--target", "y").error
    assert all(word in error for word in words), error


@pytest.mark.parametrize("target", ["5", "-1", "column5"])
def test_without_a_header_columns_go_by_number(read, target):
    found, said = read(BODY, target=target)
    assert_same(found, TABLE.set_axis([f"column {j} of 5" for j in range(1, 6)], axis=1))
    assert "--header" in said


def test_a_headerless_file_of_text_keeps_its_first_row(read):
    text = "a,p,e\nb,q,f\na,q,f\nb,p,e\n" * 10
    assert len(read(text, target="3")[0]) == 40
    assert len(read("u,v,w\n" + text, target="3")[0]) == 40


def test_a_first_row_of_names_and_numbers_needs_a_flag_or_a_named_target(read, tmp_path):
    text = "850,852,854,city,y\n" + BODY
    assert "--no-header" in run("rank", write(tmp_path, text), "--target", 5).error
    for found, _ in (read(text), read(text, "--header", target="5")):
        assert_same(found, TABLE.set_axis(["850", "852", "854", "city", "y"], axis=1))


def test_a_cell_that_spells_the_target_is_not_taken_for_the_header(read):
    table = TABLE.assign(city=np.where(TABLE.temp > 0, "y", "n"))
    assert_same(read(table.to_csv())[0], table)


def test_a_semicolon_in_every_row_need_not_be_the_separator(read):
    table = TABLE.assign(city=TABLE.city + ";EU")
    assert_same(read(saved(table))[0], table)


def test_a_wide_table_with_a_long_header(read):
    values = np.random.default_rng(0).normal(size=(30, 130)).round(3)
    values[values > 2] = np.nan
    table = pd.DataFrame(values).add_prefix("n" * 1100).assign(y=TABLE.y)
    assert_same(read(saved(table, na_rep="?"))[0], table)


def test_columns_may_be_lined_up_with_spaces(read):
    table = TABLE.drop(columns="city")
    assert_same(read(table.to_string(index=False), "--delimiter", "space")[0], table)


def test_percentages_are_fractions_and_truth_values_are_numbers(read):
    table = TABLE.assign(temp=TABLE.temp.map("{}%".format), city=TABLE.temp > 0)
    assert_same(read(saved(table))[0], table.assign(temp=TABLE.temp / 100, city=table.city * 1.0))


def test_repeated_names_are_told_apart(read):
    found, said = read("temp,temp,price,city,y\n" + BODY)
    assert_same(found, TABLE.rename(columns={"noise": "temp (2)"}))
    assert "'temp (2)'" in said


def test_what_is_left_out_is_said(read):
    days = pd.date_range("2024-01-01", periods=len(TABLE), freq="3D")
    extra = {
        "n": (np.arange(len(TABLE)), "row numbers"),
        "userId": (np.arange(len(TABLE)) % 9, "ids that repeat"),
        "when": (days.strftime("%d.%m.%Y"), "dates"),
        "order date": (days.strftime("%Y%m%d"), "dates written as numbers"),
        "remark": ([f"case {i}" for i in range(len(TABLE))], "free text"),
        "blank": (None, "no values"),
        "site": ("north", "the same value"),
    }
    table = TABLE.assign(**{name: values for name, (values, _) in extra.items()})
    table.loc[[3, 4], "y"] = np.nan
    found, said = read(saved(table))
    assert_same(found, TABLE.drop([3, 4]).reset_index(drop=True))
    assert "2 row(s) with no target: rows 5, 6" in said
    for name, (_, reason) in extra.items():
        assert f"left out {name!r}: {reason}" in said
    found, _ = read(saved(table), "--keep", "n", "--categorical", "userId")
    assert found.n.max() == len(TABLE) - 1
    assert found.userId.dtype == "category"


LEAKS = {
    "sum": (TABLE.assign(rest=TABLE.y - TABLE.temp), "from 'temp', 'rest';"),
    "other scale": (TABLE.assign(rest=np.exp(-TABLE.y / 9)), "from 'rest';"),
    "threshold": (TABLE.assign(y=np.where(TABLE.price > 3000, "dear", "cheap")), "from 'price';"),
    "category": (TABLE.assign(y=TABLE.city == "Köln"), "from 'city';"),
}


@pytest.mark.parametrize("case", LEAKS)
def test_what_gives_the_target_away_is_warned_of(read, case):
    table, words = LEAKS[case]
    assert words in read(saved(table))[1]


def test_an_ordinary_table_gets_no_warning(read):
    assert "warning" not in read(TEXT)[1]
    assert "warning" not in read(saved(TABLE.assign(y=TABLE.y > 12)))[1]


@pytest.mark.parametrize(
    "case", ["empty rows", "comments", "totals", "joined files", "crlf", "gzip"]
)
def test_blocks_change_neither_the_values_nor_the_notes(read, monkeypatch, case):
    content = SAME[case][0]
    if case != "gzip":
        content = content.replace(LINES[9], LINES[9] + BODY * 4, 1)
    whole, said = read(content)
    monkeypatch.setattr(text_reader, "BLOCK_CHARACTERS", 900)
    found, said_in_blocks = read(content)
    assert_same(found, whole)
    assert sorted(said_in_blocks.splitlines()) == sorted(said.splitlines())


def test_a_block_may_end_inside_a_quoted_cell(read, monkeypatch):
    table = TABLE.assign(city=TABLE.city + '\nEU\n"x"', size=np.where(TABLE.temp > 9, '6"', "7"))
    monkeypatch.setattr(text_reader, "BLOCK_CHARACTERS", 300)
    # The marks for inches are not quoted, so counting quotes cannot find the cells' ends.
    found, _ = read(saved(table).replace('"6"""', '6"'), "--categorical", "size")
    assert found.city.tolist() == table.city.map(tidy).tolist()
    assert found["size"].tolist() == table["size"].tolist()


@pytest.mark.parametrize("closing", [51, 101])
def test_stray_quotes_cannot_swallow_rows(read, tmp_path, closing):
    table = TABLE.copy()
    table.loc[[50, closing], "city"] = '"x', '6"'
    text = saved(table, sep="\t", quoting=3)
    error = run("rank", write(tmp_path, text), "--target", "y").error
    assert "row 52 has a quote" in error
    assert_same(read(text, "--no-quotes")[0], table)
    assert len(read(text, "--quotes")[0]) == len(table) - (closing - 50)


def test_a_cell_may_hold_megabytes(read):
    remarks = ["word " * 450_000, *(f"case {i}" for i in range(1, len(TABLE)))]
    assert_same(read(saved(TABLE.assign(remark=remarks)))[0])


@pytest.mark.parametrize("content", [TEXT, TABLE.to_parquet()], ids=["csv", "parquet"])
def test_the_folders_above_a_file_add_no_column(tmp_path, monkeypatch, content):
    (folder := tmp_path / "job=7" / "[a]").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    assert list(loaded(write(folder, content))[0].X) == list(TABLE)[:-1]


def test_parquet_keeps_names_that_differ_in_case(read):
    table = TABLE.set_axis(["t", "p", "q", "city", "T"], axis=1)
    assert_same(read(table.to_parquet(), target="T")[0], table)


def test_parquet_columns_go_by_their_types(read):
    rows, content = len(TABLE), io.BytesIO()
    columns = {
        "decimal": [Decimal(str(price)) for price in TABLE.price],
        "single": TABLE.temp.to_numpy(np.float32),
        "flag": TABLE.temp > 0,
        "count": pa.array([None, *(np.arange(1, rows) % 7).tolist()], pa.uint8()),
        "lists": [[Decimal("1.5")]] * rows,
        "when": pd.date_range("2024-01-01", periods=rows, freq="h", tz="UTC"),
        "nothing": pa.nulls(rows),
        "y": TABLE.y,
    }
    pq.write_table(pa.table(columns), content)
    found, said = read(content.getvalue())
    expected = {
        "decimal": TABLE.price,
        "single": columns["single"].astype(float),
        "flag": columns["flag"] * 1.0,
        "count": [np.nan, *np.arange(1, rows) % 7],
        "y": TABLE.y,
    }
    assert_same(found, pd.DataFrame(expected))
    for words in ("'lists': lists", "'when': dates", "'nothing': no values"):
        assert words in said


def test_a_frames_categories_stay_categories(tmp_path):
    table = TABLE.assign(city=pd.Categorical(pd.factorize(TABLE.city)[0]))
    assert loaded(write(tmp_path, table.to_parquet()))[0].X.city.dtype == "category"


@pytest.mark.parametrize("save", [lambda t: workbook(data=rows_of(t)), pd.DataFrame.to_parquet])
def test_typed_dates_order_the_rows(tmp_path, save):
    days = pd.date_range("2024-01-01", periods=len(TABLE))[::-1]
    data, _ = loaded(write(tmp_path, save(TABLE.assign(day=days))), "--time-column", "day")
    assert (np.diff(data.cv_groups.times) < 0).all()


def test_a_workbook_says_which_sheet_was_read(read, tmp_path):
    content = workbook(first=ROWS, second=ROWS[:40])
    assert "read the sheet 'first', not 'second'" in read(content)[1]
    error = run("rank", write(tmp_path, content), "--target", "y", "--sheet", "third").error
    assert "'first', 'second'" in error


def test_quantities_ratios_and_versions_are_no_ids_or_dates(read):
    rng = np.random.default_rng(0)
    table = TABLE.head(100).assign(
        heat=rng.permutation(np.arange(20, 120)),
        hour=np.arange(100) % 24,
        mix=rng.choice(["1:10", "1:20", "1:50"], 100),
        version=rng.choice(["1.2.10", "1.2.11", "1.3.12"], 100),
    )
    assert list(read(saved(table))[0]) == [*table.drop(columns="y"), "y"]


def test_a_csv_may_begin_as_parquet_does(read):
    table = TABLE.rename(columns={"temp": "PAR1"})
    assert_same(read(saved(table))[0], table)


@pytest.mark.parametrize("split", [[], ["--time-ordered"], ["--split-by", "site"]])
def test_no_test_row_has_a_copy_among_the_fitted(tmp_path, split):
    rows = sample(250)
    table = pd.concat([rows, rows.sample(90, random_state=0)]).sample(frac=1, random_state=0)
    table = table.assign(site=table.index % 10 + (np.arange(340) == 7))[[*TABLE, *split[1:]]]
    found = judged("rank", write(tmp_path, table), *split)
    assert len(found.test) > 20
    assert not set(table.index[found.training]) & set(table.index[found.test])


def test_a_code_for_gaps_is_read_as_one(tmp_path):
    assert (
        "'noise' holds -999 in 2 row(s)"
        in judged("rank", write(tmp_path, saved(na_rep="-999"))).err
    )


@pytest.mark.parametrize("slip", ["HIGH", "high.", "ｈｉｇｈ"])
def test_a_label_spelled_otherwise_once_is_no_class(read, slip):
    table = TABLE.assign(y=np.where(TABLE.y > 12, "high", "low"))
    first, second = table.index[table.y == "high"][:2]
    once = table.assign(y=table.y.mask(table.index == first, slip))
    assert_same(read(saved(once))[0], table)
    once.loc[second, "y"] = slip
    assert_same(read(saved(once), "--labels", "ignore-case")[0], table)


@pytest.mark.parametrize("form", ["%Q", "%d%d"])
def test_a_malformed_date_format_is_named(tmp_path, form):
    options = "--target", "y", "--time-column", "city", "--date-format", form
    assert "--date-format cannot" in run("rank", write(tmp_path, TEXT), *options).error
