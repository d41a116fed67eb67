"""A pruned module on disk: its weights, and the module without them.

Opening runs no code from the file. The module may consist only of plain data, torch's functions
and modules whose classes the program has imported.
"""

import io
import pickle
import sys
from pathlib import Path
from typing import Any

import torch

from ..._base.checks import optional_module
from ..._base.files import atomic_file, atomic_folder
from .configuration import Configuration, is_pretrained
from .loading import load_resized
from .tensors import copied

VERSION = 3
FILE = "pruned.pt"
_WEIGHTS = (FILE, "model*.safetensors*", "pytorch_model*.bin*")  # of an earlier model in a folder
_FUNCTIONS = ("torch.nn.functional", "torch._C._nn")


def save(module: Any, path: Path) -> None:
    if is_pretrained(module):
        with model_folder(path) as folder:
            save_into(module, folder)
        return
    with atomic_file(path) as file:
        torch.save(
            {"version": VERSION, "state": module.state_dict(), "module": _skeleton(module)}, file
        )


def model_folder(path: Path) -> Any:
    return atomic_folder(path, _WEIGHTS)


def save_into(model: Any, folder: Path) -> None:
    """A Hugging Face model, in its own format if its configuration describes it."""
    if Configuration(model).is_true():
        model.save_pretrained(folder)
        return
    config = type(model.config).from_dict(model.config.to_dict())
    config.architectures, config.dtype = [type(model).__name__], model.dtype
    config.save_pretrained(folder)
    if model.can_generate():
        model.generation_config.save_pretrained(folder)
    torch.save({"version": VERSION, "state": model.state_dict()}, folder / FILE)


def _skeleton(module: Any) -> Any:
    """Its bytes as a tensor, or None if it cannot be pickled."""
    empty, file = copied(module), io.BytesIO()
    for parameter in empty.parameters():
        parameter.data = parameter.data.new_empty(0)
    try:
        torch.save(empty, file)
    except (pickle.PicklingError, AttributeError, TypeError, RuntimeError):
        return None
    return torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8)


def _contents(path: Path) -> Any:
    file = path / FILE if path.is_dir() else path
    try:
        found = torch.load(file, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, IndexError):
        raise ValueError(f"{str(file)!r} is damaged, or holds no pruned model") from None
    if not isinstance(found, dict) or not isinstance(found.get("version"), int):
        return {"state": found}  # a plain state_dict
    if found["version"] > VERSION:
        raise ValueError(f"{str(file)!r} was saved by a later netsieve; upgrade to open it")
    return found


def state_at(path: Path) -> Any:
    is_pretrained_folder = path.is_dir() and not (path / FILE).exists()
    return load(path).state_dict() if is_pretrained_folder else _contents(path)["state"]


def load(path: Path) -> Any:
    if path.is_dir():
        return _load_pretrained(path)
    contents = _contents(path)
    advice = "build the original and call load_pruned(module, path)"
    if contents.get("module") is None:
        raise ValueError(f"{str(path)!r} holds only weights; {advice}")
    data = contents["module"].numpy().tobytes()
    names = torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data))
    allowed = {name: _harmless(name) for name in names}
    if unknown := [name for name, thing in allowed.items() if thing is None]:
        raise ValueError(
            f"{str(path)!r} needs {unknown[0]}; import it if it is a module, or {advice}"
        )
    try:
        with torch.serialization.safe_globals([(thing, name) for name, thing in allowed.items()]):
            module = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise ValueError(f"{str(path)!r} holds a module that is not plain data; {advice}") from None
    for name, parameter in module.named_parameters():
        parameter.data = contents["state"][name]
    return module


def _harmless(name: str) -> Any:
    """The class or function of this name, if it is already imported and only builds a model."""
    place, _, last = name.rpartition(".")
    thing = getattr(sys.modules.get(place), last, None)
    if isinstance(thing, type):
        is_config = hasattr(thing, "from_dict") and place.startswith("transformers.")
        return thing if issubclass(thing, torch.nn.Module) or is_config else None
    return thing if place in _FUNCTIONS else None


def pretrained_class(config: Any) -> Any:
    library = optional_module("transformers", "a Hugging Face model")
    found = getattr(library, (config.architectures or [""])[0], None)
    return found if isinstance(found, type) and issubclass(found, library.PreTrainedModel) else None


def _load_pretrained(folder: Path) -> Any:
    if not (folder / "config.json").is_file():
        raise ValueError(f"{str(folder)!r} holds no pruned model: it has no config.json")
    library = optional_module("transformers", "a Hugging Face model")
    config = library.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if (kind := pretrained_class(config)) is None:
        raise ValueError(
            f"{str(folder)!r} holds a {config.architectures}, which transformers does not have; "
            "build the original and call load_pruned(module, path)"
        )
    if not (folder / FILE).exists():
        return kind.from_pretrained(folder)
    with torch.random.fork_rng(devices=[]):
        model = kind._from_config(config, dtype=config.dtype).eval()
    state = _contents(folder)["state"]
    # A model can be built without some modules, such as its pooler.
    tops = {name.partition(".")[0] for name in state}
    for name, child in list(model.named_children()):
        if name not in tops and child.state_dict():
            setattr(model, name, None)
    load_resized(model, state, warns=False)
    if (folder / "generation_config.json").exists():
        model.generation_config = library.GenerationConfig.from_pretrained(folder)
    return model
