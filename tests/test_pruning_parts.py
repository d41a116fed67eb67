"""Heads, channels and layers: what is found, what goes for free, and the repairs."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

import netsieve as ns
from netsieve._blocks.comparing import Reference
from pruning_models import Attention, Branches, Deep, outputs, pictures, table, tokens
from test_pruning_onnx import exported, predict

pytestmark = pytest.mark.filterwarnings("ignore:only .* calibration rows")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def pruned(model, x, form, **options):
    """The result, and a function that runs its model."""
    options |= {"refine": False}
    if form == "torch":
        result = ns.prune_model(model.eval(), x, **options)
        return result, lambda new: outputs(result.model, new)
    proto, feeds = exported(model.eval(), [x], dynamo=form == "dynamo", free=True)
    proto.graph.output[0].name = proto.graph.node[-1].output[0] = "y"
    result = ns.prune_model(proto, feeds, **options)
    return result, lambda new: torch.tensor(predict(result.model, {"input0": new.numpy()})[0])


def gap(found, expected):
    return float((found - expected).std() / expected.std())


@pytest.mark.parametrize("form", ["torch", "onnx"])
@pytest.mark.parametrize("layout", Attention.LAYOUTS)
def test_heads_that_are_copies_go_without_loss(layout, form):
    model = Attention(layout)
    model.copy_heads()
    result, run = pruned(model, tokens(200), form, keep=0.5, parts=["heads"])
    [block] = result.blocks.values()
    assert (block.part, block.full_width) == ("heads", 4)
    assert sorted(head % 2 for head in block.kept) == [0, 1]
    new = tokens(7)
    assert gap(run(new), outputs(model, new)) < 0.01


def test_the_count_of_heads_comes_back_with_the_weights():
    small = ns.prune_model(Attention("fused").eval(), tokens(100), keep=0.75, parts="heads").model
    fresh = ns.load_pruned(Attention("fused").eval(), dict(small.state_dict()))
    new = tokens(3)
    assert fresh.heads == small.heads == 3
    assert torch.equal(outputs(fresh, new), outputs(small, new))


def test_heads_with_a_bias_by_their_place_stay_and_are_listed():
    model = nn.Sequential(Attention("fused", slopes=True), Attention("separate")).eval()
    result = ns.prune_model(model, tokens(100), keep=0.5, parts="heads")
    assert list(result.blocks) == ["1.q"]
    assert "on their places" in result.skipped["0.qkv"]


def test_torchs_own_attention_is_listed():
    layer = nn.TransformerEncoderLayer(16, 4, 64, batch_first=True)
    model = nn.TransformerEncoder(layer, 3).eval()
    result = ns.prune_model(model, tokens(100), speedup=2, measure="flops", refine=False)
    assert "multi_head_attention_forward" in result.skipped["layers.0.self_attn"]
    assert 2 <= result.speedup < 2.2


@pytest.mark.parametrize("form", ["torch", "onnx", "dynamo"])
def test_channels_are_followed_through_sums_depthwise_layers_and_concatenation(form):
    model = Branches()
    model.copy_channels()
    result, run = pruned(model, pictures(120), form, keep=0.5, parts="channels", uniform=True)
    assert sorted(block.full_width for block in result.blocks.values()) == [6, 8, 10, 12, 16]
    assert all(2 * block.width == block.full_width for block in result.blocks.values())
    new = pictures(5)
    assert gap(run(new), outputs(model, new)) < 0.02


@pytest.mark.parametrize(
    "window",
    [
        {"kernel_size": 3, "padding": 1},
        {"kernel_size": (2, 3), "stride": (2, 1), "padding": (0, 2)},
        {"kernel_size": 2, "dilation": 3, "padding": "same"},
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'", "ignore:.*without gradients")
def test_a_convolutions_repair_is_the_least_squares_fit(window):
    last, x = nn.Conv2d(8, 4, bias=False, **window), pictures(300)
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), last, nn.BatchNorm2d(4)).eval()
    result = ns.prune_model(
        model, x, keep=0.5, parts="channels", forward=lambda m, b: m(b).detach()
    )
    # The same window, with a filter for each tap of each kept channel.
    taps = nn.Conv2d(4, 4 * last.weight[0, 0].numel(), bias=False, **window)
    taps.weight.data = torch.eye(taps.out_channels).view(taps.weight.shape)
    kept = outputs(model[:2], x)[:, result.blocks["0"].kept]
    design, targets = (
        t.movedim(1, -1).flatten(0, -2) for t in (outputs(taps, kept), outputs(model, x))
    )
    design = functional.pad(design.double(), (0, 1), value=1)
    best = design @ torch.linalg.lstsq(design, targets.double()).solution
    assert (outputs(result.model, x) - outputs(model, x)).square().sum() < 1.02 * (
        best - targets
    ).square().sum()


@pytest.mark.parametrize("form", ["torch", "onnx"])
@pytest.mark.parametrize("after", [False, True])
def test_the_layer_before_takes_over_from_one_that_goes(form, after):
    """The third layer only repeats the second one's units, so a refit can stand in for it."""
    model = Deep(4, norm_after=after)
    with torch.no_grad():
        for layer in model.layers:
            layer.down.weight *= 2
        model.layers[1].down.weight *= 0.05
        model.layers[1].down.bias *= 0.05
        model.layers[2].up.load_state_dict(model.layers[1].up.state_dict())
        model.layers[2].down.weight *= 0.3
        for layer in model.layers[1:3]:
            layer.norm.reset_parameters()
    result, run = pruned(model, table(2000), form, keep=0.75, parts="layers")
    [name] = result.removed_layers
    plain, new = copy.deepcopy(model), table()
    del plain.layers[2]
    plain.n_layers = 3
    assert name.strip("/") in ("layers.1", "layers.2")
    assert gap(run(new), outputs(model, new)) < 0.5 * gap(outputs(plain, new), outputs(model, new))


def test_later_layers_take_the_places_of_one_that_goes_and_load_again():
    model = Deep(4).eval()
    for tensor in model.layers[0].down.parameters():
        tensor.data *= 1e-3
    result = ns.prune_model(model, table(500), keep=0.75, parts="layers")
    assert result.removed_layers == ("layers.0",)
    assert [layer.index for layer in result.model.layers] == [0, 1, 2]
    fresh, new = ns.load_pruned(Deep(4), result.model.state_dict()).eval(), table()
    assert fresh.n_layers == result.model.n_layers == 3
    assert torch.equal(outputs(fresh, new), outputs(result.model, new))


@pytest.mark.parametrize("form", ["torch", "onnx"])
@pytest.mark.parametrize("measure", ["flops", "parameters"])
@pytest.mark.parametrize("speedup", [1.3, 2.5])
def test_a_speedup_is_that_of_the_model_handed_back(form, measure, speedup):
    result, _ = pruned(Branches(), pictures(100), form, speedup=speedup, measure=measure)
    small, full = result.flops, result.full_flops
    if measure == "parameters":
        small, full = result.n_parameters, result.full_n_parameters
    assert result.speedup == pytest.approx(full / small, rel=1e-4)
    assert speedup <= result.speedup <= 1.06 * speedup


@pytest.mark.parametrize(
    ("make", "data"), [(Branches, pictures), (lambda: Attention("flat"), tokens)]
)
def test_the_operations_are_those_that_torch_counts(make, data):
    model = make().eval()
    result = ns.prune_model(model, data(60), speedup=1.5, measure="flops")
    for own, flops in ((model, result.full_flops), (result.model, result.flops)):
        with FlopCounterMode(display=False) as counter:
            own(data(1))
        assert flops == counter.get_total_flops()


def test_a_time_is_met_by_measuring(monkeypatch):
    """On a clock by which half of the full model's time does not depend on its size."""
    now, model = [0.0], Deep(3, width=256).eval()
    full = sum(p.numel() for p in model.parameters())
    monkeypatch.setattr("netsieve._blocks.gauges.time.perf_counter", lambda: now[0])

    def forward(own, batch):
        now[0] += 0.01 * (1 + sum(p.numel() for p in own.parameters()) / full)
        return own(batch)

    result = ns.prune_model(model, table(3000), speedup=1.5, forward=forward, refine=False)
    assert result.speedup == pytest.approx(2 / (1 + result.n_parameters / full))
    assert 1.5 <= result.speedup < 1.56
    with pytest.raises(ValueError, match=r"speedup of 2 in time cannot be reached.* it is 1\.9"):
        ns.prune_model(model, table(3000), speedup=2, forward=forward)


def test_a_target_out_of_reach_is_refused_before_the_data_is_read():
    def stream():
        yield table()
        raise AssertionError("read on")

    with pytest.raises(ValueError, match="cannot be reached"):
        ns.prune_model(Deep(2), stream(), speedup=1000, measure="flops")


def test_the_budget_falls_on_what_matters_least():
    model = Deep(2, width=64).eval()
    model.layers[0].down.weight.data *= 0.02
    result = ns.prune_model(model, table(2000), speedup=1.6, measure="flops", parts="units")
    assert result.blocks["layers.0.up"].width < 24 < 56 < result.blocks["layers.1.up"].width


@pytest.mark.parametrize("size", [{"keep": 0.4}, {"speedup": 2, "measure": "flops"}])
def test_widths_come_in_the_multiples_asked_for(size):
    result = ns.prune_model(Deep(3, width=100), table(2000), multiple_of=12, refine=False, **size)
    widths = [block.width for block in result.blocks.values()]
    assert all(width % 12 == 0 or width == 100 for width in widths)
    assert 80 <= sum(widths) <= 150


def test_max_drop_works_over_all_parts():
    model, test = nn.Sequential(Attention("fused"), Deep(3, size=16)).eval(), tokens(100)
    model[0].copy_heads()
    model[1].layers[1].down.weight.data.zero_()
    model[1].layers[1].down.bias.data.zero_()
    expected = outputs(model, test)
    result = ns.prune_model(
        model,
        tokens(300),
        max_drop=0.02,
        score=lambda m: -gap(outputs(m, test), expected),
        refine=False,
    )
    assert result.score >= -0.02
    assert result.blocks["0.qkv"].width == 2
    assert result.blocks["1.layers.1.up"].width <= 1


@pytest.mark.parametrize(
    ("forward", "terms"),
    [
        (lambda m, x: {"logits": m(x)}, "same class"),
        (lambda m, x: m(x).log_softmax(1), "same class"),
        (lambda m, x: functional.normalize(m(x)), "cosine"),
        (lambda m, x: m(x), "R²"),
    ],
)
def test_agreement_is_in_the_outputs_own_terms(forward, terms):
    model, x = Deep(2).eval(), table(1000)
    result = ns.prune_model(model, x, keep=0.1, forward=forward, refine=False)
    small, full = (outputs(own, x[1::10]) for own in (result.model, model))
    expected = {
        "same class": (small.argmax(1) == full.argmax(1)).double().mean(),
        "cosine": functional.cosine_similarity(small, full).mean(),
        "R²": 1 - (small - full).square().sum() / (full - full.mean(0)).square().sum(),
    }
    assert result.agreement_measure == terms
    assert result.agreement == pytest.approx(float(expected[terms]), abs=1e-5) != 1


def test_a_result_tells_what_each_part_lost():
    model = nn.Sequential(Attention("fused"), Deep(3, size=16))
    result = ns.prune_model(model, tokens(100), speedup=2, measure="flops", refine=False)
    frame = result.to_frame()
    assert set(frame["part"]) == {"heads", "units"}
    assert "times fewer operations" in str(result)
    bars = [bar.get_width() for bar in result.plot().patches][len(frame) :]
    np.testing.assert_allclose(bars, 100 * frame["width"] / frame["full_width"])


def test_inplace_changes_the_given_model_and_copies_nothing_else():
    model = Deep(2).eval()
    untouched = model.layers[1].up.weight.data_ptr()
    result = ns.prune_model(model, table(), keep={"layers.0": 5}, inplace=True)
    assert result.model is model
    assert model.layers[0].up.out_features == 5
    assert model.layers[1].up.weight.data_ptr() == untouched


def test_channels_get_their_mean_and_spread_back(monkeypatch):
    falling = iter(range(0, -100, -1))  # so that whatever is tried last is kept
    monkeypatch.setattr(Reference, "distortion", lambda *_, **__: next(falling))
    model, x = Branches().eval(), pictures(400)
    result = ns.prune_model(model, x, keep=0.5, parts="channels", uniform=True)
    seen = []
    for own in (model, result.model):
        with own.mix[1].register_forward_hook(
            lambda *call: seen.append(call[2].movedim(1, 0).flatten(1))
        ):
            outputs(own, x)
    full, small = seen[0][list(result.blocks["mix.0"].kept)], seen[1]
    torch.testing.assert_close(small.mean(1), full.mean(1), rtol=0, atol=0.15)
    torch.testing.assert_close(small.std(1), full.std(1), rtol=0.15, atol=0)
