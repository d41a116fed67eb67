"""All that it takes to open the pickles of format version 1, which name private modules."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

TAG = "netsieve part"

# Each module that those pickles name, and where its classes are now. None marks the working notes
# that an elimination left in its stages, which nothing reads. A module that still exists under
# its old name must go on offering its old classes.
_MOVED: dict[str, str | None] = {
    "_columns": "netsieve._data.columns",
    "_encoding": "netsieve._data.encoding",
    "_targets": "netsieve._data.targets",
    "_types": "netsieve._base.types",
    "_relevance.inputs": "netsieve._data.inputs",
    "_mlp": "netsieve",
    "_rbf": "netsieve",
    "_rbf.estimators": "netsieve",
    "_rbf.network": "netsieve._model.posterior",
    "_search.saocif": "netsieve",
    "_torch_modules": "netsieve.nn",
    "_methods": None,
    "_methods.curvature": "netsieve.methods",
    "_methods.full": "netsieve.methods",
    "_methods.missing": "netsieve.methods",
    "_methods.modification": "netsieve.methods",
    "_methods.fresh": None,
    "_shrinking.retraining": None,
}


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """A version 1 network held the fields of its model itself."""
    if "_layers" not in state:
        return state
    return {"_model": {TAG: "Model"} | {name[1:]: value for name, value in state.items()}}


class _Notes(dict[str, Any]):
    """Takes the place of any class of working notes, and keeps nothing."""

    def __new__(cls, *fields: Any) -> Any:
        return super().__new__(cls)

    def __setstate__(self, state: Any) -> None:
        pass

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return dict, ()


class _MovedModules:
    """An importer of last resort, whose modules forward each name to its new home."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        if package != "netsieve" or module not in _MOVED:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        home = _MOVED[module.__name__.partition(".")[2]]

        def forward(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            if home is None or name == "_Notes":
                return _Notes
            is_public = name in sys.modules["netsieve"].__all__
            return getattr(import_module("netsieve" if is_public else home), name)

        vars(module)["__getattr__"] = forward


def install_moved_modules() -> None:
    sys.meta_path.append(_MovedModules())
