"""What comes back from a Hugging Face model loads again."""

import warnings
from unittest.mock import patch

import pytest
import torch
import transformers as hf
from torch import nn

import netsieve as ns
from pruning_architectures import ARCHITECTURES, batches_for, build, first_output

pytestmark = pytest.mark.filterwarnings("ignore:only .* calibration rows")
SMALLER = {"speedup": 1.4, "measure": "flops", "refine": False}
# Their code derives every inner size from the outer one.
WITHOUT_SIZES = ["XLMWithLMHeadModel", "MobileNetV1ForImageClassification"]
BERT = "BertForSequenceClassification"


def assert_alike(a, b, batch):
    torch.testing.assert_close(first_output(a, batch), first_output(b, batch))


def loadable(model, batches, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*from_pretrained would fail")
        return ns.prune_model(model, batches, **options)


@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name not in WITHOUT_SIZES])
def test_the_default_loads_without_netsieve(name, tmp_path):
    model, batches = build(name), batches_for(name)
    config = model.config.to_dict()
    result = loadable(model, batches, **SMALLER)
    assert model.config.to_dict() == config
    assert result.speedup >= 1.4
    result.model.save_pretrained(tmp_path)
    assert not any(b"netsieve" in file.read_bytes() for file in tmp_path.iterdir())
    back, report = type(model).from_pretrained(tmp_path, output_loading_info=True)
    assert not any(report.values())
    assert_alike(back, result.model, batches[0])


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_any_shape_says_how_to_save_it_and_loads_so(name, tmp_path):
    model, batches = build(name), batches_for(name, 1)
    parts = [
        {"u": "units", "h": "heads", "c": "channels", "l": "layers"}[c]
        for c in ARCHITECTURES[name][2]
    ]
    with warnings.catch_warnings(record=True, action="always") as told:
        result = ns.prune_model(model, batches, keep=0.6, parts=parts, uniform=False, refine=False)
    lost = {block.part for block in result.blocks.values() if 0 < block.width < block.full_width}
    assert lost | ({"layers"} if result.removed_layers else set()) == set(parts)
    result.save(tmp_path / "small")
    is_told = any("load_pruned" in str(own.message) for own in told)
    assert is_told == (tmp_path / "small" / "pruned.pt").exists()
    assert_alike(ns.load_pruned(tmp_path / "small"), result.model, batches[0])


@pytest.mark.parametrize("name", WITHOUT_SIZES)
def test_a_model_whose_configuration_has_no_sizes_says_how_to_save_it(name):
    with pytest.warns(ns.NetsieveWarning, match="PruneResult.save"):
        assert ns.prune_model(build(name), batches_for(name), **SMALLER).speedup >= 1.4


@pytest.mark.parametrize("name", ["Qwen2ForCausalLM", "T5ForConditionalGeneration"])
def test_fewer_heads_and_layers_are_written_into_every_configuration_and_generate(name, tmp_path):
    model, batches = build(name), batches_for(name)
    small = loadable(
        model, batches, keep=0.5, parts=["units", "heads", "layers"], refine=False
    ).model
    small.save_pretrained(tmp_path)
    back = type(model).from_pretrained(tmp_path)
    assert back.config.num_attention_heads == 2
    for ours, theirs in zip(small.modules(), back.modules(), strict=True):
        for size in ("num_attention_heads", "num_hidden_layers", "d_ff") * hasattr(ours, "config"):
            assert getattr(ours.config, size, 0) == getattr(theirs.config, size, 0)
    prompt = {
        "input_ids": batches[0]["input_ids"][:2, :4],
        "max_new_tokens": 4,
        "decoder_start_token_id": 0,
    }
    assert torch.equal(small.generate(**prompt), back.generate(**prompt))


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.head = inner, nn.Sequential(nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 2))

    def forward(self, **batch):
        return self.head(self.inner(**batch)[0][:, 0])


def test_a_model_without_its_pooler_inside_a_users_module_loads(tmp_path):
    inner = hf.BertModel(build(BERT).config, add_pooling_layer=False)
    small = loadable(Wrapper(inner).eval(), batches := batches_for(BERT), keep=0.5).model
    small.inner.save_pretrained(tmp_path)
    assert small.head[0].out_features == 8
    assert_alike(hf.BertModel.from_pretrained(tmp_path), small.inner, batches[0])


def test_a_replaced_head_leaves_the_rest_loadable(tmp_path):
    model, batches = build(BERT), batches_for(BERT)
    model.classifier = nn.Linear(32, 7)
    small = loadable(model, batches, keep=0.5).model
    small.bert.save_pretrained(tmp_path)
    assert_alike(hf.BertModel.from_pretrained(tmp_path), small.bert, batches[0])


@pytest.mark.parametrize(
    "size", [{"keep": 0.5, "blocks": "bert.encoder.layer.1"}, {"keep": {"bert.encoder.layer.0": 9}}]
)
def test_some_blocks_alone_say_how_to_save_the_result(size):
    with pytest.warns(ns.NetsieveWarning, match="PruneResult.save"):
        small = ns.prune_model(build(BERT), batches_for(BERT), **size).model
    with pytest.warns(ns.NetsieveWarning, match="PruneResult.save"):
        ns.load_pruned(build(BERT), small.state_dict())


@pytest.mark.parametrize("name", [BERT, "ViTForImageClassification"])
def test_loaded_weights_bring_their_configuration(name, tmp_path):
    batches = batches_for(name)
    small = loadable(
        build(name), batches, keep=0.5, parts=["units", "heads", "layers"], refine=False
    ).model
    ns.load_pruned(build(name), small.state_dict()).save_pretrained(tmp_path)
    assert_alike(type(small).from_pretrained(tmp_path), small, batches[0])


def test_each_expert_keeps_its_own_units_and_one_that_never_runs_is_no_trouble():
    model, batches = build("MixtralForCausalLM"), batches_for("MixtralForCausalLM", 12)
    for layer in model.model.layers:
        for weights in layer.mlp.experts.gate_up_proj.data:
            order = torch.randperm(48)
            for half in weights.chunk(2):
                half[order[:24]] = half[order[24:]]
    result = loadable(model, batches, keep=0.5)
    assert len({block.kept for block in result.blocks.values()}) == 12
    assert result.error < 1e-3
    one = {name: own[:1, :1] for name, own in batches[0].items()}
    assert len(loadable(model, [one, *batches], keep=0.5).blocks) == 12


def test_saving_over_a_folder_keeps_other_files_and_a_failure_keeps_all(tmp_path):
    model, batches = build(BERT), batches_for(BERT)
    model.save_pretrained(folder := tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    with pytest.warns(ns.NetsieveWarning, match="PruneResult.save"):
        result = ns.prune_model(model, batches, keep={"bert.encoder.layer.0": 9})
    with patch("torch.save", side_effect=OSError("full")), pytest.raises(OSError, match="full"):
        result.save(folder)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before
    result.save(folder)
    assert {file.name for file in tmp_path.rglob("*")} == {
        "model",
        "config.json",
        "pruned.pt",
        "notes.txt",
    }
