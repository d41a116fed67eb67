"""prune_model's choices and repairs, against plain references, and its options."""

import copy
import pickle
import warnings
import weakref

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

import netsieve as ns
from netsieve import _core
from netsieve._base.types import Runtime
from pruning_models import WIDTH, Custom, Residual, brief_refining, built, outputs, table  # noqa: F401

pytestmark = [
    pytest.mark.usefixtures("brief_refining"),
    pytest.mark.filterwarnings("ignore:.*without gradients"),
]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def relu_block(width=WIDTH):
    return Custom(lambda _, h: h.relu(), width)


def without_gradients(model, batch):
    with torch.no_grad():
        return model(batch)


def assert_same(a, b):
    assert a.blocks == b.blocks
    torch.testing.assert_close(a.model.state_dict(), b.model.state_dict(), rtol=1e-3, atol=1e-4)


def least_squares_error(units, targets):
    design = np.column_stack([units, np.ones(len(units))])
    return np.square(targets - design @ np.linalg.lstsq(design, targets)[0]).sum()


def test_the_elimination_is_that_of_refitting_every_candidate():
    rng = np.random.default_rng(0)
    units = np.tanh(rng.normal(size=(200, 4)) @ rng.normal(size=(4, 12)))
    weights = rng.normal(size=(12, 3))
    centred = units - units.mean(axis=0)
    readers = [(centred.T @ centred, weights.copy(), range(12))]
    order, costs = _core.eliminate_groups(readers, [1] * 12, 1, Runtime(1))
    left = list(range(12))
    for unit, total in zip(order, np.cumsum(costs), strict=True):
        rests = {j: [k for k in left if k != j] for j in left}
        errors = {j: least_squares_error(units[:, r], units @ weights) for j, r in rests.items()}
        assert unit == min(errors, key=errors.get)
        assert total == pytest.approx(errors[unit], rel=1e-6)
        left.remove(unit)


@pytest.mark.parametrize("bias", [True, False])
def test_the_repair_is_the_least_squares_fit(bias):
    model, x = Custom(lambda _, h: h.relu() + 5, last=nn.Linear(WIDTH, 3, bias)), table(5000)
    result = ns.prune_model(model, x, keep=0.5, forward=without_gradients)
    units = outputs(model.first, x).relu()[:, result.blocks["first"].kept].double() + 5
    design = torch.column_stack([units, torch.ones(len(x))]) if bias else units
    targets = outputs(model, x).double()
    least = (design @ torch.linalg.lstsq(design, targets).solution - targets).square().sum()
    assert (outputs(result.model, x) - targets).square().sum() < 1.03 * least


def test_the_error_is_that_of_examples_which_the_repair_did_not_see():
    model, x = relu_block(), table()
    result = ns.prune_model(model, x, keep=0.5)
    full, small = (outputs(each, x[1::10]) for each in (model, result.model))
    expected = (small - full).square().sum() / (full - full.mean(0)).square().sum()
    assert result.error == pytest.approx(float(expected), rel=1e-3)
    x[1::10] *= 3
    assert_same(ns.prune_model(model, x, keep=0.5), result)


@pytest.mark.parametrize("forward", [None, without_gradients])
def test_a_block_that_matters_less_gives_up_more_units(forward):
    class Sum(Residual):
        def forward(self, x):
            return self.blocks[0](x) + 0.01 * self.blocks[1](x)

    model, x = Sum(), table(600)
    free, equal = (
        ns.prune_model(model, x, keep=0.5, uniform=each, forward=forward) for each in ("auto", True)
    )
    assert [block.width for block in equal.blocks.values()] == [12, 12]
    assert free.blocks["blocks.0.0"].width >= 22
    assert free.error < equal.error / 10


def test_units_are_judged_by_the_models_outputs_and_not_the_blocks():
    block = relu_block(8)
    block.last.weight.data = torch.block_diag(torch.ones(1, 4), 3 * torch.ones(2, 4))
    result = ns.prune_model(block, table(600), keep=0.5, forward=lambda m, x: m(x)[:, 0] * 1e3)
    assert result.blocks["first"].kept == (0, 1, 2, 3)


@pytest.mark.parametrize("name", ["bert", "gpt2", "encoder", "encoder, tokens first"])
def test_what_padding_holds_changes_nothing(name):
    model, batches = built(name)
    others = copy.deepcopy(batches)
    for batch in others:
        if isinstance(batch, dict):
            batch["input_ids"][batch["attention_mask"] == 0] = 7
        else:
            batch[0][batch[2].T if "first" in name else batch[2]] = 9.0
    forwards = [None, lambda model, batch: outputs(model, batch)]
    for forward in forwards:
        a, b = (ns.prune_model(model, x, keep=0.5, forward=forward) for x in (batches, others))
        assert_same(a, b)
        assert a.error == pytest.approx(b.error, rel=1e-3)


def test_a_decoders_tokens_are_not_masked_by_the_encoders_padding():
    model, batches = built("t5")
    batch = {name: values[:3] for name, values in batches[0].items()}
    batch["attention_mask"] = (torch.arange(10) < 2).long().expand(3, 10)
    for part, rows in (("encoder", 4), ("decoder", 20)):
        with pytest.warns(UserWarning, match=f"only {rows} calibration rows for the 24 units"):
            ns.prune_model(model, batch, keep=0.5, blocks=part)


def test_the_form_of_the_batches_does_not_matter():
    model, x = relu_block(), table(3000)
    expected = ns.prune_model(model, [x], keep=0.5)
    for batches in [
        x.numpy(),
        iter(x.split(700)),
        [(part,) for part in x.split(70)],
        [{"x": part} for part in x.split(500)],
        DataLoader(TensorDataset(x, torch.zeros(3000)), 256),
    ]:
        assert_same(ns.prune_model(model, batches, keep=0.5), expected)
    named = [{"rows": part, "source": "a file"} for part in x.split(500)]
    assert_same(ns.prune_model(model, named, keep=0.5, forward=lambda m, b: m(b["rows"])), expected)


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_the_callers_gradient_mode_does_not_matter(context):
    model, x = relu_block(), table()
    with context():
        result = ns.prune_model(model, x.clone(), keep=0.5)
    assert_same(result, ns.prune_model(model, x, keep=0.5))
    result.model(x).sum().backward()


def test_batches_are_let_go_as_they_pass():
    references = []

    def stream():
        for _ in range(30):
            assert sum(reference() is not None for reference in references) <= 3
            batch = table(100)
            references.append(weakref.ref(batch.untyped_storage()))
            yield batch

    ns.prune_model(relu_block(), stream(), keep=0.5)
    assert len(references) == 30


def test_the_thread_count_changes_no_bit():
    model, x = relu_block(300), table(1500)
    one, three = (ns.prune_model(model, x, keep=0.3, n_jobs=n).model for n in (1, 3))
    torch.testing.assert_close(one.state_dict(), three.state_dict(), rtol=0, atol=0)


def test_an_interrupt_at_any_run_leaves_the_original_whole():
    model, x = built("mlp")[0].train(), table()
    before = copy.deepcopy(model.state_dict())
    for last in range(8):
        countdown = iter(range(last))

        def forward(model, batch, countdown=countdown):
            if next(countdown, None) is None:
                raise KeyboardInterrupt
            return model(batch)

        with pytest.raises(KeyboardInterrupt):
            ns.prune_model(model, x, keep=0.5, forward=forward)
        assert all(m.training and not m._forward_hooks for m in model.modules())
        torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_an_interrupt_gets_into_the_search():
    def interrupt(_):
        raise KeyboardInterrupt

    readers = [(np.eye(1500), np.ones((1500, 700)), range(1500))]
    with pytest.raises(KeyboardInterrupt):
        _core.eliminate_groups(readers, [1] * 1500, 1, Runtime(1, interrupt))


@pytest.mark.parametrize("max_drop", [0, 0.002, 0.05, 100])
def test_max_drop_gives_the_smallest_model_that_holds(max_drop):
    model, x, test = relu_block(), table(1000), table(1000)

    def score(candidate):
        assert not candidate.training
        return -(candidate(test) - model(test)).square().mean() / model(test).var()

    result = ns.prune_model(model, x, max_drop=max_drop, score=score)
    assert result.full_score == 0
    assert result.score == score(result.model.eval()) >= -max_drop
    if (width := result.blocks["first"].width) > 1:
        assert ns.prune_model(model, x, keep={"first": width - 1}, score=score).score < -max_drop


def test_blocks_are_named_by_any_of_their_layers_or_by_a_module_around_them():
    model, x = Residual(), table()
    for name in ("blocks.1.0", "blocks.1.2", "blocks.1"):
        for options in ({"keep": {name: 6}}, {"keep": 0.25, "blocks": [name]}):
            small = ns.prune_model(model, x, **options).model
            assert [block[0].out_features for block in small.blocks] == [WIDTH, 6]
            assert torch.equal(small.blocks[0][2].weight, model.blocks[0][2].weight)


def test_keeping_everything_changes_nothing():
    model, batches = built("mlp")
    result = ns.prune_model(model, batches, keep=1)
    assert result.error == 0
    torch.testing.assert_close(result.model.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_units_that_never_fire_are_no_trouble():
    model = relu_block()
    model.first.bias.data.fill_(-100)
    assert ns.prune_model(model, table(), keep=0.1).error < 1e-10


def test_too_little_data_is_a_warning():
    with pytest.warns(UserWarning, match="only 9 calibration rows for the 24 units of 'first'"):
        assert np.isfinite(ns.prune_model(relu_block(), table(10), keep=0.5).error)
    model, batches = built("encoder, tokens first")
    with pytest.warns(UserWarning, match="not checked"):
        assert ns.prune_model(model, batches[:1], keep=0.5).error is None


def test_a_result_prints_tabulates_plots_and_pickles(capsys):
    result = ns.prune_model(Residual(), table(), keep={"blocks.0": 5, "blocks.1": 9}, verbose=1)
    assert "Choosing units" in capsys.readouterr().err
    assert result.to_frame().to_numpy().tolist() == [["blocks.0.0", 24, 5], ["blocks.1.0", 24, 9]]
    assert [bar.get_width() for bar in result.plot().patches] == [24, 24, 5, 9]
    assert f"{result.n_parameters} of 636 parameters" in str(result)
    assert b"_blocks" not in pickle.dumps(result)
    assert_same(pickle.loads(pickle.dumps(result)), result)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"keep": None}, ValueError, "either keep"),
        ({"max_drop": 0.1}, ValueError, "either keep"),
        ({"keep": None, "max_drop": 0.1}, ValueError, "needs score"),
        ({"keep": 0}, ValueError, "above 0"),
        ({"keep": 12}, ValueError, "at most 1"),
        ({"keep": "half"}, TypeError, "keep must be a number"),
        ({"keep": {"first": 25}}, ValueError, "at most 24"),
        ({"keep": {"frist": 2}}, ValueError, "did you mean 'first'"),
        ({"blocks": ["zzz"]}, ValueError, "the blocks are 'first'"),
        ({"blocks": []}, ValueError, "at least one block"),
        ({"keep": None, "speedup": 0.5}, ValueError, "speedup must be"),
        ({"speedup": 2}, ValueError, "either keep"),
        ({"measure": "joules"}, ValueError, "measure must be"),
        ({"parts": ["head"]}, ValueError, "each of parts"),
        ({"parts": []}, ValueError, "each of parts"),
        ({"parts": "heads"}, ValueError, "found no head .* It has units"),
        ({"multiple_of": 0}, ValueError, "multiple_of must be"),
        ({"uniform": "yes"}, ValueError, "uniform must be"),
        ({"refine": 2}, ValueError, "refine must be"),
        ({"score": lambda _: float("nan")}, ValueError, "score gives nan"),
        ({"score": lambda _: None}, TypeError, "one number"),
        ({"forward": lambda m, x: m(x).tolist()}, TypeError, "no tensor"),
        ({"batches": []}, ValueError, "no examples"),
        ({"batches": 3}, TypeError, "iterable of batches"),
        ({"batches": [table(), table() * np.nan]}, ValueError, "NaN or inf"),
        ({"batches": table() * np.nan}, ValueError, "NaN or inf"),
        ({"model": nn.Linear(6, 2)}, ValueError, "no feed-forward block"),
        ({"model": np.zeros(3)}, TypeError, "must be a torch module"),
    ],
)
def test_bad_arguments_are_refused_by_their_cause(options, error, message):
    with pytest.raises(error, match=message):
        ns.prune_model(**{"model": relu_block(), "batches": table(), "keep": 0.5} | options)


def test_copies_of_examples_are_never_held_out_from_their_originals():
    model, x, new = relu_block(), table(40), table(4000)
    result = ns.prune_model(model, x.repeat(100, 1), keep=0.25, refine=False)
    once = ns.prune_model(model, x, keep=0.25, refine=False)
    assert_same(result, once)
    assert result.error == pytest.approx(once.error, rel=1e-3)
    with pytest.warns(ns.NetsieveWarning, match="only 4 calibration rows"):
        few = ns.prune_model(model, x[:5].repeat(100, 1), keep=0.25)
    assert few.error > 0.1 * (outputs(few.model, new) - outputs(model, new)).var()


def test_labels_beside_the_rows_and_doubles_for_singles_are_taken():
    model, x = relu_block(), table()
    expected = ns.prune_model(model, x, keep=0.5)
    for batches in [(x, torch.zeros(200)), (x.numpy(), np.zeros((200, 3))), x.double().numpy()]:
        assert_same(ns.prune_model(model, batches, keep=0.5), expected)


def test_gradients_pass_a_checkpoint_or_their_absence_is_told():
    model, x = Residual(), table(600)

    def checkpointed(reentrant):
        return lambda m, batch: checkpoint(m, batch, use_reentrant=reentrant)

    with warnings.catch_warnings(action="error", category=ns.NetsieveWarning):
        found = ns.prune_model(model, x, keep=0.5, forward=checkpointed(False))
    assert_same(found, ns.prune_model(model, x, keep=0.5))
    with pytest.warns(ns.NetsieveWarning, match="use_reentrant=True"):
        ns.prune_model(model, x, keep=0.5, forward=checkpointed(True))


def test_a_backward_pass_without_memory_is_an_error(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    monkeypatch.setattr(torch.autograd, "grad", fail)
    with pytest.raises(MemoryError, match="backward pass"):
        ns.prune_model(relu_block(), table(), keep=0.5)
