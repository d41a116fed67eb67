import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import d2_absolute_error_score, d2_log_loss_score, r2_score

from netsieve._base.types import Data
from netsieve._data.targets import plain_target
from netsieve._teachers.made_rows import MadeRows
from netsieve._validation.judge import Design, ErrorJudge, t_quantile
from netsieve._validation.row_errors import mean_and_variance


def judged(
    X, y, reference, candidate, *, loss="squared_error", weights=None, clusters=None, design=None
):
    classes = [0, 1] if y.dtype == bool else None
    target, outputs = plain_target(1, classes), X @ np.array([reference, candidate], float).T
    outputs = 1 / (1 + np.exp(-outputs)) if classes else outputs
    data = Data(X, y[:, None].astype(float), weights, target.link, clusters)
    judge = ErrorJudge(data, target, loss, outputs[:, :1], outputs[:, :1], design)
    return judge.verdict(outputs[:, 1:])


def test_the_judges_performance_is_scikit_learns():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(201, 2)), rng.uniform(0.5, 2, 201)
    y = X @ [2, 1] + rng.normal(size=201)
    for labels, predicted, loss, score in [
        (y, 2 * X[:, 0], "squared_error", r2_score),
        (y, 2 * X[:, 0], "absolute_error", d2_absolute_error_score),
        (y > 0, 1 / (1 + np.exp(-2 * X[:, 0])), "squared_error", d2_log_loss_score),
    ]:
        verdict = judged(X, labels, [2, 1], [2, 0], loss=loss, weights=weights)
        assert verdict.performance == pytest.approx(score(labels, predicted, sample_weight=weights))
        full = X @ [2, 1] if labels.dtype != bool else 1 / (1 + np.exp(-X @ [2, 1]))
        lost = score(labels, full, sample_weight=weights) - verdict.performance
        assert verdict.observed == pytest.approx(lost)


@pytest.mark.parametrize("rows", [60, 1000])
def test_the_interval_covers_the_true_loss_of_a_teacher_that_is_somewhat_wrong(rows):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(200):
        slope, X = 0.15 + 0.04 * rng.normal(), rng.normal(size=(rows, 2))
        y = X @ [1, slope] + rng.normal(size=rows)
        verdict = judged(X, y, [1, 0.15], [1, 0])
        truth = (slope**2 - (slope - 0.15) ** 2) / (2 + slope**2)
        covered.append(verdict.low <= truth <= verdict.high)
        losses = ((y - X[:, 0]) ** 2 - (y - X @ [1, 0.15]) ** 2) / y.var()
        widths.append((verdict.high - verdict.low) / (2 * 1.645 * stats.sem(losses)))
    assert np.mean(covered) >= 0.85
    assert np.mean(widths) < (0.8 if rows == 60 else 1.05)


def test_few_rows_that_happen_to_fit_well_do_not_narrow_the_interval():
    X = np.column_stack([np.arange(6.0) - 2.5, [1, -1, 1, -1, 0, 0]])
    clean = X @ [1, 0.3]

    def width(noise):
        verdict = judged(X, clean + noise, [1, 0.3], [1, 0], design=Design(fitted=24))
        return verdict.high - verdict.low

    # The same errors, on the rows where the candidate agrees and on those where it does not.
    lucky, even = (
        np.array([0.01, 0.01, -0.01, -0.01, 1, -1]),
        0.58 * np.array([1, 1, -1, -1, 1, -1]),
    )
    assert width(lucky) > width(even) / 2


def test_enough_labels_overrule_a_teacher_that_fits_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    verdict = judged(X, X[:, 0] + 0.3 * rng.normal(size=2000), [1, 0.3], [1, 0])
    assert verdict.low < -0.09 / 1.09 < verdict.high < 0


def test_copies_of_the_rows_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 2))
    y, thrice = X @ [1, 0.2] + rng.normal(size=80), np.tile(np.arange(80), 3)
    once = judged(X, y, [1, 0.2], [1, 0])
    assert judged(X[thrice], y[thrice], [1, 0.2], [1, 0], clusters=thrice) == pytest.approx(once)


def test_the_variance_of_a_mean_and_the_t_quantile_are_the_textbooks():
    values = np.random.default_rng(0).normal(size=30)
    expected = (values.mean(), values.var(ddof=1) / 30)
    assert mean_and_variance(values, None, np.arange(30)) == pytest.approx(expected)
    for freedom in (4, 9, 100):
        assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.95, freedom), rel=0.01)


def test_made_rows_keep_linear_dependence_ranges_and_discrete_values():
    rng = np.random.default_rng(0)
    a, b = rng.exponential(size=(2, 300))
    X = np.column_stack([a, b, a - 2 * b, rng.integers(3, size=300)])
    made = MadeRows.between(X, rng).mix(X)
    np.testing.assert_allclose(made[:, 2], made[:, 0] - 2 * made[:, 1], atol=1e-12)
    assert ((made >= X.min(axis=0)) & (made <= X.max(axis=0))).all()
    assert set(made[:, 3]) == {0, 1, 2}
    assert len(np.unique(made[:, 0])) > 10 * len(X)
