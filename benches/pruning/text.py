"""Pretrained models of text."""

import gzip
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers as hf

import netsieve as ns

from .peers import NAMES, Peers

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CALIBRATION_TOKENS = 16_000
WINDOW = 128


def sentences(folder: Path, part: str, tokens: float = math.inf) -> list[dict[str, Any]]:
    """The first sentences, with up to this many tokens, in batches of like lengths."""
    tokenizer = hf.AutoTokenizer.from_pretrained(SENTIMENT)
    examples = []
    with gzip.open(folder / "text" / f"sst2_{part}.tsv.gz", "rt") as file:
        for line in file:
            sentence, label = line.rsplit("\t", 1)
            ids = tokenizer(sentence).input_ids
            if (tokens := tokens - len(ids)) < 0:
                break
            examples.append({"input_ids": ids, "labels": int(label)})
    examples.sort(key=lambda example: len(example["input_ids"]))
    starts = range(0, len(examples), 32)
    return [dict(tokenizer.pad(examples[i : i + 32], return_tensors="pt")) for i in starts]


def unlabelled(batches: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{k: v for k, v in batch.items() if k != "labels"} for batch in batches]


def classifier() -> Any:
    return hf.AutoModelForSequenceClassification.from_pretrained(SENTIMENT)


def int8(model: Any) -> Any:
    return torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})


@torch.no_grad()
def accuracy(model: Any, batches: list[dict[str, Any]]) -> float:
    right = [model(**batch).logits.argmax(1) == batch["labels"] for batch in batches]
    return torch.cat(right).double().mean().item()


def _layers(result: ns.PruneResult) -> list[tuple[str, str]]:
    return [(block.layers[0], block.layers[-1]) for block in result.blocks.values()]


def _loss(model: Any, batch: dict[str, Any]) -> Any:
    return model(**batch).loss


def sentiment(folder: Path) -> Iterator[dict[str, Any]]:
    """Accuracy on all development sentences."""
    model, test = classifier(), sentences(folder, "dev")
    batches = sentences(folder, "train", CALIBRATION_TOKENS)
    original, peers = accuracy(model, test), None
    for keep in (0.25, 0.1):
        result = ns.prune_model(model, unlabelled(batches), keep=keep)
        peers = peers or Peers(
            model, _layers(result), batches, _loss, lambda batch: batch["attention_mask"] == 1
        )
        models = {"netsieve": result.model, "netsieve, int8": int8(result.model)}
        models |= {name: peers.pruned(name, keep) for name in NAMES}
        scores = {name: f"{accuracy(each, test):.4f}" for name, each in models.items()}
        yield {"Kept": f"{keep:.0%}", "Original": f"{original:.4f}", **scores}


def windows(folder: Path, name: str, part: str, tokens: int) -> list[dict[str, Any]]:
    """Windows drawn at random from all of a part of WikiText-2, in batches of eight."""
    with gzip.open(folder / "text" / f"wikitext2_{part}.txt.gz", "rt") as file:
        ids = hf.AutoTokenizer.from_pretrained(name)(file.read(), verbose=False).input_ids
    rows = torch.tensor(ids[: len(ids) // WINDOW * WINDOW]).view(-1, WINDOW)
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
    return [{"input_ids": b, "labels": b} for b in rows[order[: tokens // WINDOW]].split(8)]


@torch.no_grad()
def perplexity(model: Any, batches: list[dict[str, Any]]) -> float:
    total = sum(_loss(model, batch).item() * len(batch["labels"]) for batch in batches)
    return math.exp(total / sum(len(batch["labels"]) for batch in batches))


def _language_model(
    folder: Path,
    name: str,
    keep: float,
    calibration_tokens: int,
    test_tokens: int,
    variants: Sequence[dict[str, Any]] = (),
) -> Iterator[dict[str, Any]]:
    model = hf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, use_cache=False)
    batches = windows(folder, name, "valid", calibration_tokens)
    test = windows(folder, name, "test", test_tokens)
    original = perplexity(model, test)

    def row(method: str, found: float) -> dict[str, Any]:
        return {"Method": method, "Perplexity": found, "Ratio": found / original}

    yield row("Original", original)
    result = ns.prune_model(model, unlabelled(batches), keep=keep)
    yield row("netsieve", perplexity(result.model, test))
    peers = Peers(model, _layers(result), batches, _loss)
    for peer in NAMES:
        yield row(peer, perplexity(peers.pruned(peer, keep), test))
    for options in variants:
        pruned = ns.prune_model(model, unlabelled(batches), keep=keep, **options).model
        yield row(f"netsieve, {options}", perplexity(pruned, test))


def distilgpt2(folder: Path) -> Iterator[dict[str, Any]]:
    variants = [{"uniform": False}, {"uniform": False, "refine": True}]
    return _language_model(folder, "distilbert/distilgpt2", 0.5, CALIBRATION_TOKENS, 4096, variants)


def gated(folder: Path) -> Iterator[dict[str, Any]]:
    return _language_model(folder, "HuggingFaceTB/SmolLM2-135M-Instruct", 0.75, 4096, 2048)
