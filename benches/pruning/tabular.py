"""rtdl's ResNet and FT-Transformer, trained small on five real tables."""

import copy
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rtdl_revisiting_models as rtdl
import torch
from sklearn.metrics import r2_score
from sklearn.preprocessing import QuantileTransformer

import netsieve as ns
from tables import split

from .peers import NAMES, Peers

TABLES = ("california", "concrete", "kin-8nm", "wine_white", "bike_hour")
KINDS = ("ResNet", "FT-Transformer")
KEEP = 1 / 8
_ROWS, _STEPS, _BATCH = 4000, 500, 128


class Trained(NamedTuple):
    model: Any
    batches: list[dict[str, Any]]  # the training rows, as x and y
    test: dict[str, Any]


def predict(model: Any, batch: dict[str, Any]) -> Any:
    inputs = (batch["x"], None) if isinstance(model, rtdl.FTTransformer) else (batch["x"],)
    return model(*inputs)[:, 0]


def _loss(model: Any, batch: dict[str, Any]) -> Any:
    return (predict(model, batch) - batch["y"]).square().mean()


@torch.no_grad()
def r2(model: Any, batch: dict[str, Any]) -> float:
    return float(r2_score(batch["y"], predict(model, batch)))


def _untrained(kind: str, inputs: int) -> Any:
    if kind == "ResNet":
        sizes = {"n_blocks": 2, "d_block": 96, "d_hidden_multiplier": 2}
        return rtdl.ResNet(d_in=inputs, d_out=1, dropout1=0.15, dropout2=0, **sizes)
    options = rtdl.FTTransformer.get_default_kwargs(2) | {"d_block": 48, "attention_n_heads": 4}
    return rtdl.FTTransformer(n_cont_features=inputs, cat_cardinalities=[], d_out=1, **options)


@cache
def trained(folder: Path, table: str, kind: str, seed: int = 0) -> Trained:
    data = split(folder, table, _ROWS, seed)
    scaler = QuantileTransformer(n_quantiles=100, output_distribution="normal").fit(data.X)
    train, test = (
        {
            "x": torch.tensor(scaler.transform(X)).float(),
            "y": torch.tensor((y - data.y.mean()) / data.y.std()).float(),
        }
        for X, y in ((data.X, data.y), (data.X_test, data.y_test))
    )
    torch.manual_seed(seed)
    model = _untrained(kind, data.X.shape[1])
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=_STEPS)
    for rows in torch.randint(len(data.X), (_STEPS, _BATCH)):
        optimizer.zero_grad()
        _loss(model, {name: values[rows] for name, values in train.items()}).backward()
        optimizer.step()
        schedule.step()
    parts = zip(train["x"].split(512), train["y"].split(512), strict=True)
    return Trained(copy.deepcopy(model).eval(), [{"x": x, "y": y} for x, y in parts], test)


def five_tables(folder: Path) -> Iterator[dict[str, Any]]:
    """The test R² that each method loses."""
    for kind in KINDS:
        rows = []
        for table in TABLES:
            model, batches, test = trained(folder, table, kind)
            result = ns.prune_model(model, batches, keep=KEEP, forward=predict)
            first = "" if kind == "ResNet" else ".value"
            layers = [(b.layers[0] + first, b.layers[-1]) for b in result.blocks.values()]
            peers = Peers(model, layers, batches, _loss)
            models = {"netsieve": result.model} | {n: peers.pruned(n, KEEP) for n in NAMES}
            original = r2(model, test)
            rows.append({"R²": original} | {n: original - r2(m, test) for n, m in models.items()})
            yield {"Model": kind, "Table": table, **rows[-1]}
        means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
        yield {"Model": kind, "Table": "**mean**", **means}
