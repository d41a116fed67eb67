"""The refit of a block's first layer."""

import numpy as np
import pytest
import torch

import netsieve as ns
from netsieve._blocks import sampling
from netsieve._blocks.torch import refining
from pruning_models import MODELS, Custom, built, outputs, table


@pytest.mark.parametrize("name", ["resnet", "gpt2", "llama"])
def test_refitting_the_first_layers_lowers_the_error_on_new_rows(name, monkeypatch):
    monkeypatch.setattr(refining, "_STEPS", 100)
    model, batches = built(name)
    expected, errors = outputs(model, batches[2]), {}
    for refine in ("auto", False):
        small = ns.prune_model(model, batches[:2], keep=0.2, refine=refine).model
        errors[refine] = (outputs(small, batches[2]) - expected).var()
    assert errors["auto"] < 0.8 * errors[False]


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"mlp"}))
def test_every_kind_of_block_can_run_alone(name, monkeypatch):
    reached = []
    monkeypatch.setattr(refining, "_descend", lambda _, start, *rest: reached.append(1) or start)
    model, batches = built(name)
    ns.prune_model(model, batches, keep=0.1, uniform=True)
    assert len(reached) == MODELS[name][2]


def assert_as_without_refining(model, batches):
    a, b = (ns.prune_model(model, batches, keep=0.25, refine=r).model for r in (True, False))
    torch.testing.assert_close(a.state_dict(), b.state_dict(), rtol=0, atol=0)


def test_a_descent_that_gains_nothing_leaves_the_least_squares_fit(monkeypatch):
    monkeypatch.setattr(refining, "_STEPS", 50)
    monkeypatch.setattr(refining, "_RATE", 1e4)
    assert_as_without_refining(*built("residual"))


@pytest.mark.parametrize(
    "between",
    [lambda _, h: h.relu().mean(1), lambda _, h: h.relu().flip(1), lambda _, h: h.roll(1, -2)],
)
def test_a_block_that_mixes_rows_keeps_its_first_layer(between):
    torch.manual_seed(0)
    assert_as_without_refining(Custom(between), table(1500).view(300, 5, 6))


def test_a_chain_of_blocks_keeps_its_first_layers():
    assert_as_without_refining(*built("mlp"))


def test_a_sample_is_bounded_even_and_the_same_for_any_batches(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_ROWS", 500)
    rows, found = np.arange(10_000.0)[:, None], []
    for count in (1, 37):
        sample = sampling.Sample()
        for part in np.array_split(rows, count):
            sample.add(part, part, -part)
        found.append(sample.rows())
    np.testing.assert_array_equal(found[0], found[1])
    inputs, gradients = found[0]
    assert len(np.unique(inputs)) == 500
    assert np.array_equal(inputs, -gradients)
    assert abs(inputs.mean() - 5000) < 400
