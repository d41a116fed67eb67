"""What would flatter a model is found, and ordinary tables raise no alarm."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import datasets

from netsieve._data.inspection import inspect_table

ROWS = 4000  # more than are sampled
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "a": RNG.normal(size=ROWS),
        "b": RNG.lognormal(size=ROWS),
        "age": RNG.integers(18, 90, ROWS),
        "price": RNG.integers(0, 20_000, ROWS),
        "reaction time": np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.random(ROWS)),
        "paid": RNG.random(ROWS) < 0.5,
        "town": RNG.choice(["Leeds", "York", None], ROWS),
        "subject": RNG.choice(["maths", "art"], ROWS),
        "wait": pd.to_timedelta(RNG.integers(100, size=ROWS), "s"),
    }
)
Y = X["a"] + 0.1 * X["b"] + 0.1 * RNG.normal(size=ROWS)
DAYS = pd.date_range("2020-01-01", periods=ROWS)
ODD = {
    "n": (np.arange(ROWS), "counter"),
    "shuffled": (RNG.permutation(ROWS) + 1, "counter"),
    "order_id": (RNG.permutation(10**6)[:ROWS], "ids"),
    "comment": ([f"note {row}" for row in range(ROWS)], "ids"),
    "when": (DAYS, "time"),
    "written": (DAYS.strftime("%d/%m/%Y"), "time"),
    "time_s": (np.cumsum(RNG.random(ROWS)), "time"),
    "subject#": (np.arange(ROWS) // 100, "subjects"),
    "Patient": ([f"p{row % 50}" for row in range(ROWS)], "subjects"),
    "depth": (np.where(np.arange(ROWS) == 5, -999, X["b"]), "sentinel"),
    "scaled": (np.exp(-Y), "leak"),
}


def found(X, y, classify=False, **options):
    return [(f.kind, f.columns) for f in inspect_table(X, y, classify=classify, **options)]


@pytest.mark.parametrize("name", ODD)
def test_each_odd_column_gives_its_own_finding_alone(name):
    values, kind = ODD[name]
    table = X.assign(**{name: values})
    assert found(table, Y) == found(pl.from_pandas(table), Y) == [(kind, (name,))]
    assert bool(found(table, Y, split_given=True)) == (kind not in ("time", "subjects"))


def test_a_random_split_is_told_its_option():
    table = X.assign(when=DAYS, user_id=np.arange(ROWS) % 99)
    time, subjects = map(str, inspect_table(table, Y, classify=False))
    assert "cv=TimeSeriesSplit()" in time
    assert "cv_groups" in subjects


def test_parts_that_sum_to_the_target_are_a_leak():
    assert found(X.assign(rest=Y - 3 * X["b"]), Y) == [("leak", ("b", "rest"))]


def test_one_huge_row_is_no_leak():
    spike = 1e6 * (np.arange(500) == 3)
    assert not found(X[:500].assign(flag=spike > 0), Y[:500] + spike)


@pytest.mark.parametrize(
    "leak", [Y, np.where(Y > 0, "refund", "none"), np.where(Y > 0, np.nan, X["a"])]
)
def test_a_column_that_tells_the_class_is_a_leak(leak):
    assert found(X.assign(leak=leak), Y > 0, classify=True) == [("leak", ("leak",))]


def test_a_counter_is_found_in_an_array():
    iris = datasets.load_iris()
    table = np.column_stack([iris.data, np.arange(150)])
    assert ("counter", ("x4",)) in found(table, iris.target, classify=True)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_ordinary_tables_raise_no_alarm(name):
    table, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    assert not found(table, y, classify=name != "diabetes")


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (30, 10), (60, 2000)])
def test_noise_raises_no_alarm(shape):
    rng = np.random.default_rng(1)
    noise, y = rng.normal(size=shape), rng.normal(size=shape[0])
    assert not found(noise, y)
    assert not found(noise, y > 0, classify=True)
    assert not found(X, Y > 0, classify=True)
