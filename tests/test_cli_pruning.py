"""``netsieve prune`` on Hugging Face folders, with text, pairs and images."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import transformers as hf
from PIL import Image

import netsieve as ns
from cli_support import run
from pruning_architectures import build

WORDS = [a + b for a in "bcdfghk" for b in "aeiou"]
BERT, SMALLER = "BertForSequenceClassification", ("--speedup", 1.5, "--measure", "flops")


def sentences(count, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, rng.integers(4, 12))) for _ in range(count)]


def saved(model, folder="model"):
    model.save_pretrained(folder)
    if model.main_input_name == "pixel_values":
        hf.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    else:
        words = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]", *WORDS]
        names = ["input_ids", "attention_mask"]
        vocabulary = {word: at for at, word in enumerate(words)}
        hf.BertTokenizer(vocabulary, model_input_names=names).save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lines.txt").write_text("\n".join(sentences(500)))
    pairs = {
        "id": range(200),
        "Query": sentences(200, 1),
        "Passage": sentences(200, 2),
        "label": "yes",
    }
    pd.DataFrame(pairs).to_csv("pairs.csv", sep=";", index=False)
    (tmp_path / "images" / "cats").mkdir(parents=True)
    for at, pixels in enumerate(np.random.default_rng(0).integers(256, size=(40, 20, 24, 3))):
        Image.fromarray(pixels.astype(np.uint8)).save(f"images/cats/{at}.PNG")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "data", "terms", "processor"),
    [
        (BERT, "lines.txt", "same class", hf.AutoTokenizer),
        (BERT, "pairs.csv", "same class", hf.AutoTokenizer),
        ("LlamaForCausalLM", "lines.txt", "same token", hf.AutoTokenizer),
        ("T5ForConditionalGeneration", "lines.txt", "same token", hf.AutoTokenizer),
        ("ViTForImageClassification", "images", "same class", hf.AutoImageProcessor),
    ],
)
def test_a_folder_comes_back_with_its_processor(name, data, terms, processor):
    model = build(name)
    facts = run("prune", saved(model), "--data", data, *SMALLER, "--out", "small", "--json").json
    back = type(model).from_pretrained("small")
    assert facts["n_parameters"] == back.num_parameters() < model.num_parameters()
    assert facts["agreement_measure"] == terms
    assert facts["speedup"] >= 1.5
    assert type(processor.from_pretrained("small")) is type(processor.from_pretrained("model"))


def test_a_sentence_model_keeps_what_follows_its_transformer(files):
    saved(hf.BertModel(build(BERT).config))
    modules = [
        {"path": path, "type": f"sentence_transformers.models.{path[2:] or 'Transformer'}"}
        for path in ("", "1_Pooling", "2_Normalize")
    ]
    extras = {"modules.json": modules, "1_Pooling/config.json": {"pooling_mode_cls_token": True}}
    (files / "model" / "1_Pooling").mkdir()
    for name, content in extras.items():
        (files / "model" / name).write_text(json.dumps(content))
    facts = run("prune", "model", "--data", "pairs.csv", *SMALLER, "--out", "small", "--json").json
    assert facts["agreement_measure"] == "cosine"
    assert {name: json.loads((files / "small" / name).read_text()) for name in extras} == extras


def test_any_shape_is_written_with_the_way_to_open_it():
    outcome = run(
        "prune", saved(build(BERT)), "--data", "lines.txt", *SMALLER, "--out", "s", "--no-uniform"
    )
    assert "load_pruned('s')" in outcome.err
    assert f"{ns.load_pruned('s').num_parameters():,} of" in outcome.out


def test_an_onnx_file_is_written_measured_and_pruned_again_in_int8(files):
    model = build(BERT)
    first = run(
        "prune", saved(model), "--data", "lines.txt", *SMALLER, "--out", "model/a.onnx", "--json"
    )
    second = run(
        "prune",
        "model/a.onnx",
        "--data",
        "lines.txt",
        "--keep",
        0.9,
        "--out",
        "b.onnx",
        "--int8",
        "--json",
    )
    feed = dict(
        hf.AutoTokenizer.from_pretrained("model")(
            sentences(400, 5), padding=True, return_tensors="pt"
        )
    )
    classes = [model(**feed).logits.argmax(1).numpy()]
    for path in ("model/a.onnx", "b.onnx"):
        session = onnxruntime.InferenceSession(path)
        classes.append(session.run(None, {k: v.numpy() for k, v in feed.items()})[0].argmax(1))
    for outcome, before, after in zip((first, second), classes, classes[1:], strict=False):
        assert outcome.json["agreement"] == pytest.approx(np.mean(before == after), abs=0.15)
    assert "MatMulInteger" in {node.op_type for node in ns.load_pruned("b.onnx").graph.node}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (BERT, {"--data": "images"}, "takes text"),
        ("ViTForImageClassification", {}, "takes a folder of images"),
        (BERT, {"--data": "few.txt"}, "has 3 different texts; give at least 20"),
        (BERT, {"--data": "numbers.csv"}, "no column of text"),
        (BERT, {"--data": "absent.txt"}, "No such file"),
        (BERT, {"--data": "pairs.csv", "--text": "Qery"}, "did you mean 'Query'"),
        (BERT, {"--out": "model"}, "would overwrite the input"),
        (BERT, {"--out": "images"}, "neither a model's folder nor an empty one"),
        (BERT, {"--int8": None}, "let --out end in .onnx"),
        (BERT, {"--speedup": 500}, "cannot be reached"),
        (BERT, {"--keep": 0.5}, "either --speedup or --keep"),
    ],
)
def test_what_is_wrong_is_named_and_nothing_is_written(files, name, options, message):
    saved(build(name))
    (files / "few.txt").write_text("\n".join(sentences(3) * 50))
    (files / "numbers.csv").write_text("a,b\n" + "1,2\n" * 50)
    before = set(files.rglob("*"))
    given = {
        "--data": "lines.txt",
        "--out": "small",
        "--speedup": 1.5,
        "--measure": "flops",
    } | options
    words = [word for pair in given.items() for word in pair if word is not None]
    assert message in run("prune", "model", *words).error
    assert set(files.rglob("*")) == before


def test_a_reranker_needs_pairs():
    model = build(BERT)
    model.config.sbert_ce_default_activation_function = "torch.nn.Identity"
    assert (
        "ranks pairs"
        in run("prune", saved(model), "--data", "lines.txt", *SMALLER, "--out", "s").error
    )


def test_a_models_own_code_does_not_run_unasked(files):
    (files / "own").mkdir()
    config = {
        "model_type": "own",
        "auto_map": {"AutoConfig": "code.Config", "AutoModel": "code.Model"},
    }
    (files / "own" / "config.json").write_text(json.dumps(config))
    (files / "own" / "code.py").write_text("open('ran', 'w').close()")
    assert (
        "--trust-remote-code"
        in run("prune", "own", "--data", "lines.txt", *SMALLER, "--out", "s").error
    )
    assert not (files / "ran").exists()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("netsieve._cli.pretrained.models.find_spec", lambda name: None)
    assert (
        "netsieve[transformers]"
        in run("prune", "any/name", "--data", "lines.txt", *SMALLER, "--out", "s").error
    )
