import dataclasses
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import netsieve as ns
from search_reference import Refit, Walk, gaussians

STRATEGIES = ["forward", ns.PTA(2, 1), ns.PTA(3, 2), "sffs", "backward", ns.PTA(1, 2)]


def problem(seed, rows=60, columns=24, outputs=1):
    """Overlapping columns, on which removals do happen."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 3))
    Y = np.sin(X @ rng.normal(0, 2, (3, outputs))) + rng.normal(0.5, 0.1, (rows, outputs))
    return gaussians(X, rng.uniform(-1, 1, (columns, 3)), 1.0), Y, rng.uniform(0.2, 3, rows)


def assert_same_walk(path, cost, strategy, size):
    walk = Walk(cost, cost.A.shape[1])
    if strategy == "sffs":
        walk.sffs(size)
    else:
        pta = {"forward": ns.PTA(1, 0), "backward": ns.PTA(0, 1)}.get(strategy, strategy)
        walk.pta(pta.add, pta.remove, size)
    assert path.sizes.tolist() == sorted(walk.best)
    assert (path.n_additions, path.n_removals) == (walk.additions, walk.removals)
    for k, (score, subset) in walk.best.items():
        assert path.subset(k).tolist() == subset
        assert path.score(k) == pytest.approx(score, rel=1e-7)
        assert path.sse(k) == pytest.approx(cost.sse(subset), rel=1e-7)


@pytest.mark.parametrize("strategy", STRATEGIES, ids=str)
@pytest.mark.parametrize(
    ("alpha", "intercept", "outputs"), [(0, True, 1), (0, False, 2), (0.1, True, 3)]
)
@pytest.mark.parametrize("order", "CF")
def test_each_strategy_picks_what_refitting_picks(strategy, alpha, intercept, outputs, order):
    A, Y, weights = problem(outputs, outputs=outputs)
    options = {"alpha": alpha, "fit_intercept": intercept, "sample_weight": weights}
    path = ns.select_columns(np.array(A, order=order), Y, 10, strategy=strategy, **options)
    assert_same_walk(path, Refit(A, Y, weights, "sse", alpha, intercept), strategy, 10)


@pytest.mark.parametrize("strategy", ["forward", ns.PTA(2, 1), "sffs", ns.PTA(1, 2)], ids=str)
@pytest.mark.parametrize(
    ("criterion", "alpha"), [("evidence", 0.02), ("loo", 0), ("loo", 0.02), ("validation", 0.02)]
)
@pytest.mark.parametrize("intercept", [True, False])
def test_criteria_agree_with_their_direct_formulas(strategy, criterion, alpha, intercept):
    A, Y, weights = problem(4, rows=40, columns=10, outputs=2)
    held = (A[25:], Y[25:]) if criterion == "validation" else None
    A, Y, weights = A[:25], Y[:25], weights[:25]
    options = {"alpha": alpha, "fit_intercept": intercept, "sample_weight": weights}
    path = ns.select_columns(
        A, Y, 6, strategy=strategy, criterion=criterion, validation_data=held, **options
    )
    assert_same_walk(path, Refit(A, Y, weights, criterion, alpha, intercept, held), strategy, 6)


def test_the_automatic_ridge_has_nearly_the_most_evidence():
    A, Y, _ = problem(0, rows=100)
    path = ns.select_columns(A, Y, 10, criterion="evidence", strategy="forward")
    cost = Refit(A, Y, np.ones(100), "evidence")
    scores = [dataclasses.replace(cost, alpha=a)(path.subset(10)) for a in np.logspace(-8, 2, 60)]
    assert path.score(10) < min(scores) + 0.5


def test_the_automatic_ridge_finds_a_target_in_small_differences():
    rng = np.random.default_rng(0)
    common, y = rng.normal(size=(2, 300))
    A = np.c_[common, common + 1e-4 * y, common + 1e-4 * rng.normal(size=300)]
    assert ns.select_columns(A, y, 2, criterion="evidence").sse(2) < 0.01 * (y @ y)


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_large_enough_for_forecasts_gets_plain_forward_selection(order):
    A, Y, _ = problem(0, rows=4101, columns=1030)
    one, three = (
        ns.select_columns(np.array(A, order=order), Y, 15, strategy="forward", n_jobs=n)
        for n in (1, 3)
    )
    assert one.sse(15) == three.sse(15)
    left, target, chosen = A - A.mean(0), Y[:, 0] - Y.mean(), []
    for k in range(1, 16):
        gains = (target @ left) ** 2 / np.einsum("ij,ij->j", left, left).clip(1e-20)
        gains[chosen] = 0
        chosen.append(gains.argmax())
        unit = left[:, chosen[-1]] / np.linalg.norm(left[:, chosen[-1]])
        left -= np.outer(unit, unit @ left)
        target = target - unit * (unit @ target)
        assert one.subset(k).tolist() == sorted(chosen)
        assert one.sse(k) == pytest.approx(target @ target)


@pytest.mark.parametrize("criterion", ["evidence", "loo"])
def test_criteria_find_the_columns_that_matter(criterion):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(300, 12))
    y = A[:, [2, 5, 7]] @ [1, -2, 1.5] + rng.normal(0, 0.1, 300)
    path = ns.select_columns(A, y, 12, criterion=criterion)
    assert path.subset(3).tolist() == [2, 5, 7]
    assert 3 <= path.best_size < 12


@pytest.mark.parametrize("strategy", ["forward", ns.PTA(2, 1), "sffs", ns.Swap(2)], ids=str)
@pytest.mark.parametrize("dimensions", [1, 2])
def test_a_smooth_target_is_fitted_to_nine_digits_and_the_error_is_true(strategy, dimensions):
    X = np.random.default_rng(0).uniform(-1, 1, (1000, dimensions))
    y = np.sin(3 * X[:, 0]) * np.cos(2 * X[:, -1]) + X[:, 0] ** 2
    A = gaussians(X, X, 1 / (0.3 * dimensions))
    path = ns.select_columns(A, y, 150, strategy=strategy, fit_intercept=False)
    assert path.sse(path.sizes[-1]) < 1e-9 * (y @ y)
    for k in path.sizes:
        basis = np.linalg.qr(A[:, path.subset(k)])[0]
        true = np.sum((y - basis @ (basis.T @ y)) ** 2)
        assert path.sse(k) == pytest.approx(true, rel=1e-3, abs=1e-20 * (y @ y))


@pytest.mark.parametrize("criterion", ["sse", "evidence", "loo"])
def test_swap_is_never_worse_than_sffs(criterion):
    gains = []
    for seed in range(6):
        A, Y, _ = problem(seed, columns=50)
        sffs = ns.select_columns(A, Y, 12, criterion=criterion)
        swap = ns.select_columns(A, Y, 12, criterion=criterion, strategy=ns.Swap(20))
        assert all(swap.score(k) <= sffs.score(k) for k in sffs.sizes)
        cost = Refit(A, Y, np.ones(60), criterion, swap.alpha)
        assert swap.score(12) == pytest.approx(cost(swap.subset(12)), rel=1e-6)
        gains.append(sffs.score(12) - swap.score(12))
    assert max(gains) > 0


def test_swap_finds_the_best_of_all_subsets_of_a_small_problem():
    A, Y, _ = problem(1, columns=14)
    best = min(itertools.combinations(range(14), 4), key=Refit(A, Y, np.ones(60)))
    assert tuple(ns.select_columns(A, Y, 4, strategy="swap").subset(4)) == best


def test_no_single_exchange_improves_on_swap():
    A, Y, _ = problem(2)
    path, cost = ns.select_columns(A, Y, 8, strategy=ns.Swap(0)), Refit(A, Y, np.ones(60))
    chosen = set(path.subset(8).tolist())
    for old, new in itertools.product(chosen, set(range(24)) - chosen):
        assert cost(chosen - {old} | {new}) > path.sse(8) * (1 - 1e-8)


@pytest.mark.parametrize("strategy", ["forward", "sffs", "swap", "backward"])
def test_a_search_stops_at_the_rank_and_ties_go_to_the_lowest_index(strategy):
    A, Y, _ = problem(0, columns=4)
    padded = np.hstack([A, A, np.ones((60, 1)), np.zeros((60, 1))])
    path = ns.select_columns(padded, Y, 4 if strategy == "backward" else 10, strategy=strategy)
    assert path.sizes[-1] == 4
    assert path.subset(4).tolist() == [0, 1, 2, 3]


def test_whole_weights_are_repeated_rows():
    (A, Y, _), counts = problem(3), np.arange(60) % 3
    weighted = ns.select_columns(A, Y, 8, sample_weight=counts, alpha=0.01)
    repeated = ns.select_columns(A.repeat(counts, 0), Y.repeat(counts, 0), 8, alpha=0.01)
    assert weighted.subset(8).tolist() == repeated.subset(8).tolist()
    assert weighted.sse(8) == pytest.approx(repeated.sse(8))


@pytest.mark.parametrize("criterion", ["sse", "loo"])
@pytest.mark.parametrize("order", "CF")
def test_a_large_search_is_true_and_the_same_for_any_thread_count(criterion, order):
    A, Y, _ = problem(0, rows=1501, columns=403)
    A = np.array(A, order=order)
    one, three = (ns.select_columns(A, Y, 25, criterion=criterion, n_jobs=n) for n in (1, 3))
    assert [one.score(k) for k in one.sizes] == [three.score(k) for k in three.sizes]
    assert one.sse(25) == pytest.approx(Refit(A, Y, np.ones(1501)).sse(one.subset(25)), rel=1e-6)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(1, 25), st.integers(1, 20), st.integers(1, 20)),
    spread=st.sampled_from([0, 3, 30]),
    strategy=st.sampled_from([*STRATEGIES, ns.Swap(3)]),
    criterion=st.sampled_from(["sse", "evidence", "loo"]),
    intercept=st.booleans(),
)
def test_any_shape_rank_and_scale_gives_true_errors(
    seed, shape, spread, strategy, criterion, intercept
):
    rng, (rows, columns, rank) = np.random.default_rng(seed), shape
    plain = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    A, Y = plain * 10 ** rng.uniform(-spread, spread, columns), rng.normal(size=(rows, 1))
    options = {"strategy": strategy, "criterion": criterion, "fit_intercept": intercept}
    path = ns.select_columns(A, Y, rng.integers(1, columns + 1), **options)
    for k in path.sizes:
        assert np.isfinite(path.score(k))
        assert 0 <= path.sse(k) <= np.sum(Y**2) * (1 + 1e-9)
        if criterion != "evidence":
            assert k <= min(rank, rows - intercept)
            true = Refit(plain, Y, np.ones(rows), intercept=intercept).sse(path.subset(k))
            assert path.sse(k) == pytest.approx(true, rel=1e-6, abs=1e-12)


def test_the_path_describes_itself():
    A, Y, _ = problem(0)
    path = pickle.loads(pickle.dumps(ns.select_columns(A, Y, 5, strategy=ns.PTA(2, 1))))
    assert repr(path).startswith("SearchPath by PTA(2, 1) (9 additions, 4 removals)")
    assert path.to_frame()["n_moves"].tolist() == [1, 2, 5, 8, 11]
    with pytest.raises(ValueError, match="no size 6"):
        path.subset(6)
    with pytest.raises(dataclasses.FrozenInstanceError):
        path.alpha = 1.0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": np.where(np.eye(6, 3), np.nan, 1)}, "A contains missing"),
        ({"A": np.where(np.eye(6, 3), np.inf, 1)}, "A contains infinite"),
        ({"A": np.eye(6, 3) * 1e200}, "A contains values past"),
        ({"A": np.ones(6)}, "A must be a dense matrix"),
        ({"A": np.ones((6, 0))}, "A must be a dense matrix"),
        ({"y": np.ones(5)}, "A has 6 rows"),
        ({"y": [np.nan] * 6}, "y contains missing"),
        ({"n_columns": 0}, "at least 1"),
        ({"n_columns": 4}, "at most 3"),
        ({"strategy": "best"}, "strategy must be"),
        ({"criterion": "aic"}, "criterion must be"),
        ({"criterion": "validation"}, "need each other"),
        (
            {"criterion": "validation", "validation_data": (np.eye(2), [1, 2])},
            "columns and outputs",
        ),
        ({"alpha": -1}, "alpha must be"),
        ({"sample_weight": np.zeros(6)}, "all zero"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        ns.select_columns(**{"A": np.eye(6, 3), "y": np.arange(6), "n_columns": 2} | change)


def test_pta_must_grow_or_prune():
    with pytest.raises(ValueError, match="must differ"):
        ns.PTA(2, 2)


@pytest.mark.parametrize("strategy", ["forward", "sffs", ns.PTA(2, 1), ns.Swap(3)])
def test_a_matrix_large_enough_for_forecasts_gets_the_subsets_of_a_small_one(strategy):
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (700, 5))
    kernel = np.exp(-((points[:, None] - points) ** 2).sum(axis=2))
    y = np.sin(points.sum(axis=1)) + 0.1 * rng.normal(size=len(points))
    # Nine copies of each row change no subset's rank among the others.
    tall, targets = np.tile(kernel, (9, 1)), np.tile(y, 9)
    expected = ns.select_columns(kernel, y, 30, strategy=strategy)
    for A, n_jobs in ((tall, 1), (np.asfortranarray(tall), 2)):
        path = ns.select_columns(A, targets, 30, strategy=strategy, n_jobs=n_jobs)
        assert path.subset(30).tolist() == expected.subset(30).tolist()
        assert path.sse(30) == pytest.approx(9 * expected.sse(30), rel=1e-7)
