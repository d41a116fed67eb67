"""Folders, samples of large files, and tests on the rows that a sample leaves out."""

import json
import os
import sys

import click
import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from cli_support import judged, loaded, run, sample, write
from netsieve._cli.reading import Source, parquet, text

ROWS = 6000
TABLE = sample(ROWS)
SAVE = {"csv": lambda table: table.to_csv(index=False), "parquet": pd.DataFrame.to_parquet}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 30_000)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 16 * 700)


def whole(data):
    return pd.concat([data.X, data.y], axis=1)


def fitted_and_tested(file, table, *options):
    found = judged("rank", file, *options)
    assert found.facts["test_rows"] == len(found.test)
    return table.iloc[found.training], table.iloc[found.test], found.err


def keys(table):
    return set(zip(table.temp, table.price, table.y, strict=True))


def assert_same(found, expected):
    expected = expected.reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("kind", SAVE)
def test_a_folder_is_its_files_end_to_end(tmp_path, kind):
    for number, start in [(2, 0), (10, 100), (11, 200)]:
        part = TABLE[start : start + 100]
        write(
            tmp_path, SAVE[kind](part.iloc[:, ::-1] if number == 10 else part), f"{number}.{kind}"
        )
    write(tmp_path, SAVE[kind](TABLE[:0]), f"1.{kind}")
    write(tmp_path, "", "_SUCCESS")
    write(tmp_path, "about", "README.md")
    data, said = loaded(tmp_path)
    assert_same(whole(data), TABLE[:300])
    assert "passed over 'README.md'" in said


def test_the_worst_errors_of_a_folder_name_their_file_and_its_row(tmp_path):
    folder, page = tmp_path / "parts", tmp_path / "report.html"
    model = tmp_path / "model.json"
    folder.mkdir()
    parts = {"a.csv": TABLE[:10], "b.csv": TABLE[10:200], "c.csv": TABLE[200:400]}
    for name, part in parts.items():
        write(folder, SAVE["csv"](part), name)
    facts = json.loads(
        run("shrink", folder, "--target", "y", "--json", "--report", page, "--out", model).out
    )
    errors = facts["network"]["worst_errors"]
    assert {error["file"] for error in errors} - {"a.csv"}
    for error in errors:
        row = parts[error["file"]].iloc[[error["row"] - 2]]  # after the header
        assert error["error"] == pytest.approx(
            ns.load(model).predict(row)[0] - row.y.item(), rel=0.01
        )
        assert f"{error['row']} of &#39;{error['file']}&#39;" in page.read_text()


def test_a_partitioned_folder_gives_its_key_back(tmp_path):
    TABLE[:300].to_parquet(tmp_path, partition_cols=["city"])
    assert_same(whole(loaded(tmp_path)[0]), TABLE[:300].sort_values("city", kind="stable"))


def test_files_may_hold_a_column_in_different_types(tmp_path):
    table = TABLE[:200].assign(temp=TABLE.temp.round())
    write(tmp_path, table[:100].astype({"temp": int}).to_parquet(), "a.parquet")
    write(tmp_path, table[100:].to_parquet(), "b.parquet")
    assert_same(whole(loaded(tmp_path)[0]), table)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (TABLE[:50].drop(columns="price"), "b.csv: it lacks the first file's column 'price'"),
        (TABLE[:50].astype(object).replace(TABLE.price[3], "dear"), "row 5 of 'b.csv' has 'dear'"),
        ("temp,noise,price,city,y\n1,2,3,a,5\n1,2,3\n", "b.csv: row 3 has 3 fields"),
    ],
)
def test_an_error_in_a_folder_names_the_file(tmp_path, second, words):
    write(tmp_path, TABLE[50:100], "a.csv")
    write(tmp_path, second, "b.csv")
    assert words in run("rank", tmp_path, "--target", "y").error


def test_the_sample_depends_on_the_seed_and_not_on_the_format_or_the_batches(tmp_path):
    def drawn(kind, *options):
        data, said = loaded(write(tmp_path, SAVE[kind](TABLE)), "--max-rows", 500, *options)
        assert "of the 6,000 rows, a random sample of 500" in said
        assert (data.n_rows, data.weights) == (ROWS, None)
        return whole(data)

    first = drawn("csv")
    assert_same(drawn("parquet"), first)
    assert len(keys(first) & keys(drawn("csv", "--seed", 1))) < 80
    places = np.flatnonzero(
        [key in keys(first) for key in zip(TABLE.temp, TABLE.price, TABLE.y, strict=True)]
    )
    assert_same(first, TABLE.iloc[places])
    assert np.bincount(places // 1500).min() > 95


def test_rows_without_a_target_take_no_place_in_the_sample(tmp_path):
    table = TABLE.assign(y=TABLE.y.where(TABLE.index % 10 == 0), n=TABLE.index)
    data, said = loaded(write(tmp_path, table), "--max-rows", 300)
    assert (len(data.X), data.n_rows) == (300, 600)
    assert "5,400 row(s) with no target" in said
    assert data.left_out == {"n": "row numbers or ids"}


@pytest.mark.parametrize("labels", [("usual", "rare"), (0, 1)])
def test_a_rare_class_is_kept_and_weighted_to_its_true_share(tmp_path, labels):
    table = TABLE.assign(y=np.where(TABLE.index % 600 == 7, *labels[::-1]))
    data, said = loaded(write(tmp_path, table), "--max-rows", 200)
    assert (len(data.y), (data.y == labels[1]).sum()) == (200, 10)
    share = np.average(data.y == labels[1], weights=data.weights)
    assert share == pytest.approx(10 / ROWS, rel=0.01)
    assert "rare classes" in said


def test_few_values_that_are_quantities_get_a_plain_sample(tmp_path):
    data, _ = loaded(write(tmp_path, TABLE.assign(y=(TABLE.y / 10).round())), "--max-rows", 200)
    assert (data.task, data.weights) == ("regression", None)


@pytest.mark.parametrize("kind", SAVE)
@pytest.mark.parametrize(
    "split", [[], ["--time-ordered"], ["--time-column", "day"], ["--split-by", "site"]]
)
def test_every_row_that_the_split_allows_is_tested(tmp_path, kind, split):
    order = np.random.default_rng(0).permutation(ROWS)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(order // 5, "D")
    table = TABLE.assign(day=days, site=[f"s{i % 400}" for i in order])
    file = write(tmp_path, SAVE[kind](table))
    options = "--max-rows", 500, "--ignore", "site", *split
    fitted, tested, _ = fitted_and_tested(file, table, *options)
    seen = table.index.isin(fitted.index)
    allowed = {
        None: ~seen,
        "--time-ordered": table.index > table.index[seen].max(),
        "--time-column": table.day > table.day[seen].max(),
        "--split-by": ~table.site.isin(table.site[seen]),
    }[split[0] if split else None]
    assert seen.sum() == pytest.approx(400, abs=15)
    assert tested.index.tolist() == table.index[allowed].tolist()


def test_copies_of_fitted_rows_are_not_tested(tmp_path):
    table = pd.concat([TABLE[:1500]] * 2).assign(code=lambda t: t.index % 3)
    options = "--max-rows", 500, "--categorical", "code"
    fitted, tested, _ = fitted_and_tested(write(tmp_path, table), table, *options)
    assert not keys(fitted) & keys(tested)
    assert len(tested) == 2 * (1500 - len(keys(fitted)))


def test_rows_that_agree_by_chance_are_all_tested(tmp_path):
    table = TABLE[["city"]].assign(hot=TABLE.temp > 0, y=TABLE.y > 12)
    fitted, tested, _ = fitted_and_tested(write(tmp_path, table), table, "--max-rows", 500)
    assert len(fitted) + len(tested) == ROWS


def test_a_stray_cell_outside_the_sample_costs_only_its_row(tmp_path):
    table = TABLE.astype(object)
    table.loc[5000, "price"] = "dear"
    fitted, tested, said = fitted_and_tested(write(tmp_path, table), table, "--max-rows", 300)
    assert len(fitted) + len(tested) == ROWS - 1
    assert "'price' holds no number in row 5002" in said


TARGETS = {
    "values": (TABLE.assign(z=TABLE.temp.abs() + 1e9), "y,z"),
    "two classes": (TABLE.assign(y=TABLE.y > 12), "y"),
    "three classes": (TABLE.assign(y=pd.cut(TABLE.y, [-99, 5, 15, 99], labels=[*"abc"])), "y"),
    "a rare class": (TABLE.assign(y=np.where(TABLE.y > 45, "high", "usual")), "y"),
}


@pytest.mark.parametrize("case", TARGETS)
def test_streamed_scores_are_those_of_all_the_rows_at_once(tmp_path, case):
    table, target = TARGETS[case]

    model, dtype = tmp_path / "model.json", "int8" if case == "two classes" else "float64"
    options = "--max-rows", 400, "--out", model, "--dtype", dtype
    found = judged("shrink", write(tmp_path, table), *options, target=target)
    network, tested, figures = ns.load(model), table.iloc[found.test], found.facts["network"]
    y, weights = tested[target.split(",")].squeeze(), None
    if case == "a rare class":
        weights = y.map(table.y.value_counts() / y.value_counts()).to_numpy()
        assert weights.max() > 1.3 * weights.min()
    assert len(tested) > 5600
    expected = network.performance(tested, y, sample_weight=weights)
    assert figures["performance"] == pytest.approx(expected)
    if case == "values":
        errors = (y - network.predict(tested)).abs().mean().to_dict()
        assert figures["mean_absolute_error"] == pytest.approx(errors)
    else:
        hits = network.predict(tested) == y
        assert figures["accuracy"] == pytest.approx(np.average(hits, weights=weights))


def test_a_models_own_columns_are_streamed(tmp_path):
    table = TABLE.assign(n=TABLE.index)  # left out, unless a model takes it
    network = ns.Network([[[1.0], [1e-4]]], [[12.0]], input_names=["TEMP", "n"])
    network.save(model := tmp_path / "model.json")
    found = judged("rank", write(tmp_path, table), "--max-rows", 300, "--model", model, "--unseen")
    tested = table.iloc[found.test].rename(columns={"temp": "TEMP"})
    assert len(tested) == ROWS - 240
    expected = network.performance(tested, tested.y)
    assert found.facts["full_network"]["performance"] == pytest.approx(expected)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_one_thread_reads_without_others_whose_stacks_would_count_against_a_memory_cap(tmp_path):
    TABLE.to_parquet(tmp_path / "table.parquet")
    before = set(os.listdir("/proc/self/task"))
    with click.Context(click.Command("rank")):
        Source(str(tmp_path / "table.parquet"), 1)
        assert set(os.listdir("/proc/self/task")) <= before
