"""The elimination's controls, on linear networks: their best subsets can be enumerated."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from reference import least_squares

NAMES = list("abcdef")


def linear_problem(slopes=(6, 5, 4, 3, 2, 1), seed=0, mixing=0.0):
    rng, count = np.random.default_rng(seed), len(slopes)
    X = rng.normal(size=(2000, count)) @ (np.eye(count) + mixing * rng.normal(size=(count, count)))
    return fitted(X, X @ slopes + 0.1 * rng.normal(size=2000))


def fitted(X, y):
    weights, bias = least_squares(X, y[:, None])
    names = NAMES[: X.shape[1]] if X.shape[1] <= len(NAMES) else None
    return ns.Network([weights], [bias], input_names=names), pd.DataFrame(X, columns=names), y


def r2_of(X, y, columns):
    A = X.to_numpy()[:, list(columns)]
    weights, bias = least_squares(A, y[:, None])
    return 1 - np.var(y - (A @ weights + bias)[:, 0]) / y.var()


def test_the_path_follows_greedy_refitting_and_its_networks_take_only_their_columns():
    model, X, y = linear_problem(mixing=0.6)
    path = ns.backward_elimination(model, X, y, method=ns.methods.PartialRetraining(ridge=0))
    present = set(range(6))
    for size, removed in zip(range(5, 0, -1), path.order, strict=False):
        assert removed == max(present, key=lambda i: r2_of(X, y, present - {i}))
        present.remove(removed)
        assert path.subset(size).tolist() == sorted(present)
        assert path.performance(size) == pytest.approx(r2_of(X, y, present), abs=1e-8)
        measured = path.network(size).performance(X[path.names(size)], y)
        assert measured == pytest.approx(path.performance(size), abs=1e-12)


def test_smallest_counts_the_drop_from_the_full_size():
    path = ns.backward_elimination(*linear_problem())
    assert [path.smallest(drop) for drop in (0, 0.02, 0.07, 1)] == [6, 5, 4, 1]
    with pytest.raises(ValueError, match=r"no size 7; its sizes are \[6, 5"):
        path.network(7)


def test_groups_leave_together_and_mandatory_inputs_stay():
    path = ns.backward_elimination(*linear_problem(), groups={"pair": ["e", 3]}, keep=["f"])
    assert path.input_names == ("a", "b", "c", "pair", "f")
    assert path.subset(4).tolist() == [0, 1, 2, 5]
    assert (path.sizes.tolist(), path.names(1)) == ([5, 4, 3, 2, 1], ["f"])


def test_inputs_leave_by_relevance_over_cost_and_the_dearer_duplicate_first():
    path = ns.backward_elimination(*linear_problem(), costs={"a": 100})
    assert (path.order[0], path.cost(6), path.cost(5)) == (0, 105, 5)
    _, X, y = linear_problem((1, 1))
    twins = fitted(X.to_numpy()[:, [0, 0, 1]], y)
    assert ns.backward_elimination(*twins, costs=[1, 2, 1]).order[0] == 1
    assert ns.backward_elimination(*twins, costs=[2, 1, 1]).order[0] == 0


@pytest.mark.parametrize("seed", range(8))
def test_the_best_subset_within_a_budget_is_the_enumerated_one(seed):
    model, X, y = linear_problem(seed=seed)
    costs = np.random.default_rng(seed).integers(1, 9, 6)
    budget = costs.sum() // 2
    subsets = (s for size in range(1, 7) for s in combinations(range(6), size))
    best = max(r2_of(X, y, s) for s in subsets if costs[list(s)].sum() <= budget)
    path = ns.backward_elimination(
        model, X, y, costs=costs, budget=budget, method=ns.methods.PartialRetraining(ridge=0)
    )
    size = path.best_within(budget)
    assert costs[path.subset(size)].sum() <= budget
    assert path.performance(size) == pytest.approx(best, abs=1e-8)


def test_floating_lets_a_removed_input_return():
    gains = []
    for seed in range(10):
        problem = linear_problem(seed=seed, mixing=1.0)
        plain, floating = (ns.backward_elimination(*problem, floating=on) for on in (False, True))
        gains += [floating.performance(k) - plain.performance(k) for k in plain.sizes]
    assert min(gains) > -1e-9
    assert max(gains) > 1e-3


@pytest.mark.parametrize(("step", "sizes"), [(4, [6, 2, 1]), (0.5, [6, 3, 2, 1])])
def test_step_sets_the_sizes(step, sizes):
    path = ns.backward_elimination(*linear_problem(), step=step)
    assert (path.sizes.tolist(), path.names(2)) == (sizes, ["a", "b"])


def test_a_long_step_does_not_drop_both_duplicates():
    _, X, y = linear_problem((5, 0.1, 0.1, 0.1))
    path = ns.backward_elimination(*fitted(X.to_numpy()[:, [0, 0, 1, 2, 3]], y), step=3)
    assert path.performance(2) > 0.99


def test_stand_ins_name_straight_and_curved_twins():
    a, b, e = np.random.default_rng(0).normal(size=(3, 2000))
    model, X, y = fitted(np.column_stack([a, b, 2 * a - b, b * b, e]), a + 3 * b)
    found = ns.backward_elimination(model, X, y, keep=["a", "b"]).stand_ins(2)
    assert (set(found["c"].inputs), found["d"].inputs, found["e"].inputs) == (
        {"a", "b"},
        ("b",),
        (),
    )
    assert (found["c"].r2, found["d"].r2, found["e"].r2) == pytest.approx((1, 1, 0), abs=1e-3)
    assert ns.input_relevance(model, X, y).stand_in("d").inputs == ("b",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["A"]}, "did you mean 'a'"),
        ({"keep": [6]}, "6 columns"),
        ({"groups": {"g": ["a", "b"], "h": ["b"]}}, "two groups"),
        ({"groups": {"a": ["b", "c"]}}, "rename"),
        ({"costs": {"a": 0}}, "above 0"),
        ({"costs": [1, 2]}, "2 entries"),
        ({"budget": 1, "keep": ["a", "b"]}, "does not pay"),
        ({"step": 0}, "step"),
        ({"step": 2, "floating": True}, "step=1"),
        ({"method": "shapley"}, "method must be"),
        ({"validation_data": (np.zeros((3, 2)), np.zeros(3))}, "in validation_data"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ns.backward_elimination(*linear_problem(), **options)


def test_a_group_has_its_own_price_or_its_columns_sum():
    table = np.random.default_rng(0).normal(size=(200, 4))
    model, X, y = fitted(table, table.sum(1))

    def cost(costs):
        return ns.backward_elimination(model, X, y, groups={"g": list("abc")}, costs=costs).cost(2)

    assert (cost({"d": 2}), cost({"g": 5}), cost({"a": 5}), cost([1, 2, 3, 4])) == (3, 6, 8, 10)
    with pytest.raises(ValueError, match="both the group 'g' and a column"):
        cost({"g": 5, "a": 2})
