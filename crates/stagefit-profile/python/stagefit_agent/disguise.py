"""Makes a wrapper look like what it wraps."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Function = Callable[..., Any]

FunctionType = type(lambda: None)
MethodType = type((lambda: None).__get__(0))

_GENERATOR, _COROUTINE, _ASYNC_GENERATOR = 0x20, 0x80, 0x200  # `inspect` is slow to import.
_MOST_DECORATORS = 32


def is_resumable(function: Any) -> bool:
    """Whether this, or what it decorates, is a generator or a coroutine function."""
    for _ in range(_MOST_DECORATORS):
        flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
        if flags & (_GENERATOR | _COROUTINE | _ASYNC_GENERATOR):
            return True
        function = getattr(function, "__wrapped__", None) or getattr(function, "func", None)
        if function is None:
            break
    return False


def disguise(wrapper: Function, original: Any) -> Any:
    if type(original) is not FunctionType or is_resumable(original):
        return Proxy(wrapper, original)
    for name in ("__module__", "__name__", "__qualname__", "__doc__", "__annotations__"):
        setattr(wrapper, name, getattr(original, name))
    vars(wrapper).update(vars(original), __wrapped__=original)
    return wrapper


class Proxy:
    """Calls the wrapper, and is the original in all else, as far as `isinstance` and `inspect` see."""

    __slots__ = ("__weakref__", "_stagefit_marks", "_stagefit_original", "_stagefit_wrapper")

    def __init__(self, wrapper: Function, original: Any) -> None:
        self._stagefit_wrapper = wrapper
        self._stagefit_original = original

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._stagefit_wrapper(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        original = self._stagefit_original
        binds = hasattr(type(original), "__get__") and not isinstance(original, MethodType)
        return MethodType(self, instance) if binds and instance is not None else self

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("_stagefit_") or name in ("__call__", "__get__", "__reduce_ex__"):
            return object.__getattribute__(self, name)
        original = object.__getattribute__(self, "_stagefit_original")
        return original if name == "__wrapped__" else getattr(original, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_stagefit_"):
            object.__setattr__(self, name, value)
        else:
            setattr(self._stagefit_original, name, value)

    def __repr__(self) -> str:
        return repr(self._stagefit_original)

    def __reduce_ex__(self, protocol: Any) -> Any:
        original = self._stagefit_original
        return (
            original.__qualname__ if isinstance(original, FunctionType) else original.__reduce_ex__(protocol)
        )
