"""Puts a wrapper in the place of a callable, whatever kind it is and wherever it is kept.

Classes and instances keep their identity and their state. To hook one object's method, its class gets
a descriptor that tells that object from the others, so copying and pickling it work as before.
"""

from __future__ import annotations

import sys

from .disguise import FunctionType, disguise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .disguise import Function
    from .plan import Step

_ModuleType = type(sys)
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_ABSENT: Any = object()


class Patch:
    """A way to wrap, applied at most once to any callable."""

    def __init__(self, mark: object, wrap: Callable[[Function, bool], Function]) -> None:
        self._mark = mark
        self._wrap = wrap  # Its second argument says that the function is an `__init__`.

    def apply(self, owner: Any, step: Step) -> None:
        kind, key = step
        name = str(key)
        if kind == "attribute" and isinstance(owner, type):
            raw = _class_entry(owner, name)
            if _is_descriptor(raw):
                return self._on_class(owner, name)
        elif kind == "attribute" and _comes_from_class(owner, name):
            return self._on_instance(owner, name)

        value = owner[key] if kind == "item" else getattr(owner, name)
        if isinstance(value, type):
            self._on_class(value, _constructor(value))
        elif not callable(value):
            raise TypeError(f"it is a {type(value).__name__}, which cannot be called")
        elif _comes_from_class(value, "__call__") and not _is_like_function(value):
            self._on_instance(value, "__call__")
        else:
            wrapped = self._function(value)
            if kind == "item":
                owner[key] = wrapped
            else:
                setattr(owner, name, wrapped)
            _replace_at_home(value, wrapped)

    def _on_class(self, cls: type, name: str) -> None:
        raw = _class_entry(cls, name)
        if name not in vars(cls) and isinstance(raw, FunctionType):
            raw = _inherited(cls, name, raw)
        if name == "__new__" and not isinstance(raw, staticmethod):
            raw = staticmethod(raw)
        setattr(cls, name, self._descriptor(raw, name))

    def _on_instance(self, instance: object, name: str) -> None:
        cls = type(instance)
        chooser = vars(cls).get(name)
        if not isinstance(chooser, _PerInstance):
            chooser = _PerInstance(cls, name)
            setattr(cls, name, chooser)
        chooser.choose(instance, self._descriptor(chooser.entry(instance), name))

    def _descriptor(self, raw: Any, name: str) -> Any:
        if isinstance(raw, _PerInstance):
            return raw.rewrapped(lambda entry: self._descriptor(entry, name))
        if isinstance(raw, (staticmethod, classmethod)):
            return type(raw)(self._function(raw.__func__))
        if isinstance(raw, property):
            return raw.getter(self._function(raw.fget))
        if callable(raw):
            return self._function(raw, name == "__init__")
        if type(raw).__name__ == "singledispatchmethod":
            for kind, method in list(raw.dispatcher.registry.items()):
                raw.dispatcher.register(kind, self._descriptor(method, name))
            return raw
        if hasattr(raw, "func"):  # cached_property, partialmethod
            twin = object.__new__(type(raw))
            vars(twin).update(vars(raw), func=self._descriptor(raw.func, name))
            return twin
        raise TypeError(f"it is a {type(raw).__name__}, which cannot be called")

    def _function(self, function: Any, initialises: bool = False) -> Any:
        marks = getattr(function, "_stagefit_marks", ())
        if self._mark in marks:
            return function
        wrapped = disguise(self._wrap(function, initialises), function)
        wrapped._stagefit_marks = (*marks, self._mark)
        return wrapped


class _PerInstance:
    """Stands for a method in its class, and gives chosen instances a wrapped one."""

    def __init__(self, cls: type, name: str) -> None:
        self._cls: Any = cls
        self._name = name
        self._own = vars(cls).get(name, _ABSENT)
        self._chosen: dict[int, Any] = {}
        self._kept: list[object] = []

    def entry(self, instance: object) -> Any:
        if id(instance) in self._chosen:
            return self._chosen[id(instance)]
        return self._default()

    def choose(self, instance: object, entry: Any) -> None:
        import weakref

        if id(instance) not in self._chosen:
            try:
                weakref.finalize(instance, self._chosen.pop, id(instance)).atexit = False
            except TypeError:
                self._kept.append(instance)  # So that no other object comes to have its id.
        self._chosen[id(instance)] = entry

    def rewrapped(self, wrap: Callable[[Any], Any]) -> _PerInstance:
        self._own = wrap(self._default())
        self._chosen.update({key: wrap(entry) for key, entry in self._chosen.items()})
        return self

    def _default(self) -> Any:
        if self._own is not _ABSENT:
            return self._own
        entries = (vars(base).get(self._name, _ABSENT) for base in self._cls.__mro__[1:])
        entry = next(entry for entry in entries if entry is not _ABSENT)
        return entry._default() if isinstance(entry, _PerInstance) else entry

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        entry = self._chosen.get(id(instance), self._own)
        if entry is _ABSENT:
            return getattr(super(self._cls, owner if instance is None else instance), self._name)
        return entry.__get__(instance, owner)


def _class_entry(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), _ABSENT)


def _is_descriptor(raw: object) -> bool:
    return hasattr(type(raw), "__get__")


def _comes_from_class(instance: object, name: str) -> bool:
    """Whether `instance.name` is a method that its class lets us replace."""
    cls = type(instance)
    if isinstance(instance, _ModuleType) or cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) != _HEAP_TYPE:
        return False
    raw = _class_entry(cls, name)
    is_method = _is_descriptor(raw) and not hasattr(raw, "__set__")
    return is_method and name not in getattr(instance, "__dict__", ())


def _is_like_function(value: object) -> bool:
    """Function objects of extension modules, caches and partials share their class with many."""
    return hasattr(value, "__wrapped__") or not hasattr(type(value).__call__, "__code__")


def _constructor(cls: Any) -> str:
    return "__new__" if cls.__init__ is object.__init__ and cls.__new__ is not object.__new__ else "__init__"


def _inherited(cls: Any, name: str, function: Any) -> Any:
    """A method that only passes the call up, so that the order of base classes still decides."""

    def stagefit_inherited(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(super(cls, self), name)(*args, **kwargs)

    return disguise(stagefit_inherited, function)


def _replace_at_home(original: Any, wrapped: Any) -> None:
    """Pickle finds a function by its name, and insists on finding the same object there."""
    home = sys.modules.get(getattr(original, "__module__", None) or "")
    name = getattr(original, "__qualname__", "")
    if home is not None and vars(home).get(name) is original:
        setattr(home, name, wrapped)
