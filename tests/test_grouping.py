"""Which rows are found to belong together, and that splits keep them so."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, TimeSeriesSplit

from netsieve._base.types import Data
from netsieve._data.table import Table
from netsieve._estimators.base import prepare
from netsieve._validation.grouping import SideColumns, TimeOrder
from netsieve._validation.splits import deal, given_splits, hold_out, sample
from rows import drifting, medical, visits

SEEDS = pytest.mark.parametrize("seed", range(4))


def grouping_of(X, y, **options):
    return prepare(X, y, None, classify=np.asarray(y).dtype == bool, **options).grouping


def together(labels):
    return np.asarray(labels) == np.asarray(labels)[:, None]


@SEEDS
@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_copies_are_found_also_when_they_are_not_exact(seed, jitter):
    rng = np.random.default_rng(seed)
    originals = rng.integers(150, size=600)
    X = rng.normal(size=(150, 5))[originals] + jitter * rng.normal(size=(600, 5))
    found = grouping_of(X, rng.normal(size=150)[originals])
    np.testing.assert_array_equal(together(found.clusters), together(originals))


@SEEDS
def test_copies_among_few_values_are_told_by_a_target_that_repeats(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(3, size=(150, 2)), rng.normal(size=150)
    found = grouping_of(np.tile(X, (4, 1)), np.tile(y, 4))
    np.testing.assert_array_equal(together(found.clusters), together(np.tile(np.arange(150), 4)))


def test_copies_become_the_weight_of_one_row():
    rng = np.random.default_rng(0)
    rows = np.r_[np.arange(50), 3, 3, 7]
    X, y = rng.normal(size=(50, 3))[rows], rng.normal(size=50)[rows]
    weights = prepare(X, y, np.arange(53.0), classify=False).data.weights
    np.testing.assert_allclose(weights / weights[1], np.r_[np.bincount(rows, range(53)), 0, 0, 0])


@SEEDS
def test_rows_that_agree_by_chance_are_independent(seed):
    rng = np.random.default_rng(seed)
    bits, amounts = rng.integers(2, size=(400, 3)), rng.exponential(size=400)
    postcodes = rng.integers(40, size=400)
    places = pd.DataFrame({"postcode": postcodes, "city": postcodes // 4}).astype("category")
    for X, y in [
        medical(seed),
        (bits, bits[:, 0] != bits[:, 1]),
        (bits, amounts * (rng.random(400) < 0.5)),
        (places, rng.normal(size=40)[postcodes]),
        (places, rng.normal(size=40)[postcodes] + amounts),
    ]:
        assert grouping_of(X, y).kind == "rows"


@SEEDS
@pytest.mark.parametrize("subjects", [60, 300])
def test_the_visits_of_one_subject_are_a_cluster_with_no_column_to_say_so(seed, subjects):
    X, y, subject = visits(seed, subjects)
    found = grouping_of(X, y)
    assert found.kind == "clusters"
    assert together(found.clusters)[together(subject)].mean() > 0.98
    assert len(set(found.clusters)) > 0.7 * subjects


def test_traits_that_change_only_together_give_subjects_away():
    X, y, subject = visits(0, spread=0)
    X[["c", "d", "e"]] = np.random.default_rng(1).normal(size=(len(y), 3))
    np.testing.assert_array_equal(together(grouping_of(X, y).clusters), together(subject))


def test_a_category_that_names_subjects_stays_an_input_and_a_number_is_a_group():
    X, y, subject = visits(0, spread=0.5)
    for name in ("patient", "city"):
        found = grouping_of(X.assign(**{name: [f"s{s}" for s in subject]}), y)
        assert (found.category, found.clusters) == (name, None)
        assert (together(found.for_new_subjects().clusters) == together(subject)).all()
    side = SideColumns(Table.of({"patient": subject}))
    for found in (grouping_of(X.assign(patient=subject), y), grouping_of(X, y, cv_groups=side)):
        assert (found.kind, found.column) == ("subjects", "patient")
        assert (together(found.clusters) == together(subject)).all()


@SEEDS
def test_independent_rows_of_many_shapes_are_left_alone(seed):
    rng = np.random.default_rng(seed)
    line, classes = np.linspace(0, 6, 600), np.repeat([0, 1], 300)
    grid = np.stack(np.meshgrid(line[::20], line[::30]), axis=-1).reshape(-1, 2)
    plane, noise = rng.uniform(size=(600, 2)), rng.normal(size=(600, 8))
    hours = rng.integers(24, size=600) * np.pi / 12
    for X, y in [
        (noise, noise[:, 0]),
        (np.exp(3 * noise[:, :3]), noise[:, 0]),
        (np.c_[plane, np.sin(9 * plane).sum(axis=1)], plane[:, 0]),
        (noise[np.argsort(noise[:, 0])], np.sort(noise[:, 0])),
        (noise + 9 * classes[:, None], classes == 1),
        (np.c_[line, line**2], np.sin(line)),
        (grid, np.sin(grid).sum(axis=1)),
        (np.c_[np.sin(hours), np.cos(hours), noise], hours),
        (noise[:40], noise[:40, 0]),
    ]:
        assert grouping_of(X, y).kind == "rows"


@pytest.mark.parametrize("form", ["dates", "periods", "column", "text", "seconds", "shuffled"])
def test_drifting_rows_with_a_time_are_cut_into_stretches_of_it(form):
    X, y = drifting(0, 500)
    days = pd.date_range("2020-01-01", periods=500, tz="UTC" if form == "column" else None)
    order = np.random.default_rng(0).permutation(500) if form == "shuffled" else np.arange(500)
    X = {
        "periods": lambda: X.set_axis(days.to_period("D")),
        "column": lambda: X.assign(when=days),
        "text": lambda: X.assign(when=days.strftime("%d/%m/%Y")),
        "seconds": lambda: X.assign(time=np.arange(500) * 0.5),
    }.get(form, lambda: X.set_axis(days))()
    found = grouping_of(X.iloc[order], y[order])
    assert found.kind == "time"
    np.testing.assert_array_equal(found.clusters, order // 50)


def test_a_series_is_found_without_a_time_and_a_date_alone_changes_nothing():
    X, y = drifting(0, 500)
    assert grouping_of(X, y).kind == "time"
    X, y = drifting(0, 3000)
    assert grouping_of(X.diff(8)[8:], y[8:] - y[:-8]).kind == "stretches"
    noise = np.random.default_rng(0).normal(size=500)
    dated = pd.DataFrame({"x": noise}, pd.date_range("2020-01-01", periods=500))
    assert grouping_of(dated, noise).kind == "rows"
    assert grouping_of(dated, noise, cv_groups=TimeOrder(dated.index)).kind == "time"


def test_given_groups_win_and_are_joined_where_they_share_a_copy():
    X, y = drifting(0, 300)
    X.iloc[299], groups = X.iloc[0], np.arange(300) // 10
    found = grouping_of(X, y, cv_groups=groups)
    np.testing.assert_array_equal(together(found.clusters), together(groups % 29))
    with pytest.raises(ValueError, match="cv_groups has 3 entries, but X has 300 rows"):
        grouping_of(X, y, cv_groups=[1, 2, 3])


@SEEDS
@pytest.mark.parametrize("link", ["identity", "softmax"])
def test_no_split_parts_a_cluster(seed, link):
    rng = np.random.default_rng(seed)
    clusters, targets = rng.integers(60, size=200), np.eye(3)[rng.integers(3, size=200)]
    data = Data(targets, targets, (rng.random(200) < 0.9) * 1.0, link, clusters)
    folds = deal(data, 5, rng)
    assert together(folds)[together(clusters)].all()
    assert len(set(folds)) == 5
    for fitted, held in [
        hold_out(data, 0.2, rng),
        *given_splits(KFold(2), targets, folds, None, data),
    ]:
        assert len(held) > 1
        assert not set(clusters[fitted]) & set(clusters[held])
        assert data.weights[np.r_[fitted, held]].all()


def test_folds_share_each_class_and_the_first_never_takes_a_classs_only_row():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [50, 1, 10])
    folds = deal(Data(rng.normal(size=(61, 2)), np.eye(3)[labels], None, "softmax"), 5, rng)
    assert np.bincount(folds[labels == 0]).tolist() == [10] * 5
    assert np.bincount(folds[labels == 2]).tolist() == [2] * 5
    assert folds[50] != 0


def test_a_splitter_does_not_see_the_rows_of_no_weight():
    X = np.arange(100.0)[:, None]
    data, cv = Data(X, X, (X[:, 0] < 80) * 1.0, "identity"), TimeSeriesSplit()
    for ours, plain in zip(given_splits(cv, X, X, None, data), cv.split(X[:80]), strict=True):
        np.testing.assert_array_equal(np.r_[ours], np.r_[plain])
        assert len(ours[1]) == len(plain[1])


def test_a_sample_keeps_every_rare_row_and_the_classes_shares():
    targets = (np.arange(50_000) % 1000 == 0)[:, None] * 1.0
    some = sample(Data(targets, targets, None, "logistic"), 2000, np.random.default_rng(0))
    assert (len(some.targets), some.targets.sum()) == (2000, 50)
    assert np.average(some.targets[:, 0], weights=some.weights) == pytest.approx(0.001)
