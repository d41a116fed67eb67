"""Tiny models of many kinds, built from their configurations, with batches for them."""

import pytest
import rtdl_revisiting_models as rtdl
import torch
import transformers as hf
from torch import nn
from torch.nn import functional

from netsieve._blocks.torch import refining

WIDTH = 24


@pytest.fixture
def brief_refining(monkeypatch):
    """Every path of the first layers' refit, in few steps."""
    monkeypatch.setattr(refining, "_STEPS", 6)
    monkeypatch.setattr(refining, "_CHECK_EVERY", 3)


class Custom(nn.Module):
    """Two layers around any function of (module, units)."""

    def __init__(self, between, width=WIDTH, **extra):
        super().__init__()
        self.first, self.last, self.between = nn.Linear(6, width), nn.Linear(width, 3), between
        for name, value in extra.items():
            setattr(self, name, value)

    def forward(self, x):
        return self.last(self.between(self, self.first(x)))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        parts = ([nn.Linear(6, WIDTH), nn.GELU(), nn.Linear(WIDTH, 6)] for _ in range(2))
        self.blocks = nn.ModuleList(nn.Sequential(*part) for part in parts)

    def forward(self, x):
        for block in self.blocks:
            update = block(x)
            update += x
            x = update
        return x


class Bare(nn.Module):
    """Parameters with no layers around them."""

    def __init__(self):
        super().__init__()
        shapes = {"w": (6, WIDTH), "b": (WIDTH,), "v": (3, WIDTH), "c": (3,)}
        for name, shape in shapes.items():
            setattr(self, name, nn.Parameter(0.3 * torch.randn(shape)))

    def forward(self, x):
        return functional.silu(x @ self.w + self.b) @ self.v.T + self.c


def mlp():
    model = nn.Sequential(
        *(nn.Linear(6, WIDTH), nn.BatchNorm1d(WIDTH), nn.PReLU(WIDTH), nn.Dropout()),
        *(nn.Linear(WIDTH, WIDTH), nn.ReLU(inplace=True), nn.Linear(WIDTH, 3)),
    )
    model(torch.randn(50, 6))
    return model


def encoder(batch_first=True):
    layer = nn.TransformerEncoderLayer(8, 2, WIDTH, batch_first=batch_first)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=batch_first)


def table(rows=200):
    return torch.randn(rows, 6)


def padding(rows=30, length=10):
    return torch.arange(length) >= torch.randint(4, length + 1, (rows, 1))


def text():
    return {"input_ids": torch.randint(3, 40, (30, 10)), "attention_mask": (~padding()).long()}


def translation():
    return text() | {"decoder_input_ids": torch.randint(3, 40, (30, 10))}


_SIZES = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
_TEXT = {"vocab_size": 40, "initializer_range": 0.3, "bos_token_id": 1, "eos_token_id": 2}
_T5 = {"vocab_size": 40, "d_model": 8, "d_kv": 4, "d_ff": WIDTH, "num_layers": 1, "num_heads": 2}

# For each name: the model, a batch, and how many blocks it has.
TRANSFORMERS = {
    "bert": (
        lambda: hf.BertForMaskedLM(hf.BertConfig(intermediate_size=WIDTH, **_SIZES, **_TEXT)),
        text,
        2,
    ),
    "distilbert": (
        lambda: hf.DistilBertForSequenceClassification(
            hf.DistilBertConfig(dim=8, n_layers=2, n_heads=2, hidden_dim=WIDTH, **_TEXT)
        ),
        text,
        2,
    ),
    "vit": (
        lambda: hf.ViTForImageClassification(
            hf.ViTConfig(intermediate_size=WIDTH, image_size=8, patch_size=4, **_SIZES)
        ),
        lambda: {"pixel_values": torch.randn(30, 3, 8, 8)},
        2,
    ),
    "t5": (lambda: hf.T5ForConditionalGeneration(hf.T5Config(**_T5)), translation, 2),
    "gated t5": (
        lambda: hf.T5ForConditionalGeneration(hf.T5Config(feed_forward_proj="gated-gelu", **_T5)),
        translation,
        2,
    ),
    "gpt2": (
        lambda: hf.GPT2LMHeadModel(hf.GPT2Config(n_embd=8, n_layer=2, n_head=2, **_TEXT)),
        text,
        2,
    ),
    "llama": (
        lambda: hf.LlamaForCausalLM(hf.LlamaConfig(intermediate_size=WIDTH, **_SIZES, **_TEXT)),
        text,
        2,
    ),
}
_DROPOUTS = {"attention_dropout": 0.2, "ffn_dropout": 0.1, "residual_dropout": 0.0}
MODELS = TRANSFORMERS | {
    "mlp": (mlp, table, 2),
    "residual": (Residual, table, 2),
    "bare": (Bare, table, 1),
    "encoder": (encoder, lambda: (torch.randn(30, 10, 8), None, padding()), 2),
    "encoder, tokens first": (
        lambda: encoder(batch_first=False),
        lambda: (torch.randn(10, 30, 8), None, padding()),
        2,
    ),
    "resnet": (
        lambda: rtdl.ResNet(
            d_in=6, d_out=1, n_blocks=2, d_block=12, d_hidden_multiplier=2, dropout1=0.1, dropout2=0
        ),
        table,
        2,
    ),
    "ft-transformer": (
        lambda: rtdl.FTTransformer(
            n_cont_features=6,
            cat_cardinalities=[3],
            d_out=1,
            n_blocks=2,
            d_block=8,
            attention_n_heads=2,
            ffn_d_hidden=WIDTH,
            ffn_d_hidden_multiplier=None,
            **_DROPOUTS,
        ),
        lambda: (table(), torch.randint(3, (200, 1))),
        2,
    ),
}


def built(name):
    """The model in evaluation mode, and three batches."""
    torch.manual_seed(0)
    make, batch, _ = MODELS[name]
    return make().eval(), [batch() for _ in range(3)]


@torch.no_grad()
def outputs(model, batch):
    if isinstance(batch, dict):
        return model(**batch).logits
    return model(*batch) if isinstance(batch, tuple) else model(batch)


@torch.no_grad()
def duplicate_units(model, result):
    """Makes the later half of each block's units copies of the first, so half can go for free."""
    for block in result.blocks.values():
        half = block.full_width // 2
        for name in block.layers[:-1]:
            layer = model.get_submodule(name)
            weight = layer.weight if isinstance(layer, nn.Linear) else layer.weight.T
            for tensor in (weight, layer.bias):
                for part in () if tensor is None else tensor.split(block.full_width):
                    part[half:] = part[:half]
