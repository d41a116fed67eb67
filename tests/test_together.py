"""Rows that belong together never fall on both sides of a split, in any public entry point.

Every split ends in the core, as rows to fit beside rows to watch, or at a judge. Each table here
carries its rows' families in a way that survives encoding, so both can be listened to.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold

import netsieve as ns
from cli_support import run, write
from netsieve import _core
from netsieve._significance.splitting import Folds
from netsieve._validation.plan import Plan

pytestmark = pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
FAMILIES, SIZE = 60, 5


def table(kind, seed):
    """The target is a family's own, and is spaced so that it names the family at any scale."""
    rng = np.random.default_rng(seed)
    family = rng.permutation(np.arange(FAMILIES * SIZE) % FAMILIES)
    spread = {"copies": 0, "clusters": 0.02}.get(kind, 2)
    values = rng.normal(size=(FAMILIES, 4))[family] + spread * rng.normal(size=(len(family), 4))
    X, y = pd.DataFrame(values, columns=list("abcd")), rng.normal(size=FAMILIES)[family]
    X = X.assign(user_id=family + 100) if kind == "named" else X
    return X, y, family, {"cv_groups": family} if kind == "given" else {}


@pytest.fixture
def splits(monkeypatch):
    """For each split of real rows, the two sides' targets."""
    heard = []

    def hear(fitted, held):
        # A teacher's predictions differ in every row; a family's labels do not.
        if held is not None and len(np.unique(fitted.targets)) <= 2 * FAMILIES:
            heard.append([side.targets[side.counted, 0] for side in (fitted, held)])

    def listen(owner, name, sides):
        original = getattr(owner, name)

        def listener(*arguments, **options):
            result = original(*arguments, **options)
            for pair in sides(result, *arguments):
                hear(*pair)
            return result

        monkeypatch.setattr(owner, name, listener)

    listen(_core, "train", lambda _, tasks, __: [(t.data, t.validation) for t in tasks])
    listen(_core, "refine", lambda _, tasks, *__: [task[1:] for task in tasks])
    listen(_core, "select_units", lambda _, __, data, held, *___: [(data, held)])
    listen(_core, "grow_units", lambda _, __, data, held, *___: [(data, held)])
    listen(
        Plan,
        "_split",
        lambda split, plan, *_: [
            (plan.data.rows(split.training), split.judged.labels(plan.target))
        ],
    )
    listen(
        Folds,
        "of",
        lambda folds, data, *_: [
            map(data.rows, pair) for pair in zip(folds.trains, folds.tests, strict=True)
        ],
    )
    return heard


def fitting(kind, **options):
    return lambda X, y, **given: kind(random_state=0, **options).fit(X, y, **given)


def relevance(method):
    def call(X, y):
        model = ns.MLPRegressor(4, early_stopping=False, max_iter=5, random_state=0).fit(X, y)
        return ns.input_relevance(model.network_, X, y, method=method, random_state=0)

    return call


def command(name):
    def call(X, y, cv_groups=None):
        given = [] if cv_groups is None else ["--split-by", "g"]
        rows = X.assign(y=y) if cv_groups is None else X.assign(y=y, g=cv_groups)
        assert run(name, write(FOLDER[0], rows), "--target", "y", *given).status == 0

    return call


FOLDER = []
CALLS = {
    "mlp": fitting(ns.MLPRegressor, hidden_layer_sizes=4),
    "rbf": fitting(ns.RBFRegressor, max_neurons=5),
    "rbf by validation": fitting(ns.RBFRegressor, n_neurons=3, criterion="validation"),
    "saocif": fitting(ns.SAOCIFRegressor, max_neurons=5, criterion="validation"),
    "selector": fitting(ns.InputSelector, n_networks=2),
    "shrink": fitting(ns.ShrinkRegressor),
    "shrink in folds": fitting(ns.ShrinkRegressor, cv=4),
    "shrink from ours": fitting(ns.ShrinkRegressor, model=ns.MLPRegressor(4)),
    "significance": lambda X, y, **given: ns.significance(X, y, random_state=0, **given),
    "full retraining": relevance("full_retraining"),
    **{f"netsieve {name}": command(name) for name in ("rank", "shrink", "rbf")},
}


@pytest.mark.parametrize("kind", ["copies", "clusters", "named", "given"])
@pytest.mark.parametrize("name", CALLS)
def test_no_split_parts_a_family(name, kind, splits, tmp_path):
    if (name, kind) == ("full retraining", "given"):
        pytest.skip("it takes no groups")
    FOLDER[:] = [tmp_path]
    X, y, _, given = table(kind, len(name))
    CALLS[name](X, y, **given)
    assert splits
    for fitted, held in splits:
        assert not np.isclose(fitted[:, None], held, 0, 1e-12).any()


class Listening(RegressorMixin, BaseEstimator):
    heard = []  # noqa: RUF012

    def fit(self, X, y):
        self.seen_ = set(np.round(y, 9))
        return self

    def predict(self, X):
        return np.asarray(X)[:, 0]

    def score(self, X, y):
        self.heard.append(self.seen_ & set(np.round(y, 9)))
        return 0.0


@pytest.mark.parametrize("call", [ns.shrink, ns.significance])
def test_groups_reach_a_splitter_inside_the_users_model(call):
    X, y, _, given = table("given", 0)
    Listening.heard.clear()
    call(X, y, model=GridSearchCV(Listening(), {}, cv=GroupKFold(3)), random_state=0, **given)
    assert Listening.heard
    assert not any(Listening.heard)


@pytest.mark.parametrize("call", [ns.shrink, ns.significance])
def test_a_splitter_that_knows_nothing_of_groups_cannot_part_them(call, splits):
    X, y, _, given = table("given", 0)
    call(X, y, model=Ridge(), cv=KFold(shuffle=True, random_state=0), random_state=0, **given)
    assert not any(set(fitted) & set(held) for fitted, held in splits[:1])
    assert splits
