"""Text, pairs of texts and images, as the batches that a model takes."""

import gzip
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._base.runtime import runtime_for
from ..._data.cells import listed
from ..dialect import dialect_of
from ..messages import note, warn

_TEXT_SUFFIXES = (".txt", ".text", ".md", ".raw")
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff")
_BATCH, _WINDOW, _WINDOWS_IN_A_BATCH = 16, 128, 8
_FEWEST_EXAMPLES, _USUAL_IMAGES, _MOST_TEXTS = 20, 500, 100_000
_USUAL_TOKENS, _TOKENS_PER_COLUMN = 20_000, 6  # a fifth of them is held out


class Needs(NamedTuple):
    """What a model asks of its texts."""

    takes_pairs: bool | None = None
    writes_text: bool = False
    longest: int = 512
    widest: int = 0


def is_arrays(path: str) -> bool:
    return Path(path).suffix.lower() in (".npz", ".npy")


def image_files(path: str) -> list[Path]:
    if not Path(path).is_dir():
        return []
    files = (file for file in Path(path).rglob("*") if file.suffix.lower() in _IMAGE_SUFFIXES)
    return sorted(file for file in files if not file.name.startswith("."))


def image_batches(files: Sequence[Path], processor: Any, most: int | None) -> list[Any]:
    from PIL import Image, ImageOps

    unreadable = []

    def pixels() -> Iterator[Any]:
        for file in random.Random(0).sample(files, len(files)):
            try:
                with Image.open(file) as image:
                    upright = ImageOps.exif_transpose(image).convert("RGB")
            except (OSError, Image.DecompressionBombError):
                unreadable.append(file.name)
            else:
                yield np.asarray(processor(upright)["pixel_values"][0], np.float32)

    by_size: dict[object, list[Any]] = {}
    for own in islice(pixels(), most or _USUAL_IMAGES):
        by_size.setdefault(own.shape, []).append(own)
    if unreadable:
        warn(f"passed over {listed(unreadable)}, which cannot be read as images")
    _check_count(sum(map(len, by_size.values())), "images")
    return [
        {"pixel_values": np.stack(own)} for all in by_size.values() for own in _parts(all, _BATCH)
    ]


def text_batches(
    path: str,
    columns: tuple[str, ...],
    given: dict[str, Any],
    tokenizer: Any,
    needs: Needs,
    most: int | None,
) -> list[Any]:
    name = Path(path).name.lower().removesuffix(".gz")
    if name.endswith(_TEXT_SUFFIXES) and not columns and given["delimiter"] is None:
        texts: list[tuple[str, ...]] = [
            (line,) for line in islice(_lines(path, given["encoding"]), _MOST_TEXTS)
        ]
    else:
        texts = _table_texts(path, columns, given)
    if needs.takes_pairs and any(len(own) == 1 for own in texts):
        raise ValueError(
            "the model ranks pairs; give a table with a column of queries and one of passages"
        )
    if needs.takes_pairs is False:
        texts = [(text,) for own in texts for text in own]
    rng, longest = random.Random(0), min(needs.longest, tokenizer.model_max_length)
    wanted = max(_USUAL_TOKENS, _TOKENS_PER_COLUMN * needs.widest)
    if needs.writes_text:
        size = min(_WINDOW, longest)
        ids = tokenizer("\n".join(text for (text,) in texts), verbose=False)["input_ids"]
        windows = [{"input_ids": own} for own in _parts(ids, size) if len(own) == size]
        encoded: Iterable[Any] = rng.sample(windows, len(windows))
    else:
        different = list(dict.fromkeys(texts))
        shuffled = rng.sample(different, len(different))
        encoded = (tokenizer(*own, truncation=True, max_length=longest) for own in shuffled)
    examples, tokens = [], 0
    for example in islice(encoded, most):
        examples.append(example)
        if (tokens := tokens + len(example["input_ids"])) >= wanted and most is None:
            break
    _check_count(
        len(examples), f"stretches of {_WINDOW} tokens" if needs.writes_text else "different texts"
    )
    if tokens < needs.widest:
        raise ValueError(
            f"the data has {tokens:,} tokens, too few for a layer of {needs.widest:,} inputs; "
            f"give {wanted:,} or so"
        )
    note(f"calibrating on {len(examples):,} examples with {tokens:,} tokens")
    if needs.writes_text:
        parts = (
            np.array([own["input_ids"] for own in part])
            for part in _parts(examples, _WINDOWS_IN_A_BATCH)
        )
        return [{"input_ids": ids, "attention_mask": np.ones_like(ids)} for ids in parts]
    return _padded(sorted(examples, key=lambda own: len(own["input_ids"])), tokenizer, rng)


def _padded(examples: list[Any], tokenizer: Any, rng: random.Random) -> list[Any]:
    """Texts of like lengths share a batch, and the batches come in no order."""
    if tokenizer.pad_token is None:
        parts = [{name: np.array([own]) for name, own in example.items()} for example in examples]
    else:
        parts = [
            dict(tokenizer.pad(part, return_tensors="np")) for part in _parts(examples, _BATCH)
        ]
    return rng.sample(parts, len(parts))


def _lines(path: str, encoding: str) -> Iterator[str]:
    opener = gzip.open if path.lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
            yield from filter(None, map(str.strip, file))
    except (UnicodeError, EOFError):
        raise ValueError(f"{path!r} is not text in {encoding}; see --encoding") from None


def _table_texts(
    path: str, columns: tuple[str, ...], given: dict[str, Any]
) -> list[tuple[str, ...]]:
    from ..reading import Source, plain_errors
    from ..reading.sample import Reservoir

    with plain_errors():
        source, sample = (
            Source(path, runtime_for(given["threads"]).threads),
            Reservoir(_MOST_TEXTS, 0),
        )
        header = source.open(dialect_of(given), columns)
        names = header.find_all(columns, "--text") or header.names
        for sheet in source.sheets(names):
            sample.add(sheet)
        source.tally.say()
    sheet = sample.draw().sheet
    cells = {name: sheet.written(name) for name in names}
    if not columns:
        names = [name for name in names if _is_prose(cells[name])]
    if not 1 <= len(names) <= 2:
        found = f"{len(names)} columns of text ({listed(names)})" if names else "no column of text"
        raise ValueError(f"{path!r} has {found}; name one, or two for pairs, with --text")
    note(f"reading the text in {listed(names)}")
    return [row for row in zip(*map(cells.get, names), strict=True) if all(row)]


def _is_prose(cells: Any) -> bool:
    """Mostly several words, where a label or a date has few letters or no space."""
    texts = [cell.strip() for cell in cells if cell]
    wordy = [text for text in texts if " " in text and 2 * sum(map(str.isalpha, text)) > len(text)]
    return 2 * len(wordy) > len(texts) and len(set(wordy)) > 2


def _check_count(count: int, what: str) -> None:
    if count < _FEWEST_EXAMPLES:
        raise ValueError(
            f"the data has {count} {what}; give at least {_FEWEST_EXAMPLES}, or better hundreds"
        )


def _parts(items: Sequence[Any], size: int) -> list[Sequence[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
