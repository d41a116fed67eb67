"""Q, and the estimate of a subset's performance."""

import numpy as np
import pytest

import netsieve as ns
from netsieve.datasets import friedman, friedman_performance


def path_by_slopes(slopes, **options):
    """A path that removes the inputs with the least slopes first."""
    X = np.random.default_rng(0).normal(size=(200, len(slopes)))
    network = ns.Network([np.array(slopes, float)[:, None]], [[0.0]])
    return ns.backward_elimination(network, X, network.predict(X), **options)


def worth(columns):
    return float(np.array([0.1, 0.4, 0.3, 0.2])[columns].sum())


def test_q_divides_by_the_best_subset_of_each_size():
    found = ns.quality(path_by_slopes([27, 9, 3, 1]), worth)
    assert found == pytest.approx({4: 1, 3: 0.8 / 0.9, 2: 0.5 / 0.7, 1: 0.1 / 0.4})


def test_the_best_subsets_respect_groups_and_mandatory_inputs():
    path = path_by_slopes([27, 1, 3, 9], groups={"pair": [1, 2]}, keep=[0])
    assert ns.quality(path, worth) == pytest.approx({3: 1, 2: 0.3 / 0.8, 1: 1})


def test_given_optima_are_used_without_a_search():
    path = path_by_slopes(np.arange(1, 31), step=15)
    assert ns.quality(path, len, best={30: 30, 15: 20, 1: 4}) == {30: 1, 15: 0.75, 1: 0.25}
    with pytest.raises(ValueError, match=r"30 inputs.*pass best"):
        ns.quality(path, len)


def test_a_noisy_estimate_never_beats_its_own_optimum():
    rng = np.random.default_rng(0)
    found = ns.quality(path_by_slopes([27, 9, 3, 1]), lambda _: rng.random())
    assert max(found.values()) == found[4] == 1


@pytest.mark.parametrize(
    ("function", "best", "cause"),
    [
        (worth, {4: 1.0}, "no entry for size 3"),
        (worth, [1, 1, 1, 1], "best must map"),
        (lambda _: np.nan, None, "finite number"),
        (lambda _: -0.1, None, "undefined at size 4"),
        ({}, None, "must be a function"),
    ],
)
def test_unusable_performances_are_refused(function, best, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ns.quality(path_by_slopes([27, 9, 3, 1]), function, best=best)


def test_retrained_networks_come_close_to_the_exact_performance():
    (X, y), test = friedman(1500, random_state=0), friedman(20_000, random_state=1)
    model = ns.MLPRegressor(16, "tanh", random_state=0).fit(X, y)
    one, three = (
        ns.retrained_performance(
            model, X, y, validation_data=test, n_networks=3, random_state=0, n_jobs=n_jobs
        )
        for n_jobs in (1, 3)
    )
    for columns in ([], [4], [0, 3], [0, 1, 2, 3]):
        assert one(columns) == pytest.approx(friedman_performance(columns), abs=0.015)
    assert three(["x3", "x0"]) == one([0, 3])
    with pytest.raises(ValueError, match="columns holds the index 10"):
        one([10])
