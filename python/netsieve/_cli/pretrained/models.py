"""Opening a Hugging Face model, running it as its users do, and writing its folder."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# The files in which sentence-transformers keeps what follows the transformer.
_SENTENCE_FILES = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")
_LONGEST = 512  # tokens


def require(purpose: str, *packages: str) -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        raise ImportError(f"{purpose} needs {missing[0]}: pip install 'netsieve[transformers]'")


@contextmanager
def _opening(source: str) -> Iterator[None]:
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, KeyError) as error:
        cause = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            cause = "it has code of its own, which --trust-remote-code would let run"
        raise ValueError(f"cannot open {source!r} as a Hugging Face model: {cause}") from None


def processor_at(source: str, for_images: bool, trusted: bool) -> Any:
    import transformers

    kind = transformers.AutoImageProcessor if for_images else transformers.AutoTokenizer
    with _opening(source):
        processor: Any = kind.from_pretrained(source, trust_remote_code=trusted)
    if not for_images and len(processor) <= len(processor.all_special_ids):
        raise ValueError(f"{source!r} has no tokenizer; name one with --processor")
    return processor


@dataclass(frozen=True)
class Pretrained:
    source: str
    trusted: bool  # whether its own code may run

    @cached_property
    def config(self) -> Any:
        from transformers import AutoConfig

        with _opening(self.source):
            return AutoConfig.from_pretrained(self.source, trust_remote_code=self.trusted)

    @cached_property
    def model(self) -> Any:
        import transformers

        from ..._blocks.torch.files import FILE, load, pretrained_class

        if (Path(self.source) / FILE).exists():
            return load(Path(self.source))
        own = [n for n in getattr(self.config, "auto_map", ()) if n.startswith("AutoModel")]
        kind = pretrained_class(self.config) or getattr(
            transformers, max(["AutoModel", *own], key=len)
        )
        options = {"trust_remote_code": self.trusted} if kind.__name__.startswith("Auto") else {}
        with _opening(self.source):
            return kind.from_pretrained(self.source, **options).eval()

    @property
    def takes_images(self) -> bool:
        if (name := self.model.main_input_name) not in ("input_ids", "pixel_values"):
            raise ValueError(f"the model takes {name}; give those in a .npz file")
        return bool(name == "pixel_values")

    @property
    def writes_text(self) -> bool:
        return bool(self.model.can_generate() and not self.config.is_encoder_decoder)

    @property
    def takes_pairs(self) -> bool | None:
        """None if it may take either."""
        if "SequenceClassification" not in type(self.model).__name__:
            return False
        marks = ("sbert_ce_default_activation_function", "sentence_transformers")
        return any(hasattr(self.config, mark) for mark in marks) or None

    @property
    def longest(self) -> int:
        own = (self._sentence_file("sentence_bert_config.json") or {}).get("max_seq_length")
        limit = getattr(self.config, "max_position_embeddings", None)
        return min(size for size in (own, limit, _LONGEST) if size and size > 0)

    @property
    def widest(self) -> int:
        """The most inputs that a linear layer has."""
        sizes = (vars(m).get("in_features") or vars(m).get("nx") or 0 for m in self.model.modules())
        return int(max(sizes))

    @cached_property
    def sentence_modules(self) -> dict[str, str]:
        """The kind of each module after the transformer, with its folder."""
        found = self._sentence_file("modules.json") or []
        return {own["type"].rpartition(".")[2]: own["path"] for own in found if own["path"]}

    @cached_property
    def _pooling(self) -> str | None:
        if "Pooling" not in self.sentence_modules:
            return None
        options = self._sentence_file(f"{self.sentence_modules['Pooling']}/config.json") or {}
        said = " ".join(
            f"{key} {value}" for key, value in options.items() if value and "mode" in key
        )
        return next((mode for mode in ("cls", "last", "max") if mode in said), "mean")

    def forward(self, model: Any, batch: Any) -> Any:
        """The outputs that its users read."""
        import torch

        batch = {name: torch.as_tensor(values) for name, values in batch.items()}
        if "pixel_values" in batch:
            batch["pixel_values"] = batch["pixel_values"].to(model.dtype)
        if self.config.is_encoder_decoder and "input_ids" in batch and model.can_generate():
            batch.setdefault("decoder_input_ids", batch["input_ids"])
        result = model(**batch, **({"use_cache": False} if model.can_generate() else {}))
        if self._pooling is None:
            names = (
                ["logits"] if "logits" in result else [n for n in result if n.endswith("logits")]
            )
            return {name: result[name] for name in names or list(result)[:1]}
        pooled = _pooled(result[0], batch["attention_mask"], self._pooling)
        if "Normalize" in self.sentence_modules:
            pooled = torch.nn.functional.normalize(pooled)
        return {"sentence_embedding": pooled}

    def write(self, model: Any, processor: Any, path: Path) -> bool:
        """Whether ``from_pretrained`` opens it."""
        from ..._blocks.torch.files import FILE, model_folder, save_into

        with model_folder(path) as folder:
            save_into(model, folder)
            if processor is not None:
                processor.save_pretrained(folder)
            weights = ("config.json", "model.safetensors", "pytorch_model.bin")
            inner = [f"{own}/{name}" for own in self.sentence_modules.values() for name in weights]
            for name in [*_SENTENCE_FILES, *inner] if self.sentence_modules else ():
                if not (folder / name).resolve().is_relative_to(folder.resolve()):
                    raise ValueError(f"the model's modules.json points outside its folder: {name}")
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                if file := self._file(name):
                    shutil.copyfile(file, folder / name)
            return not (folder / FILE).exists()

    def _file(self, name: str) -> str | None:
        from transformers.utils import cached_file

        try:
            found: str | None = cached_file(self.source, name)
        except OSError:
            return None
        return found

    def _sentence_file(self, name: str) -> Any:
        file = self._file(name)
        return file and json.loads(Path(file).read_text(encoding="utf-8"))


def _pooled(states: Any, mask: Any, mode: str) -> Any:
    real = mask[..., None].to(states.dtype)
    if mode == "cls":
        return states[:, 0]
    if mode == "max":
        return states.masked_fill(real == 0, -1e4).amax(1)
    if mode == "last":
        real = real * (real.cumsum(1) == real.sum(1, keepdim=True))
    return (states * real).sum(1) / real.sum(1)
