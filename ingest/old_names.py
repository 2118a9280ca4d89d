"""Keeps the dotted names of earlier releases working, with a warning. `old_names.toml` lists them.

It serves `hud` too, and is here because `ingest` may not import `hud`.
"""

import sys
import tomllib
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

TABLE = Path(__file__).with_name("old_names.toml")


class OldNameWarning(DeprecationWarning):
    """A module, name or attribute was used under the name that an earlier release gave it."""


def install() -> None:
    """Install the import hook that serves the old names."""
    sys.meta_path.insert(0, OldNameFinder(**tomllib.loads(TABLE.read_text(encoding="utf-8"))))


class OldNameFinder:
    """An import hook that imports moved modules, and adds the old names to today's modules as they load."""

    def __init__(
        self,
        modules: Mapping[str, str],
        names: Mapping[str, str],
        attributes: Mapping[str, str],
        parameters: Mapping[str, str] | None = None,
    ) -> None:
        self.modules = modules
        self.old_packages = {parent for module in modules for parent in _parents(module)}
        # These are keyed by today's module.
        self.names: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        self.attributes: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
        self.parameters: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for function, old_parameters in (parameters or {}).items():
            module, name = function.split(":")
            self.parameters[module][name] = old_parameters.split(", ")
        for old, new in names.items():
            module, name = self._after_move(old).split(":")
            self.names[module][name] = (old, new)
        for old, new_attribute in attributes.items():
            old_class, _, old_attribute = old.rpartition(".")
            module, class_name = (names.get(old_class) or self._after_move(old_class)).split(":")
            self.attributes[module].append((class_name, old_attribute, new_attribute))

    def _after_move(self, old: str) -> str:
        """Return `module:name` with the module replaced by today's, if it has moved."""
        module, name = old.split(":")
        return f"{self.modules.get(module, module)}:{name}"

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Return an import spec for a moved module or for one that has old names, and None for any other."""
        if name in self.modules:
            # It is no `importlib.abc.Loader`, since that module is slow to import.
            return ModuleSpec(name, _MovedModuleLoader(name, self.modules[name]))  # type: ignore[arg-type]
        if not (name in self.old_packages or name in self.names or name in self.attributes or name in self.parameters):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or spec.origin is None:
            # A package that is gone stays as an empty one, through which its modules are imported.
            return ModuleSpec(name, None, is_package=True) if name in self.old_packages else None
        spec.loader = _CurrentModuleLoader(name, spec.origin, self)
        return spec

    def add_old_names(self, module: ModuleType) -> None:
        """Make the renamed attributes and top-level names of a loaded module resolve, with a warning."""
        if module.__name__ in self.old_packages:
            # Python looks for `hud.models.work` only if `hud.models` has a path.
            vars(module).setdefault("__path__", [])
        for class_name, old, new in self.attributes.get(module.__name__, ()):
            attribute = _RetiredAttribute(old, new) if ":" in new else _OldAttribute(old, new)
            setattr(getattr(module, class_name), old, attribute)
        for function, old_parameters in self.parameters.get(module.__name__, {}).items():
            class_name, _, name = function.rpartition(".")
            owner = getattr(module, class_name) if class_name else module
            setattr(owner, name, _accept_old_arguments(getattr(owner, name), old_parameters))
        names = self.names.get(module.__name__, {})

        def get_old_name(name: str) -> Any:
            if name in names:
                old, new = names[name]
                _warn(old, new)
                return resolve_name(new)
            # A package had its modules as attributes, as in `hud.models.work` after `import hud.models`.
            submodule = f"{module.__name__}.{name}"
            if submodule in self.modules:
                return import_module(submodule)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = get_old_name


class _MovedModuleLoader:
    """Makes an old module's name another name for today's module."""

    def __init__(self, old: str, new: str) -> None:
        self.old = old
        self.new = new

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _warn(self.old, self.new)
        sys.modules[self.old] = import_module(self.new)


class _CurrentModuleLoader(SourceFileLoader):
    """Loads one of today's modules as usual, then adds its old names."""

    def __init__(self, name: str, path: str, finder: OldNameFinder) -> None:
        super().__init__(name, path)
        self.finder = finder

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self.finder.add_old_names(module)


class _OldAttribute:
    """Passes reads and writes of a renamed attribute on to the new one."""

    def __init__(self, old: str, new: str) -> None:
        self.old = old
        self.new = new

    def __get__(self, instance: object, owner: type) -> Any:
        _warn(f"{owner.__name__}.{self.old}", f"{owner.__name__}.{self.new}")
        return getattr(owner if instance is None else instance, self.new)

    def __set__(self, instance: object, value: object) -> None:
        owner = type(instance)
        _warn(f"{owner.__name__}.{self.old}", f"{owner.__name__}.{self.new}")
        setattr(instance, self.new, value)


class _RetiredAttribute:
    """Serves a method or property that its class no longer has, from the place where it is kept."""

    def __init__(self, old: str, new: str) -> None:
        self.old = old
        self.new = new

    def __get__(self, instance: object, owner: type) -> Any:
        _warn(f"{owner.__name__}.{self.old}", self.new)
        return resolve_name(self.new).__get__(instance, owner)


def _accept_old_arguments(function: Callable[..., Any], old_parameters: Sequence[str]) -> Callable[..., Any]:
    """Wrap a function so that it also takes a value of a retired type, whose `convert_arguments` rewrites the call."""

    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()):
            if hasattr(type(value), "convert_arguments"):
                _warn(f"{function.__qualname__}({', '.join(old_parameters)})", "called with other arguments")
                return function(**value.convert_arguments(dict(zip(old_parameters, args, strict=False)) | kwargs))
        return function(*args, **kwargs)

    return wrapper


def _parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:length]) for length in range(2, len(parts))]


def _warn(old: str, new: str) -> None:
    # Level 3 is the code that used the name: Python skips the import system's own frames.
    warnings.warn(f"{old} is now {new}", OldNameWarning, stacklevel=3)
