"""Pretrained models of text."""

import gzip
import math
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from scipy.stats import spearmanr

from .models import Case

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
EMBEDDER, RERANKER = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"
TOKENS, WINDOW, PASSAGES = 20_000, 128, 8


def sentences(folder: Path, part: str) -> list[tuple[str, int]]:
    """From the shortest."""
    with gzip.open(folder / "text" / f"sst2_{part}.tsv.gz", "rt") as file:
        rows = [line.rsplit("\t", 1) for line in file]
    return sorted(((text, int(label)) for text, label in rows), key=lambda row: len(row[0]))


def encoded(name: str, *texts: Sequence[str], size: int = 32) -> list[dict[str, Any]]:
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    parts = ([own[at : at + size] for own in texts] for at in range(0, len(texts[0]), size))
    options = {"padding": True, "truncation": True, "max_length": WINDOW, "return_tensors": "pt"}
    return [dict(tokenizer(*part, **options)) for part in parts]


def sst2_batches(folder: Path, name: str) -> tuple[list[Any], list[Any]]:
    train, test = (encoded(name, [t for t, _ in sentences(folder, p)]) for p in ("train", "dev"))
    return random.Random(0).sample(train, len(train)), test


@torch.no_grad()
def joined(forward: Any, model: Any, batches: list[Any]) -> Any:
    return torch.cat([next(iter(forward(model, batch).values())) for batch in batches])


def sentiment(folder: Path) -> Case:
    """Accuracy on all development sentences."""
    model = hf.AutoModelForSequenceClassification.from_pretrained(SENTIMENT)
    train, test = sst2_batches(folder, SENTIMENT)
    labels = torch.tensor([label for _, label in sentences(folder, "dev")])

    def accuracy(own: Any) -> float:
        return (joined(Case.forward, own, test).argmax(1) == labels).double().mean().item()

    sizes = [{"speedup": 3}, {"speedup": 4}]
    return Case("DistilBERT SST-2", model, train, test[4::9], accuracy, sizes=sizes)


def embeddings(folder: Path) -> Case:
    """The mean cosine with the original's, on SST-2's development sentences."""

    def forward(own: Any, batch: Any) -> Any:
        sums = (own(**batch)[0] * batch["attention_mask"][..., None]).sum(1)
        return {"embedding": torch.nn.functional.normalize(sums)}

    model, (train, test) = hf.AutoModel.from_pretrained(EMBEDDER), sst2_batches(folder, EMBEDDER)
    expected = joined(forward, model, test)

    def cosine(own: Any) -> float:
        return (joined(forward, own, test) * expected).sum(1).mean().item()

    sizes = [{"speedup": 2, "measure": "flops"}]
    return Case("all-MiniLM-L6-v2", model, train, test[4::9], cosine, forward, sizes)


def wikitext(folder: Path, part: str) -> str:
    with gzip.open(folder / "text" / f"wikitext2_{part}.txt.gz", "rt") as file:
        return file.read()


def pairs(folder: Path, part: str, queries: int) -> list[dict[str, Any]]:
    """A query is a few words of a paragraph. Its passages are that one and its neighbours."""
    passages = [
        line.split()[:60] for line in wikitext(folder, part).splitlines() if len(line) > 300
    ]
    rng, found = random.Random(0), []
    for first in rng.sample(range(len(passages) - PASSAGES), queries):
        start = rng.randrange(30)
        query = " ".join(passages[first + rng.randrange(PASSAGES)][start : start + 7])
        found += [(query, " ".join(own)) for own in passages[first : first + PASSAGES]]
    return encoded(RERANKER, *map(list, zip(*found, strict=True)), size=2 * PASSAGES)


def reranking(folder: Path) -> Case:
    """Spearman's correlation with the original's scores, over all pairs."""
    model = hf.AutoModelForSequenceClassification.from_pretrained(RERANKER)
    train, test = pairs(folder, "valid", 80), pairs(folder, "test", 40)
    expected = joined(Case.forward, model, test)

    def correlation(own: Any) -> float:
        return float(spearmanr(joined(Case.forward, own, test), expected).statistic)

    return Case(
        "ms-marco-MiniLM-L6-v2", model, train, test[:3], correlation, sizes=[{"speedup": 2}]
    )


def windows(folder: Path, name: str, part: str, tokens: int) -> list[dict[str, Any]]:
    """Windows drawn at random from all of a part of WikiText-2, in batches of eight."""
    ids = hf.AutoTokenizer.from_pretrained(name)(wikitext(folder, part), verbose=False).input_ids
    rows = torch.tensor(ids[: len(ids) // WINDOW * WINDOW]).view(-1, WINDOW)
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
    return [{"input_ids": batch} for batch in rows[order[: tokens // WINDOW]].split(8)]


def language_model(folder: Path, name: str, share: float, tokens: int) -> Case:
    """Perplexity, with this share of the operations in the layers. The output matrix stays."""
    model = hf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, use_cache=False)
    train, test = windows(folder, name, "valid", tokens), windows(folder, name, "test", 4096)

    @torch.no_grad()
    def perplexity(own: Any) -> float:
        return math.exp(np.mean([own(**b, labels=b["input_ids"]).loss.item() for b in test]))

    config, head = model.config, model.lm_head.weight.numel()
    matrices = (p for n, p in model.named_parameters() if p.ndim == 2 and any(map(str.isdigit, n)))
    layers = (
        sum(map(torch.numel, matrices)) + config.num_hidden_layers * 2 * WINDOW * config.hidden_size
    )
    sizes = [{"speedup": (layers + head) / (share * layers + head), "measure": "flops"}]
    return Case(name.partition("/")[2], model, train, test[:1], perplexity, sizes=sizes)


def distilgpt2(folder: Path) -> Case:
    return language_model(folder, "distilbert/distilgpt2", 2 / 3, TOKENS)


def smollm2(folder: Path) -> Case:
    return language_model(folder, "HuggingFaceTB/SmolLM2-135M-Instruct", 0.8, TOKENS * 3 // 5)
