"""From the command's files to a pruned model's."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..._blocks.backend import NOT_LOADABLE
from ..._blocks.examples import count_of, take
from ..._blocks.prune import prune_model
from ..._blocks.reporting import remeasured
from ..._blocks.result import PruneResult
from ..._formats.onnx.files import fed_inputs, load_onnx
from ..messages import tell, warn
from ..outputs import check_outputs
from .converting import exported, quantized
from .data import Needs, image_batches, image_files, is_arrays, text_batches
from .models import Pretrained, processor_at, require


@dataclass(frozen=True)
class Job:
    model: str
    data: str
    out: str
    text: tuple[str, ...]
    processor: str | None
    examples: int | None
    int8: bool
    external_data: bool
    trust_remote_code: bool
    reading: dict[str, Any]
    options: dict[str, Any]  # of prune_model

    def run(self) -> PruneResult:
        if not os.path.exists(self.data):
            raise FileNotFoundError(2, os.strerror(2), self.data)
        is_file = os.path.isfile(self.model) or self.model.lower().endswith(".onnx")
        return self._from_onnx() if is_file else self._from_pretrained()

    def _from_onnx(self) -> PruneResult:
        check_outputs({"--out": self.out}, self.model, *self._data_file)
        full = load_onnx(self.model)
        from ..._blocks.onnx.files import external_files, read_batches

        self._check_onnx_outputs(full, self.model, *external_files(self.model))
        if is_arrays(self.data) or not self._can_encode(full):
            batches = read_batches(self.data, full)
        else:
            require("reading text or images", "transformers")
            names = [value.name for value in fed_inputs(full.graph)]
            batches = self._encoded(self._beside_the_file(), "pixel_values" in names, Needs())[0]
            batches = [_completed(batch, names) for batch in batches]
        batches, held = _split(batches) if self.int8 else (batches, [])
        result = prune_model(full, batches, **self.options)
        if self.int8:
            result = self._as_onnx(result, result.model, full, held)
        self._write_onnx(result.model)
        return result

    def _from_pretrained(self) -> PruneResult:
        to_onnx = self.out.lower().endswith(".onnx")
        if not to_onnx:
            self._check_folder()
        require("a Hugging Face model", "torch", "transformers", *["onnxscript"] * to_onnx)
        pretrained = Pretrained(self.model, self.trust_remote_code)
        if to_onnx:
            check_outputs({"--out": self.out}, *self._data_file)
            if set(pretrained.sentence_modules) - {"Pooling", "Normalize"}:
                raise ValueError("the model has layers after its pooling; give --out a folder")
        if is_arrays(self.data):
            from ..._blocks.onnx.files import read_arrays

            batches, processor = [read_arrays(self.data)], None
            if pretrained.model.main_input_name not in batches[0]:
                raise ValueError(f"{self.data!r} has no array {pretrained.model.main_input_name!r}")
        else:
            needs = Needs(
                pretrained.takes_pairs,
                pretrained.writes_text,
                pretrained.longest,
                pretrained.widest,
            )
            batches, processor = self._encoded(self.model, pretrained.takes_images, needs)
        model, options = pretrained.model, dict[str, Any](self.options, forward=pretrained.forward)
        warnings.filterwarnings("ignore", NOT_LOADABLE)  # the command saves it in a form that opens
        if not to_onnx:
            result = prune_model(model, batches, inplace=True, **options)
            if not pretrained.write(result.model, processor, Path(self.out)):
                warn(f"from_pretrained cannot open it; use netsieve.load_pruned({self.out!r})")
            tell(f"wrote {self.out}")
            return result
        full, (batches, held) = (
            exported(model.float(), pretrained.forward, batches),
            _split(batches),
        )
        self._check_onnx_outputs(full)
        # A file can hold any shape.
        options |= {"uniform": False} if options["uniform"] == "auto" else {}
        result = prune_model(model, batches, **options)
        result = self._as_onnx(
            result, exported(result.model, pretrained.forward, batches), full, held
        )
        self._write_onnx(result.model)
        return result

    @property
    def _data_file(self) -> list[str]:
        return [self.data] if os.path.isfile(self.data) else []

    def _can_encode(self, model: Any) -> bool:
        return any(value.name in ("input_ids", "pixel_values") for value in model.graph.input)

    def _beside_the_file(self) -> str:
        """Exporters put a model beside its tokenizer, or in a folder below it."""
        for folder in Path(self.model).absolute().parents[:2]:
            if (
                any(folder.glob("tokenizer*.json"))
                or (folder / "preprocessor_config.json").exists()
            ):
                return str(folder)
        if self.processor is None:
            raise ValueError(
                "no tokenizer or image processor lies beside the model; see --processor"
            )
        return self.processor

    def _encoded(self, source: str, takes_images: bool, needs: Needs) -> tuple[list[Any], Any]:
        files = image_files(self.data)
        if bool(files) != takes_images:
            wanted = "a folder of images" if takes_images else "text"
            raise ValueError(
                f"the model takes {wanted}, but {self.data!r} holds {'images' if files else 'none'}"
            )
        require("reading images", *["PIL"] * takes_images)
        processor = processor_at(self.processor or source, takes_images, self.trust_remote_code)
        if takes_images:
            return image_batches(files, processor, self.examples), processor
        return text_batches(
            self.data, self.text, self.reading, processor, needs, self.examples
        ), processor

    def _as_onnx(self, result: PruneResult, small: Any, full: Any, held: list[Any]) -> PruneResult:
        small = quantized(small) if self.int8 else small
        return remeasured(result, small, full, held, self.options["n_jobs"])

    def _check_folder(self) -> None:
        out = Path(os.path.realpath(self.out))
        if self.int8 or self.external_data:
            raise ValueError("--int8 and --external-data are for ONNX; let --out end in .onnx")
        if any(out == Path(own).resolve() for own in (self.model, self.data)):
            raise ValueError(f"--out would overwrite the input {self.out!r}; choose another name")
        if out.exists() and not (
            out.is_dir() and ((out / "config.json").exists() or not any(out.iterdir()))
        ):
            raise ValueError(
                f"--out is {self.out!r}, which is neither a model's folder nor an empty one"
            )
        if not os.access(out.parent, os.W_OK):
            raise ValueError(
                f"--out is {self.out!r}, but its folder does not exist or is not yours"
            )

    def _data_path(self, model: Any) -> str | None:
        from ..._blocks.onnx.files import needs_external_data

        return f"{self.out}.data" if self.external_data or needs_external_data(model) else None

    def _check_onnx_outputs(self, model: Any, *inputs: str) -> None:
        outputs = {"--out": self.out, "The weights' file": self._data_path(model)}
        check_outputs(outputs, *self._data_file, *inputs)

    def _write_onnx(self, model: Any) -> None:
        from ..._blocks.onnx.files import write_model

        write_model(model, self.out, data_path := self._data_path(model))
        tell(f"wrote {self.out}" + (f" and {data_path}" if data_path else ""))


def _completed(batch: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """With what an exported model asks for, and its tokenizer does not make."""
    if "input_ids" not in batch:
        return batch
    ids = batch["input_ids"]
    usual = {"token_type_ids": 0 * ids, "position_ids": np.indices(ids.shape)[1]}
    return {name: own for name, own in usual.items() if name in names} | batch


def _split(batches: list[Any]) -> tuple[list[Any], list[Any]]:
    """A tenth is kept from the pruning, to measure the converted model on."""
    if len(batches) > 1:
        return [batch for at, batch in enumerate(batches) if at % 10 != 1], batches[1::10]
    is_held = np.arange(count_of(batches[0])) % 10 == 1
    return [take(batches[0], np.flatnonzero(~is_held))], [take(batches[0], np.flatnonzero(is_held))]
