import numpy as np
import pytest

import netsieve as ns


def waves(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 3))
    return 10 * X + 3, 5 * np.sin(3 * X[:, 0] + X[:, 1]) + X[:, 2] + rng.normal(0, 0.1, rows)


@pytest.mark.parametrize("activation", ["tanh", "sine"])
@pytest.mark.parametrize(
    "strategy", ["forward", ns.PTA(2, 1), "sffs", ns.Swap(3), ns.PTA(1, 2)], ids=str
)
def test_every_strategy_generalises_and_reports_its_true_error(strategy, activation):
    (X, y), options = waves(400), {"criterion": "sse", "alpha": 0, "random_state": 0}
    fit = ns.SAOCIFRegressor(20, strategy=strategy, activation=activation, **options).fit(X, y)
    assert fit.network_.hidden_layer_sizes == (20,)
    assert fit.network_.activations == (activation,)
    assert np.sum((fit.predict(X) - y) ** 2) == pytest.approx(fit.path_.sse(20))
    assert fit.score(*waves(500, seed=1)) > 0.98


def test_each_step_takes_its_unit_from_fresh_candidates():
    fit = ns.SAOCIFRegressor(8, strategy="forward", n_candidates=30, random_state=0)
    numbers = fit.fit(*waves(200)).path_.subset(8)
    # The draw that sets the ridge comes first.
    assert ((numbers - (30 + 8)) // 30).tolist() == list(range(8))


def test_swap_is_never_worse_than_sffs():
    sffs, swap = (
        ns.SAOCIFRegressor(8, strategy=strategy, random_state=0).fit(*waves(200)).path_
        for strategy in ("sffs", "swap")
    )
    assert swap.score(8) <= sffs.score(8)


@pytest.mark.parametrize("criterion", ["evidence", "loo", "validation"])
def test_criteria_choose_the_size(criterion):
    fit = ns.SAOCIFRegressor(max_neurons=25, criterion=criterion, random_state=0).fit(*waves(300))
    assert fit.n_neurons_ == fit.path_.best_size
    assert fit.score(*waves(500, seed=1)) > 0.98


@pytest.mark.parametrize("alpha", [0, "auto"])
@pytest.mark.parametrize(("X", "y"), [([[1.0]], [2.0]), (np.ones((9, 2)), np.arange(9.0) / 2)])
def test_a_table_that_says_nothing_gives_the_mean(X, y, alpha):
    fit = ns.SAOCIFRegressor(criterion="sse", alpha=alpha, random_state=0).fit(X, y)
    np.testing.assert_allclose(fit.predict(X), 2.0)
