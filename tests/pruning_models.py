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


class Attention(nn.Module):
    """Four heads, or four groups of them, in each of the ways in which models lay them out."""

    LAYOUTS = ("separate", "fused", "interleaved", "flat", "grouped")

    def __init__(self, layout, slopes=False):
        super().__init__()
        self.layout, self.slopes, self.heads, self.size = layout, slopes, 4, 4
        if layout in ("fused", "interleaved"):
            self.qkv = nn.Linear(16, 48)
        else:
            self.q = nn.Linear(16, 32 if layout == "grouped" else 16)
            self.k, self.v = nn.Linear(16, 16), nn.Linear(16, 16)
        self.out = nn.Linear(32 if layout == "grouped" else 16, 16)

    def forward(self, x):
        rows, length, _ = x.shape
        if self.layout == "fused":
            q, k, v = self.qkv(x).view(rows, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        elif self.layout == "interleaved":
            q, k, v = self.qkv(x).view(rows, length, self.heads, -1).transpose(1, 2).chunk(3, -1)
        else:
            layers = self.q, self.k, self.v
            q, k, v = (f(x).view(rows, length, -1, self.size).transpose(1, 2) for f in layers)
        if self.layout == "grouped":
            k, v = (t[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for t in (k, v))
        if self.layout == "flat":
            q, k, v = (t.reshape(rows * self.heads, length, self.size) for t in (q, k, v))
            shares = torch.bmm(q, k.transpose(1, 2)).softmax(-1)
            mixed = torch.bmm(shares, v).view(rows, self.heads, length, -1)
        else:
            slopes = torch.arange(q.shape[1])[:, None, None] * torch.arange(length) / 2
            bias = slopes if self.slopes else None
            mixed = functional.scaled_dot_product_attention(q, k, v, bias)
        return x + self.out(mixed.transpose(1, 2).flatten(2))

    def copy_heads(self):
        for name, tensor in self.named_parameters():
            if not name.startswith("out"):
                for part in tensor.data.chunk(3 if self.layout == "fused" else 1):
                    part[len(part) // 2 :] = part[: len(part) // 2]


def convolution(inputs, outputs, kernel=3, **options):
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False, **options)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class Branches(nn.Module):
    """A residual sum, a depthwise layer, a concatenation, batch normalisation and pooling."""

    def __init__(self):
        super().__init__()
        self.stem, self.inner = convolution(3, 8), convolution(8, 12)
        self.outer = convolution(12, 8)
        self.left = nn.Sequential(convolution(8, 10, 1), convolution(10, 10, groups=10))
        self.right, self.joint = convolution(8, 6), nn.BatchNorm2d(16)
        self.mix, self.head = convolution(16, 16, stride=2), nn.Linear(16 * 4, 5)
        for _ in range(20):
            self(pictures(20))

    def forward(self, x):
        x = self.stem(x)
        x = functional.max_pool2d(x + self.outer(self.inner(x)), 2)
        x = self.joint(torch.cat([self.left(x), self.right(x)], 1))
        return self.head(self.mix(x).flatten(1))

    def copy_channels(self):
        for name, tensor in self.state_dict().items():
            if tensor.ndim and not name.startswith("head"):
                for part in tensor.split([10, 6] if name.startswith("joint") else len(tensor)):
                    part[len(part) // 2 :] = part[: len(part) // 2]


class DeepLayer(nn.Module):
    def __init__(self, index, size, width, norm_after):
        super().__init__()
        self.index, self.norm_after, self.norm = index, norm_after, nn.LayerNorm(size)
        self.up, self.down = nn.Linear(size, width), nn.Linear(width, size)
        nn.init.uniform_(self.norm.weight, 0.5, 1.5)

    def forward(self, x):
        if self.norm_after:
            return self.norm(x + self.down(self.up(x).tanh()))
        return x + self.down(self.up(self.norm(x)).tanh())


class Deep(nn.Module):
    def __init__(self, depth, size=6, width=WIDTH, norm_after=False):
        super().__init__()
        self.n_layers = depth
        self.layers = nn.ModuleList(DeepLayer(at, size, width, norm_after) for at in range(depth))

    def forward(self, x):
        for index in range(self.n_layers):
            x = self.layers[index](x)
        return x


def pictures(count):
    return torch.randn(count, 3, 8, 8)


def tokens(count):
    return torch.randn(count, 5, 16)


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
