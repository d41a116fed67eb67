"""What a Hugging Face configuration can express.

The names of its sizes differ between architectures, and many that it stores are ignored. So each
number is tried: a model is built without weights from a changed configuration, and what shrinks in
it is what that number sets.
"""

import copy
import sys
import warnings
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cached_property, reduce
from operator import getitem
from typing import Any, NamedTuple, TypeAlias

import torch

from ..graph import Axis
from .attributes import RECORD, forget_records
from .layers import is_plain
from .tensors import stored_tensors

Field: TypeAlias = tuple[str | int, ...]  # the keys that lead to a number in the configuration
_Shapes: TypeAlias = Mapping[str, tuple[int, ...]]
_RATIO_STEPS = 32  # a ratio is scaled by multiples of 1/32, which floats hold exactly
_TRIAL_SIZE = 8  # for a number that is left to a default
_MOST_TRIAL_HEADS = 8
_DERIVED_FROM_DEPTH = (
    "stage_names",
    "out_features",
    "out_indices",
    "_out_features",
    "_out_indices",
)


class Knob(NamedTuple):
    """Numbers that scale some tensors' axes, to any multiple of 1 / ``steps``."""

    values: Mapping[Field, float]
    steps: int
    pinned: Mapping[Field, int]  # the size of a head, which would otherwise follow their count
    axes: frozenset[Axis] = frozenset()

    def at(self, share: Fraction) -> dict[Field, float]:
        scaled = {field: type(value)(share * value) for field, value in self.values.items()}
        return scaled | dict(self.pinned)


def is_pretrained(module: Any) -> bool:
    library = sys.modules.get("transformers")
    return library is not None and isinstance(module, library.PreTrainedModel)


def pretrained_in(module: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The outermost Hugging Face models, with their paths."""
    if is_pretrained(module):
        yield path, module
        return
    for name, child in module.named_children():
        yield from pretrained_in(child, f"{path}.{name}" if path else name)


class Configuration:
    def __init__(self, model: Any) -> None:
        self._kind, self._config, self._own = (
            type(model),
            copy.deepcopy(model.config),
            shapes(model),
        )
        self._built: dict[object, _Shapes | None] = {}

    def shapes_with(self, settings: Mapping[Field, float]) -> _Shapes | None:
        """None if no model can be built so."""
        if (key := frozenset(settings.items())) not in self._built:
            self._built[key] = (built := self._build(settings)) and shapes(built)
        return self._built[key]

    @cached_property
    def knobs(self) -> list[Knob]:
        """Those of the heads come first."""
        found = [self._tried(knob) for knob in _head_knobs(self._config, ())]
        for field, value in self._numbers:
            if value is not None:
                steps = value if isinstance(value, int) else _RATIO_STEPS
                found.append(self._tried(Knob({field: value}, steps, {})))
            elif changed := self._changed({field: _TRIAL_SIZE}):
                full = min(self._base[name][axis] for name, axis in changed)
                found.append(self._tried(Knob({field: full}, full, {})))
        return [knob for knob in found if knob.axes]

    @cached_property
    def depths(self) -> dict[str, tuple[Field, int]]:
        """For each list of layers, the number that sets its length."""
        lengths = _lengths(self._base)
        found = {}
        for field, value in self._numbers:
            if isinstance(value, int) and value in lengths.values():
                built = _lengths(self.shapes_with({field: value - 1}) or self._base)
                shorter = [path for path in built if built[path] != lengths.get(path)]
                if len(shorter) == 1 and built[shorter[0]] == value - 1:
                    found[shorter[0]] = field, value
        # Generating sizes the decoder's cache by this number, even where it is the encoder's.
        own = self._config.attribute_map.get("num_hidden_layers", "num_hidden_layers")
        if self._config.is_encoder_decoder and "decoder_layers" not in vars(self._config):
            return {path: at for path, at in found.items() if at[0] != (own,) or "decoder" in path}
        return found

    def fits(self, knob: Knob, share: Fraction) -> bool:
        """Whether a model can be built at this share, and differs in the knob's axes alone."""
        return self.shapes_with(knob.at(share)) == _scaled(self._base, knob.axes, share)

    def layer_kinds(self, container: str) -> list[Any]:
        """What the configuration lists for each layer, such as its kind of attention."""
        field, depth = self.depths[container]
        holder = reduce(getitem, field[:-1], self._config.to_dict())
        return [[own[at] for own in _layer_lists(holder, depth)] for at in range(depth)]

    def adopt(self, model: Any, *, widths: bool) -> None:
        """Writes a pruned model's depth into its configuration, and its widths if it can hold them
        all. Its modules get every attribute as building it anew would give them."""
        own = shapes(model)
        lengths, full = _lengths(own), _lengths(self._own)
        is_shorter = any(lengths.get(path, length) < length for path, length in full.items())
        settings: dict[Field, float] = {}
        for path, (field, depth) in self.depths.items() if is_shorter else ():
            settings |= {field: lengths[path]} if lengths.get(path, depth) < depth else {}
        is_narrower = any(self._own.get(name, shape) != shape for name, shape in own.items())
        if widths and is_narrower and self._describes(own, wider := settings | self._widths(own)):
            settings = wider
            forget_records(model)
        if settings and (built := self._build(settings)):
            _take_attributes(model, self._base_model, built)

    def loads(self, model: Any) -> bool:
        """Whether its configuration builds its shapes, as far as the original's did."""
        if (own := shapes(model)) == self._own:
            return True
        built = Configuration(model)._base
        return bool(built) and self._matches(own, built)

    def is_true(self) -> bool:
        """Whether it builds the shapes of the model that it came with."""
        shared = self._own.keys() & self._base.keys()
        is_as_deep = _lengths(self._own).items() <= _lengths(self._base).items()
        return bool(shared) and is_as_deep and all(self._own[n] == self._base[n] for n in shared)

    def _describes(self, own: _Shapes, settings: Mapping[Field, float]) -> bool:
        built = self.shapes_with(settings)
        return built is not None and self._matches(own, built)

    def _matches(self, own: _Shapes, built: _Shapes) -> bool:
        known = (name for name, shape in self._own.items() if self._base.get(name) == shape)
        return all(own.get(name) == built.get(name) for name in known)

    def _widths(self, own: _Shapes) -> dict[Field, float]:
        settings, taken = dict[Field, float](), set[Axis]()
        for knob in self.knobs:
            axes = [(name, axis) for name, axis in knob.axes if name in own]
            shares = {Fraction(own[name][axis], self._base[name][axis]) for name, axis in axes}
            if len(shares) == 1 and (share := min(shares)) < 1 and taken.isdisjoint(knob.axes):
                settings |= knob.at(share)
                taken |= knob.axes
        return settings

    def _tried(self, knob: Knob) -> Knob:
        """With its axes, if it scales any. Not every count of heads can be built."""
        counts = range(knob.steps // 2, 0, -1)[: _MOST_TRIAL_HEADS if knob.pinned else 1]
        for share in (Fraction(count, knob.steps) for count in counts):
            found = knob._replace(axes=self._changed(knob.at(share)))
            if found.axes and self.fits(found, share):
                return found
        return knob

    def _changed(self, settings: Mapping[Field, float]) -> frozenset[Axis]:
        built = self.shapes_with(settings) or {}
        return frozenset(
            Axis(name, axis)
            for name, shape in self._base.items()
            for axis, sizes in enumerate(zip(shape, built.get(name, shape), strict=False))
            if sizes[0] != sizes[1]
        )

    @cached_property
    def _numbers(self) -> list[tuple[Field, Any]]:
        return list(_numbers(self._config, ()))

    @cached_property
    def _base_model(self) -> Any:
        return self._build({})

    @cached_property
    def _base(self) -> _Shapes:
        return shapes(self._base_model) if self._base_model else {}

    def _build(self, settings: Mapping[Field, float]) -> Any:
        """From plain data, as ``from_pretrained`` would."""
        data, logging = self._config.to_dict(), sys.modules["transformers"].logging
        for field, value in settings.items():
            holder: Any = reduce(getitem, field[:-1], data)
            if isinstance(holder, dict) and _is_depth(field, value, holder):
                for own in _layer_lists(holder, holder[field[-1]]):
                    del own[int(value) :]
                for name in _DERIVED_FROM_DEPTH:
                    holder.pop(name, None)
            holder[field[-1]] = value
        level = logging.get_verbosity()
        logging.set_verbosity(logging.CRITICAL)
        try:
            quiet = warnings.catch_warnings(action="ignore")
            with torch.device("meta"), quiet, torch.random.fork_rng(devices=[]):
                return self._kind(type(self._config).from_dict(data))
        except Exception:  # whatever the model's own code raises at a number that it cannot have
            return None
        finally:
            logging.set_verbosity(level)


def shapes(module: Any) -> dict[str, tuple[int, ...]]:
    return {
        name: tuple(tensor.shape)
        for name, owner, attribute, tensor in stored_tensors(module)
        if attribute not in owner._non_persistent_buffers_set and not attribute.startswith(RECORD)
    }


def _lengths(own: _Shapes) -> dict[str, int]:
    """Of each list of modules, by the numbers in the tensors' names."""
    lengths: dict[str, int] = {}
    for parts in (name.split(".") for name in own):
        for at in (at for at, part in enumerate(parts) if part.isdigit()):
            path = ".".join(parts[:at])
            lengths[path] = max(lengths.get(path, 0), int(parts[at]) + 1)
    return lengths


def _scaled(own: _Shapes, axes: frozenset[Axis], share: Fraction) -> Mapping[str, Any]:
    return {
        name: tuple(
            size * share if (name, axis) in axes else size for axis, size in enumerate(shape)
        )
        for name, shape in own.items()
    }


def _is_depth(field: Field, value: float, holder: Mapping[str, Any]) -> bool:
    old = holder.get(str(field[-1]))
    return "layer" in str(field[-1]) and isinstance(old, int) and value < old


def _layer_lists(holder: Any, depth: int) -> list[list[Any]]:
    items = holder.items() if isinstance(holder, dict) else ()
    return [v for name, v in items if "layer" in name and isinstance(v, list) and len(v) == depth]


def _inner(config: Any) -> Iterator[tuple[str, Any]]:
    return ((name, value) for name, value in vars(config).items() if _is_config(value))


def _is_config(value: Any) -> bool:
    return hasattr(value, "to_dict") and hasattr(value, "model_type")


def _head_knobs(config: Any, path: Field) -> Iterator[Knob]:
    """By the names that transformers gives these in every configuration."""
    for name, inner in _inner(config):
        yield from _head_knobs(inner, (*path, name))
    names = ("num_attention_heads", "num_key_value_heads", "head_dim")
    *counts, size = (config.attribute_map.get(name, name) for name in names)
    values = {(*path, n): vars(config)[n] for n in counts if type(vars(config).get(n)) is int}
    if (*path, counts[0]) in values and type(getattr(config, "hidden_size", None)) is int:
        head = getattr(config, size, None) or config.hidden_size // values[*path, counts[0]]
        yield Knob(values, min(values.values()), {(*path, size): head})


def _numbers(config: Any, path: Field) -> Iterator[tuple[Field, Any]]:
    """Those that could be sizes. None stands for a default, such as four times the model's width.
    The size of a head is left out: it would be mistaken for their count."""
    for name, inner in _inner(config):
        yield from _numbers(inner, (*path, name))
    head = config.attribute_map.get("head_dim"), config.attribute_map.get("num_attention_heads")
    for name, value in vars(config).items():
        is_head = name in head or "head" in name or "kv" in name
        if is_head or name.startswith("_") or name.endswith(("_id", "_ids")):
            continue
        if value is None:
            yield (*path, name), None
        entries = enumerate(value) if isinstance(value, list) else [(None, value)]
        for at, own in entries:
            if type(own) in (int, float) and 1 < own < 2**20:
                yield (*path, name) if at is None else (*path, name, at), own


def _take_attributes(model: Any, base: Any, built: Any) -> None:
    """Those in which the two that were built differ, in modules and configurations."""
    bases, builts = dict(base.named_modules()), dict(built.named_modules())
    for path, inner in model.named_modules():
        if path in bases and path in builts:
            _take_changes(inner, bases[path], builts[path])


def _take_changes(holder: Any, base: Any, built: Any) -> None:
    for name, value in vars(built).items():
        old = vars(base).get(name)
        if _is_config(value) and _is_config(old) and _is_config(vars(holder).get(name)):
            _take_changes(vars(holder)[name], old, value)
        elif is_plain(value) and is_plain(old) and value != old:
            vars(holder)[name] = copy.deepcopy(value)
