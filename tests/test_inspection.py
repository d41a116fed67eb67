"""Columns that give the target away are found, and ordinary tables raise no alarm."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import datasets

from netsieve._data.inspection import find_leaks
from netsieve._data.table import Table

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


def found(X, y, classify=False):
    leaks = find_leaks(X, y, classify=classify, among=Table.of(X).labels)
    return [(leak.kind, leak.columns) for leak in leaks]


def test_a_column_in_the_targets_order_is_a_leak():
    table = X.assign(scaled=np.exp(-Y))
    assert found(table, Y) == found(pl.from_pandas(table), Y) == [("leak", ("scaled",))]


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
