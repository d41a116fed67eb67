"""The pictures hold the results' own numbers and names."""

import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import netsieve as ns

matplotlib.use("Agg")

NAMES = ["$x^$", "the temperature of the boiler in the north wing, sensor 1", "<b>", "noise"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def data():
    X = np.random.default_rng(0).normal(size=(400, 4))
    return pd.DataFrame(X, columns=NAMES), X @ [1.0, 2.0, 3.0, 0.0]


@pytest.fixture(scope="module")
def result(data):
    return ns.shrink(*data, random_state=0)


def drawn(ax):
    """Drawing fails if a name is taken for a formula."""
    ax.figure.canvas.draw()
    return ax


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_relevance_is_sorted_with_error_bars(result, data):
    relevance = ns.input_relevance(result.full_network, *data)
    ax, order = drawn(relevance.plot()), [2, 1, 0, 3]
    assert labels(ax) == ["<b>", "the temperature … wing, sensor 1", "$x^$", "noise"]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], relevance.scores[order])
    spans = [np.ptp(segment[:, 0]) for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(spans, 2 * relevance.stderr[order])


def test_of_many_long_names_the_first_are_shown_and_told_apart():
    names = tuple(f"{'a' * 30}{index}{'b' * 30}" for index in range(100))
    ax = drawn(ns.Stability(names, np.linspace(0, 1, 100), ()).plot())
    assert len(set(labels(ax))) == len(ax.patches) == 40
    assert ax.patches[0].get_width() == 1
    assert "40 of 100" in ax.get_ylabel()


def test_elimination_marks_the_choice_on_the_given_axes(result):
    path, (_, ax) = result.path, plt.subplots()
    assert drawn(path.plot(ax, chosen=3)) is ax
    assert ax.lines[0].get_xydata().tolist() == [[k, path.performance(k)] for k in path.sizes]
    assert ax.collections[0].get_offsets().tolist() == [[3, path.performance(3)]]
    with pytest.raises(ValueError, match="no size 9"):
        path.plot(chosen=9)


def test_searches_share_axes_and_are_named_by_strategy(data):
    paths = [
        ns.select_columns(data[0].to_numpy(), data[1], 2, strategy=s) for s in ("forward", "sffs")
    ]
    ax = drawn(paths[1].plot(paths[0].plot()))
    assert [text.get_text() for text in ax.get_legend().texts] == [p.strategy for p in paths]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert ax.lines[1].get_xydata().tolist() == [[k, paths[1].sse(k)] for k in paths[1].sizes]


def test_both_networks_are_drawn_with_every_unit(result):
    ax = drawn(result.plot())
    before, after = result.full_network.hidden_layer_sizes, result.network.hidden_layer_sizes
    assert [len(dots.get_offsets()) for dots in ax.collections] == [4, *before, 1, 3, *after, 1]
    texts = [text.get_text() for text in ax.texts]
    assert (texts.count("$x^$"), texts.count("noise")) == (2, 1)


def test_without_matplotlib_the_message_says_what_to_install(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        result.plot()
