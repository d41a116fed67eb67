"""prune_model on torch modules: what it finds, and the model that it hands back."""

import copy
import os
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune

import netsieve as ns
from pruning_models import (
    MODELS,
    WIDTH,
    Custom,
    Residual,
    brief_refining,  # noqa: F401
    built,
    duplicate_units,
    outputs,
    table,
)

pytestmark = [
    pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors"),
    pytest.mark.usefixtures("brief_refining"),
]


@pytest.mark.parametrize("name", MODELS)
def test_each_kind_of_model_comes_back_smaller_and_loads_again(name):
    model, batches = built(name)
    before = copy.deepcopy(model.state_dict())
    result = ns.prune_model(model, batches, keep=0.5)
    blocks = result.blocks.values()
    assert type(result.model) is type(model)
    assert len(blocks) == MODELS[name][2]
    assert 2 * sum(b.width for b in blocks) == sum(b.full_width for b in blocks)
    assert result.full_n_parameters == sum(p.numel() for p in model.parameters())
    assert result.n_parameters == sum(p.numel() for p in result.model.parameters())
    assert result.n_parameters < result.full_n_parameters
    assert result.error < 0.25
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    fresh = ns.load_pruned(MODELS[name][0](), result.model.state_dict()).eval()
    assert torch.equal(outputs(fresh, batches[0]), outputs(result.model, batches[0]))
    assert str(fresh) == str(result.model)


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"mlp", "bare"}))
def test_units_that_are_copies_go_without_loss(name):
    model, batches = built(name)
    duplicate_units(model, ns.prune_model(model, batches, keep=1))
    # A classifier's last block has only one row for each example.
    calibration = [MODELS[name][1]() for _ in range(8)]
    result = ns.prune_model(model, calibration, keep=0.5, uniform=True)
    expected = outputs(model, batches[2])
    assert (outputs(result.model, batches[2]) - expected).std() < 0.02 * expected.std()


def test_a_head_outside_the_configuration_is_pruned_only_on_request():
    model, batches = built("distilbert")
    assert "uniform=False" in ns.prune_model(model, batches, keep=0.5).skipped["pre_classifier"]
    free = ns.prune_model(model, batches, keep=0.5, uniform=False)
    assert "pre_classifier" in free.blocks
    assert free.skipped == {}


def test_a_pruned_encoder_takes_the_fused_path(monkeypatch):
    model, batches = built("encoder")
    small = ns.prune_model(model, batches, keep=0.5).model
    fused, calls = torch._transformer_encoder_layer_fwd, []
    monkeypatch.setattr(
        torch, "_transformer_encoder_layer_fwd", lambda *a: calls.append(1) or fused(*a)
    )
    real = ~batches[0][2]
    torch.testing.assert_close(outputs(small, batches[0])[real], small(*batches[0])[real])
    assert len(calls) == 2


class Shared(Custom):
    def __init__(self):
        super().__init__(lambda _, h: h.relu(), twin=nn.Linear(6, WIDTH))
        self.twin.weight = self.first.weight


class Twice(Custom):
    def forward(self, x):
        return super().forward(x) + super().forward(-x)


class SecondReader(Custom):
    def forward(self, x):
        units = self.first(x).relu()
        return self.last(units) + self.between(self, units)


def masked():
    model = Custom(lambda _, h: h.relu())
    prune.l1_unstructured(model.first, "weight", 0.3)
    return model


UNSAFE = {
    "layer_norm works across": lambda: Custom(lambda m, h: m.norm(h), norm=nn.LayerNorm(WIDTH)),
    "softmax works across": lambda: Custom(lambda _, h: h.softmax(-1)),
    "mean works across": lambda: Custom(lambda _, h: h / h.square().mean(-1, keepdim=True)),
    "takes them apart": lambda: SecondReader(lambda _, h: h[:, :2].sum()),
    "weights are shared": Shared,
    "masked": masked,
    "cannot be cut": lambda: Custom(lambda m, h: h * m.scale, scale=torch.rand(WIDTH)),
    "does not run with fewer": lambda: Custom(lambda _, h: h.view(len(h), WIDTH).relu()),
    "depend on each other": lambda: Custom(lambda _, h: h.cumsum(-1)),
    "it has only one": lambda: Custom(lambda _, h: h * h.roll(1, -1)),
}


@pytest.mark.parametrize("reason", UNSAFE)
def test_what_cannot_be_proved_safe_stays_and_is_listed(reason):
    torch.manual_seed(0)
    unsafe = UNSAFE[reason]()
    with pytest.raises(ValueError, match=f"found no feed-forward block.*first: .*{reason}"):
        ns.prune_model(unsafe, table(), keep=0.5)
    safe = nn.Sequential(nn.LayerNorm(3), nn.Linear(3, 10), nn.Tanh(), nn.Linear(10, 1))
    result = ns.prune_model(nn.Sequential(unsafe, safe), table(), keep=0.5)
    assert list(result.blocks) == ["1.1"]
    assert reason in result.skipped["0.first"]
    torch.testing.assert_close(result.model[0].state_dict(), unsafe.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Twice(lambda _, h: h.relu()),
        lambda: SecondReader(lambda m, h: m.other(h), other=nn.Linear(WIDTH, 3)),
    ],
)
def test_units_that_are_read_twice_are_repaired_for_both(make):
    model, x = make(), table()
    duplicate = model.first.weight.data, model.first.bias.data
    for tensor in duplicate:
        tensor[WIDTH // 2 :] = tensor[: WIDTH // 2]
    small = ns.prune_model(model, table(1000), keep=0.5).model
    assert (outputs(small, x) - outputs(model, x)).std() < 0.01 * outputs(model, x).std()


@pytest.mark.parametrize(
    "gate", [functional.glu, lambda h: h[:, : h.shape[1] // 2] * h[:, h.shape[1] // 2 :]]
)
def test_a_gate_in_one_layer_loses_both_halves_of_a_unit(gate):
    model = Custom(lambda _, h: gate(h), last=nn.Linear(WIDTH // 2, 3))
    result = ns.prune_model(model, table(), keep=0.5, refine=False)
    kept = torch.tensor(result.blocks["first"].kept)
    rows = torch.cat([kept, kept + WIDTH // 2])
    assert torch.equal(result.model.first.weight, model.first.weight[rows])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_the_type_the_mode_and_frozen_weights_stay(dtype):
    model, batches = built("mlp")
    model.to(dtype).train()[1].eval()
    model[0].requires_grad_(False)
    before, state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    small = ns.prune_model(model, [batch.to(dtype) for batch in batches], keep=0.75).model
    assert torch.equal(torch.get_rng_state(), state)
    for each in (model, small):
        assert [layer.training for layer in each] == [True, False, *[True] * 5]
        assert [p.requires_grad for p in each.parameters()] == [False] * 2 + [True] * 7
        assert {p.dtype for p in each.parameters()} == {dtype}
        assert all(p.grad is None for p in each.parameters())
    x = batches[0].to(dtype)
    expected = outputs(copy.deepcopy(model).eval(), x)
    assert (outputs(small.eval(), x) - expected).std() < 0.3 * expected.std()
    for parameter in small.parameters():
        parameter.data.zero_()
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_load_pruned_refuses_another_models_weights_and_changes_nothing():
    model, batches = built("gpt2")
    state = ns.prune_model(model, batches, keep=0.5, uniform=False).model.state_dict()
    before, name = copy.deepcopy(model.state_dict()), "transformer.wpe.weight"
    for wrong, message in [
        (state | {"extra": torch.zeros(1)}, "unknown 'extra'"),
        ({key: value for key, value in state.items() if key != name}, "lacks"),
        (state | {name: state[name][:5]}, "pruning cannot make"),
    ]:
        with pytest.raises(ValueError, match=message):
            ns.load_pruned(model, wrong)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    del state["lm_head.weight"]  # tied, and so absent from a safetensors file
    assert ns.load_pruned(model, state).lm_head.weight is model.transformer.wte.weight


def test_the_names_need_no_torch():
    code = (
        "import sys, netsieve as ns; ns.prune_model, ns.load_pruned; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_adapters_must_be_merged_first():
    adapter = {"lora_A": nn.Linear(WIDTH, 4), "lora_B": nn.Linear(4, WIDTH)}
    model = Custom(lambda m, h: (h + m.lora_B(m.lora_A(h))).relu(), **adapter)
    with pytest.raises(ValueError, match="merge_and_unload"):
        ns.prune_model(model, table(), keep=0.5)


class Noted(nn.Module):
    def __init__(self, note=0):
        super().__init__()
        self.note = note

    def forward(self, x):
        return x

    def get_extra_state(self):
        return self.note

    def set_extra_state(self, state):
        self.note = state


@pytest.mark.filterwarnings("ignore:.*(quantiz|deprecated)")
def test_extra_states_and_quantised_layers_load():
    def build(*notes):
        model = nn.Sequential(Custom(lambda _, h: h.relu()), *map(Noted, notes), nn.Linear(3, 2))
        return torch.ao.quantization.quantize_dynamic(model, {"3"})

    with pytest.warns(ns.NetsieveWarning, match="without gradients"):
        result, x = ns.prune_model(build(1, 2), table(), keep=0.5), table()
    assert "quantised" in result.skipped["3"]
    fresh = ns.load_pruned(build(0, 0), result.model.state_dict())
    assert [fresh[1].note, fresh[2].note] == [1, 2]
    assert torch.equal(outputs(fresh, x), outputs(result.model, x))


def test_an_exported_program_is_pruned():
    x, rows = table(), ({0: torch.export.Dim.DYNAMIC},)
    program = torch.export.export(Residual().eval(), (x,), dynamic_shapes=rows).module()
    result = ns.prune_model(program, table(1000), keep=0.75)
    assert sum(block.width for block in result.blocks.values()) == 36
    assert (outputs(result.model, x) - outputs(program, x)).std() < 0.05


def test_a_saved_module_opens_by_its_path_alone(tmp_path):
    model, batches = built("mlp")
    result = ns.prune_model(model, batches, keep=0.5)
    result.save(tmp_path / "small")
    for back in (
        ns.load_pruned(tmp_path / "small"),
        ns.load_pruned(built("mlp")[0], tmp_path / "small"),
    ):
        assert torch.equal(outputs(back, batches[0]), outputs(result.model, batches[0]))


def test_opening_a_file_runs_none_of_its_code(tmp_path):
    model = Custom(lambda _, h: h.relu(), helper=os.getcwd)
    result = ns.prune_model(model, table(), keep=0.5)
    result.save(tmp_path / "weights")
    with pytest.raises(ValueError, match="only weights; build the original"):
        ns.load_pruned(tmp_path / "weights")
    del result.model.between
    result.save(tmp_path / "whole")
    with pytest.raises(ValueError, match=r"needs .*getcwd"):
        ns.load_pruned(tmp_path / "whole")
    assert ns.load_pruned(model, tmp_path / "whole").first.out_features == WIDTH // 2
