"""Small torch modules, written in the many ways that people write them."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

X = np.random.default_rng(0).normal(size=(40, 4)) * [1, 3, 0.3, 1]


class Custom(nn.Module):
    """Some layers, and any forward pass through them."""

    def __init__(self, compute):
        super().__init__()
        torch.manual_seed(0)
        self.compute = compute
        self.b, self.head = nn.Linear(6, 2), nn.Linear(6, 1)
        self.a, self.norm = nn.Linear(4, 6), nn.BatchNorm1d(6)
        self.layers = nn.ModuleList([nn.Linear(6, 6), nn.Linear(6, 6)])
        self.register_buffer("mean", torch.tensor([0.5, -1, 0, 2]))
        self.register_buffer("spread", torch.tensor([2, 3, 0.5, 1]))
        nn.init.normal_(self.norm.weight)
        nn.init.normal_(self.norm.running_mean)

    def forward(self, x):
        return self.compute(self, x)


def between(activation):
    return lambda m, x: m.b(activation(m.a(x)))


def looped(m, x):
    x = m.a(x.view(x.size(0), -1))
    for layer in m.layers:
        x = layer(F.dropout(F.relu(x, inplace=True), 0.5, m.training))
    return m.head(m.norm(x).tanh_()).squeeze(-1)


def two_heads(m, x):
    shared = m.a(x).relu()
    return torch.cat([m.head(shared), m.b(shared)], 1), shared.norm()


def written_in_place(m, x):
    h = m.a(x)
    h[:, 0] = h[:, 0].clamp(max=1e4)
    return m.b(h)


def cubic(h):
    return math.sqrt(2 / math.pi) * (h + 0.044715 * h**3)


# Each forward pass, and the activations that it comes to.
CHAINS = {
    "loop": (looped, ["relu", "relu", "tanh"]),
    "two heads": (two_heads, ["relu"]),
    "gelu": (between(lambda h: 0.5 * h * (1 + torch.erf(h / math.sqrt(2)))), ["gelu"]),
    "gelu by tanh": (between(lambda h: 0.5 * h * (1 + torch.tanh(cubic(h)))), ["gelu_tanh"]),
    "quick gelu": (between(lambda h: h * torch.sigmoid(1.702 * h)), ["silu"]),
    "where": (between(lambda h: torch.where(h > 0, h, 0.25 * h)), ["leaky_relu(0.2"]),
    "mask": (between(lambda h: h * (h > 0).to(h.dtype)), ["relu"]),
    "clamp": (between(lambda h: h.clamp(min=0)), ["relu"]),
    "selu": (between(F.selu), ["elu(1.67326324"]),
    "softplus": (between(lambda h: torch.log(1 + h.exp())), ["softplus"]),
    "siren": (between(lambda h: torch.sin(30 * h)), ["sine"]),
    "two in a row": (between(lambda h: F.silu(h.tanh() * 3)), ["tanh", "silu"]),
    "scaled": (lambda m, x: m.b(m.a((x - m.mean) / m.spread).tanh()) * 9 + 2, ["tanh"]),
    "clipped": (lambda m, x: m.b(m.a(x.clamp(-m.spread, m.spread)).tanh()), ["tanh"]),
    "filled": (lambda m, x: m.b(m.a(torch.where(x.isnan(), m.mean, x)).tanh()), ["tanh"]),
    "reordered": (lambda m, x: m.b(m.a(torch.cat([x[:, 2:], x[:, :2]], 1)).tanh()), ["tanh"]),
    "matmul": (lambda m, x: (m.a.weight @ x.T).T.relu() @ m.b.weight.T, ["relu"]),
    "einsum": (lambda m, x: m.b(torch.einsum("ri,oi->ro", x, m.a.weight).relu()), ["relu"]),
    "softmax": (lambda m, x: F.softmax(m.b(m.a(x).relu()), -1), ["relu"]),
    "in a range": (lambda m, x: 5 * m.b(m.a(x).relu()).sigmoid() + 1, ["relu", "logistic"]),
    "exponential": (lambda m, x: m.b(m.a(x).tanh()).exp() - 1, ["tanh"]),
}
NO_CHAINS = {
    "residual": (between(lambda h: h + h.flip(1).relu()), "skip connection"),
    "skip": (lambda m, x: m.b(m.a(x).relu()) + x[:, :2], "skip connection"),
    "gate": (lambda m, x: m.b(m.a(x) * m.layers[0](m.a(x)).sigmoid()), "gate"),
    "layer norm": (between(lambda h: F.layer_norm(h, (6,))), "layer_norm"),
    "mish": (between(F.mish), "no such activation"),
    "far cap": (between(lambda h: h.clamp(0, 500)), "no such activation"),
    "branch": (between(lambda h: h.tanh() if h.max() < 1e5 else h), "takes a number"),
    "in place": (written_in_place, "writes into"),
    "through numpy": (between(lambda h: torch.tensor(np.tanh(h.detach().numpy()))), "differs"),
    "multilabel": (lambda m, x: m.b(m.a(x).relu()).sigmoid(), "multilabel"),
    "sentinel": (lambda m, x: m.b(m.a(x.masked_fill(x == -999, 0)).relu()), "-999"),
    "batch mean": (between(lambda h: h - h.mean(0)), "other rows"),
    "chance": (between(F.dropout), "chance"),
}


class Embedded(nn.Module):
    """Three numbers and two category codes."""

    def __init__(self, width=9):
        super().__init__()
        torch.manual_seed(0)
        self.tables = nn.ModuleList([nn.Embedding(3, 2), nn.Embedding(5, 4)])
        self.norm = nn.BatchNorm1d(3)
        self.mlp = nn.Sequential(nn.Linear(width, 6), nn.ReLU(), nn.Linear(6, 1))

    def features(self, numbers, codes):
        looked_up = [table(codes[:, j]) for j, table in enumerate(self.tables)]
        return torch.cat([*looked_up, self.norm(numbers)], 1)

    def forward(self, numbers, codes):
        return self.mlp(self.features(numbers, codes))


class CodesFirst(Embedded):
    def forward(self, x_cat, x_cont):
        return self.mlp(self.features(x_cont, x_cat))


class OneMatrix(Embedded):
    def forward(self, x):
        return self.mlp(self.features(x[:, :3], x[:, 3:].long()))


class OneHot(Embedded):
    def __init__(self):
        super().__init__(11)

    def features(self, numbers, codes):
        wrapped = torch.where(codes < 0, codes + 5, codes)  # as Keras does
        return torch.cat([numbers, F.one_hot(codes[:, 0], 3), F.one_hot(wrapped[:, 1], 5)], 1)


class Shared(Embedded):
    def __init__(self):
        super().__init__(11)
        self.tables = nn.Embedding(8, 4)
        self.register_buffer("offsets", torch.tensor([0, 3]))

    def features(self, numbers, codes):
        return torch.cat([numbers, self.tables(codes + self.offsets).flatten(1)], 1)


_ROWS = np.column_stack([X[:, :3], np.arange(len(X)) % 3, np.arange(len(X)) % 5])
CODED = {
    "two arguments": lambda: (Embedded(), _ROWS),
    "codes first": lambda: (CodesFirst(), np.roll(_ROWS, 2, axis=1)),
    "one matrix": lambda: (OneMatrix(), _ROWS),
    "one hot": lambda: (OneHot(), _ROWS),
    "shared": lambda: (Shared(), _ROWS),
}


def arguments(module, rows):
    rows = torch.tensor(rows, dtype=next(module.parameters()).dtype)
    if isinstance(module, CodesFirst):
        return rows[:, :2].long(), rows[:, 2:]
    if type(module) in (Embedded, OneHot, Shared):
        return rows[:, :3], rows[:, 3:].long()
    return (rows,)


def outputs(module, rows):
    result = module.eval()(*arguments(module, rows))
    result = result[0] if isinstance(result, tuple) else result
    return result.detach().numpy().reshape(len(rows), -1)
