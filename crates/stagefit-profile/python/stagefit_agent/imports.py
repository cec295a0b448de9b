"""Calls back when a module has been imported, without importing it."""

from __future__ import annotations

import sys

from . import notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from contextlib import AbstractContextManager
    from typing import Any

    Callback = Callable[[Any], None]
    During = Callable[[Any], AbstractContextManager[None]]

_after: dict[str, list[Callback]] = {}
_during: dict[str, During] = {}


def when_imported(name: str, callback: Callback, during: During | None = None) -> None:
    """`during` gives a context for the module's body to run in."""
    if not _after:
        sys.meta_path.insert(0, _Finder())
    _after.setdefault(name, []).append(callback)
    if during is not None:
        _during[name] = during
    if name in sys.modules:
        _call(callback, name, sys.modules[name])


def _call(callback: Callback, name: str, module: Any) -> None:
    with notes.Guard(f"hooking {name}"):
        callback(module)


class _Finder:
    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # Another finder may ask all the others in its turn.
        if name not in _after or name in self._finding:
            return None
        self._finding.add(name)
        try:
            for finder in sys.meta_path:
                spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                if spec is not None:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _Loader(name, spec)
                    return spec
            return None
        finally:
            self._finding.discard(name)


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, name: str, spec: Any) -> None:
        self._name = name
        self._spec = spec
        self._loader = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        self._spec.loader = module.__loader__ = self._loader
        if self._name in _during:
            with _during[self._name](module):
                self._loader.exec_module(module)
        else:
            self._loader.exec_module(module)
        for callback in _after[self._name]:
            # A lazy module puts another object in its own place.
            _call(callback, self._name, sys.modules.get(self._name, module))
