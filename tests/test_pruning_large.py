"""What large models need: the work in torch, stages that fit the memory, and no needless copy."""

import copy

import numpy as np
import pytest
import torch
import transformers as hf
from torch import nn

import netsieve as ns
from netsieve import _core
from netsieve._base.types import Runtime
from netsieve._blocks import algebra, memory, repairing, shelf
from netsieve._blocks.torch import algebra as in_torch
from netsieve._blocks.torch import backend, refining
from pruning_models import Attention, Branches, Deep, Residual, outputs, pictures, table, tokens

pytestmark = pytest.mark.filterwarnings("ignore:only .* calibration rows")

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
HOST, ONE = algebra.Host(), Runtime(1)


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(in_torch, "_BAND", 16)
    monkeypatch.setattr(shelf, "_BAND", 10)


@pytest.fixture(params=DEVICES)
def device(request):
    return in_torch.Device(torch.device(request.param))


def units(rng, rows, columns):
    return np.maximum(
        rng.normal(size=(rows, 8)) @ rng.normal(size=(8, columns))
        + 3 * rng.normal(size=(rows, columns)),
        0,
    )


@pytest.mark.parametrize("centred", [True, False])
def test_sums_in_torch_are_the_plain_weighted_moments(device, centred):
    rng = np.random.default_rng(0)
    rows, weights = (units(rng, 2500, 37) + 100).astype(np.float32), 1e-60 * rng.random(2500)
    moments = device.moments(37)
    with torch.autocast(device.device.type, torch.bfloat16):
        for part in (slice(40), slice(40, None)):
            moments.add(device.array(rows[part]), device.array(weights[part]), ONE)
    means = np.average(rows.astype(float), 0, weights)
    values = rows - means * centred
    np.testing.assert_allclose(device.host(moments.means()), means, rtol=1e-7)
    expected = (values.T * weights) @ values / weights.sum()
    np.testing.assert_allclose(
        device.host(moments.products(centred)), expected, rtol=1e-7, atol=1e-4
    )


@pytest.mark.parametrize("widths", [[1] * 700, [9] * 70, [1, 4, 0, 150, 2] * 4])
def test_the_elimination_in_torch_is_that_of_the_core(device, widths):
    rng, readers = np.random.default_rng(0), []
    for own in (widths, widths[::-1]):
        groups = rng.permutation(np.r_[np.arange(len(own)).repeat(own), -1, -1])
        values = units(rng, 2 * len(groups), len(groups))
        readers.append((values.T @ values, rng.normal(size=(len(groups), 5)), groups))
    prices, least = rng.uniform(0.5, 2, len(widths)), len(widths) // 5
    expected, found = (
        own.eliminate(
            [(own.array(g, copy=True), own.array(w, copy=True), at) for g, w, at in readers],
            prices,
            least,
            ONE,
        )
        for own in (HOST, device)
    )
    assert found[0] == expected[0]
    np.testing.assert_allclose(found[1], expected[1], rtol=1e-7)


@pytest.mark.parametrize("kind", ["noisy", "copies", "constant", "few rows"])
def test_the_repair_in_torch_is_that_of_the_core(device, kind):
    rng, kept = np.random.default_rng(0), np.arange(0, 40, 2)
    values, weights = units(rng, 300, 40), rng.normal(size=(40, 3))
    values = {"copies": values[:, kept.repeat(2)], "constant": 0 * values}.get(kind, values)
    gram, rows = (values.T @ values / 300).astype(np.float32), 10 if kind == "few rows" else 300
    change, error = HOST.take_over((gram, weights), kept, 0.05, rows, ONE)
    found = device.take_over((device.array(gram), device.array(weights)), kept, 0.05, rows, ONE)
    np.testing.assert_allclose(device.host(found[0]), change, atol=1e-8)
    assert found[1] == pytest.approx(error, abs=1e-8)


def llama(dtype=torch.float32):
    sizes = {"hidden_size": 32, "intermediate_size": 96, "num_hidden_layers": 3, "vocab_size": 50}
    model = hf.LlamaForCausalLM(hf.LlamaConfig(**sizes, num_attention_heads=4, use_cache=False))
    mask = (torch.arange(12) < torch.randint(6, 13, (150, 1))).long()
    return model.to(dtype).eval(), {
        "input_ids": torch.randint(50, (150, 12)),
        "attention_mask": mask,
    }


CASES = {
    "units": lambda: (Residual(), table(600), {"keep": 0.5}),
    "double": lambda: (Residual().double(), table(600).double(), {"keep": 0.5}),
    "heads": lambda: (Attention("fused"), tokens(200), {"keep": 0.5, "parts": "heads"}),
    "channels": lambda: (Branches(), pictures(200), {"speedup": 2, "measure": "flops"}),
    "layers": lambda: (Deep(4), table(600), {"keep": 0.5, "parts": "layers"}),
    "llama": lambda: (*llama(), {"speedup": 1.5, "measure": "flops"}),
    "bfloat16": lambda: (*llama(torch.bfloat16), {"keep": 0.75}),
    "float16": lambda: (*llama(torch.float16), {"keep": 0.75}),
}


def assert_same(found, expected):
    assert (found.blocks, found.removed_layers) == (expected.blocks, expected.removed_layers)
    assert found.n_parameters < found.full_n_parameters
    for ours, theirs in zip(found.model.parameters(), expected.model.parameters(), strict=True):
        assert ours.dtype == theirs.dtype
        share = max(1e-3, 2 * torch.finfo(ours.dtype).eps)
        assert (ours.cpu() - theirs).abs().max() <= share * theirs.abs().max()


@pytest.mark.parametrize("case", CASES)
def test_a_model_pruned_in_torch_is_the_one_of_the_core(monkeypatch, case, device):
    model, batch, options = CASES[case]()
    if device.device.type != "cpu" and "16" in case:
        pytest.skip("half-precision kernels round differently on each device")
    expected = ns.prune_model(model.eval(), batch, refine=False, **options)
    monkeypatch.setattr(backend, "algebra_on", lambda _: device)
    for name in ("StreamedMoments", "eliminate_groups", "take_over"):
        monkeypatch.delattr(_core, name)
    found = ns.prune_model(copy.deepcopy(model).to(device.device), batch, refine=False, **options)
    assert_same(found, expected)


@pytest.mark.parametrize("case", ["units", "heads", "layers", "llama"])
def test_no_tensor_is_made_on_the_default_device(monkeypatch, case):
    """On a GPU that would be the wrong one. Here it is one that cannot compute."""
    model, batch, options = CASES[case]()
    monkeypatch.setattr(backend, "algebra_on", in_torch.Device)
    monkeypatch.setattr(refining, "_STEPS", 3)
    with torch.device("meta"):
        result = ns.prune_model(model.eval(), batch, **options)
    assert {own.device.type for own in result.model.parameters()} == {"cpu"}


@pytest.mark.parametrize("where", ["core", "torch"])
@pytest.mark.parametrize("case", ["units", "layers", "llama"])
def test_one_map_at_a_time_gives_what_all_at_once_do(monkeypatch, case, where):
    model, batch, options = CASES[case]()
    expected = ns.prune_model(model.eval(), batch, refine=False, **options)
    if where == "torch":
        monkeypatch.setattr(backend, "algebra_on", in_torch.Device)
    monkeypatch.setattr(memory, "_SUMS_SHARE", 1e-15)
    shelved, put = [], shelf.Shelf.put
    monkeypatch.setattr(shelf.Shelf, "put", lambda *own: shelved.append(1) or put(*own))
    assert_same(ns.prune_model(model, iter([batch]), refine=False, **options), expected)
    assert len(shelved) >= 4


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_a_wide_block_ranked_in_float32_loses_what_it_does_in_float64(monkeypatch, scale):
    model = nn.Sequential(nn.Linear(6, 1100), nn.Tanh(), nn.Linear(1100, 3, bias=False))
    model[2].weight.data *= scale
    x, kinds, eliminate = 3 * table(3000), [], _core.eliminate_groups
    monkeypatch.setattr(
        _core, "eliminate_groups", lambda *own: kinds.append(own[0][0][0].dtype) or eliminate(*own)
    )
    single = ns.prune_model(model, x, keep=0.05, refine=False)
    monkeypatch.setattr(repairing, "_MOST_ROUNDING", 0)
    double = ns.prune_model(model, x, keep=0.05, refine=False)
    assert kinds == [np.float32, np.float64]
    assert single.error == pytest.approx(double.error, rel=0.1)


def test_blocks_on_different_devices_each_keep_their_sums_there(monkeypatch):
    model, batch, options = CASES["units"]()
    expected = ns.prune_model(model.eval(), batch, refine=False, **options)
    own, asked = backend.TorchBackend.algebra, []

    def algebra_of(self, name):
        asked.append(
            in_torch.Device(torch.device("cpu")) if "blocks.1" in name else own(self, name)
        )
        return asked[-1]

    monkeypatch.setattr(backend.TorchBackend, "algebra", algebra_of)
    assert_same(ns.prune_model(model, batch, refine=False, **options), expected)
    assert {each.xp for each in asked} == {np, torch}


def test_what_cannot_fit_is_refused_before_any_sum(monkeypatch):
    model = nn.Sequential(nn.Linear(6, 2000), nn.ReLU(), nn.Linear(2000, 3))
    monkeypatch.setattr(_core, "free_memory", lambda: 40_000_000)
    monkeypatch.delattr(_core, "StreamedMoments")
    with pytest.raises(MemoryError, match=r"about 48\.\d MB of main memory .* 40 MB are free"):
        ns.prune_model(model, table(100), keep=0.5)


def test_stages_without_room_on_the_disk_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "_SUMS_SHARE", 1e-15)
    usage = memory.shutil.disk_usage(".")._replace(free=10)
    monkeypatch.setattr(memory.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(MemoryError, match="set TMPDIR"):
        ns.prune_model(Residual(), table(100), keep=0.5)


@pytest.mark.parametrize("trained", ["original", "result"])
def test_weights_that_stay_are_copied_only_when_one_side_changes(trained):
    model, x = nn.Sequential(nn.Linear(6, 6), nn.LayerNorm(6), Residual()).eval(), table(300)
    small = ns.prune_model(model, x, keep=0.5, refine=False).model
    assert torch._C._is_cow_tensor(small[0].weight)
    changed, other = (model, small) if trained == "original" else (small, model)
    before = [outputs(own, x) for own in (changed, other)]
    changed(x).square().mean().backward()
    torch.optim.SGD(changed.parameters(), 0.1).step()
    assert not torch.equal(outputs(changed, x), before[0])
    assert torch.equal(outputs(other, x), before[1])


def test_in_place_the_weights_that_stay_are_the_same_memory():
    model = nn.Sequential(nn.Linear(6, 6), nn.LayerNorm(6), Residual()).eval()
    address = model[0].weight.data_ptr()
    assert ns.prune_model(model, table(300), keep=0.5, refine=False, inplace=True).model is model
    assert model[0].weight.data_ptr() == address


def test_layers_that_move_a_shared_tensor_to_their_device_can_leave():
    model, batch = llama()

    def moved(_, args, kwargs):  # as accelerate's hooks do
        places = tuple(own.to("cpu") for own in kwargs["position_embeddings"])
        return args, kwargs | {"position_embeddings": places}

    for layer in model.model.layers:
        layer.register_forward_pre_hook(moved, with_kwargs=True)
    result = ns.prune_model(model, batch, keep=0.34, parts="layers")
    assert len(result.removed_layers) == 2
