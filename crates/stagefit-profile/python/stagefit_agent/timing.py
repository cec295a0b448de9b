"""Wrappers that spool the start and the end of each call."""

from __future__ import annotations

import sys
from _thread import get_ident
from itertools import count
from time import monotonic_ns

from . import cuda, spool
from .disguise import is_resumable
from .spool import END, ENTER, EXIT, PAUSE, RUN, SITE_SHIFT, WAIT, put_call, put_step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, Callable, Generator
    from typing import Any

    from .disguise import Function

    # Takes a call's arguments, and its result or one of the items that it yields.
    Observer = Callable[[tuple[Any, ...], dict[str, Any], Any], None]

_serials = count()


def timed(function: Function, site: int, sync: bool) -> Function:
    if is_resumable(function):
        return _resumable(function, site, sync, None)
    enter, leave = site << SITE_SHIFT | ENTER, site << SITE_SHIFT | EXIT

    # The hot path, which is why it does without `spool.add`, and without copying empty `kwargs`.
    def stagefit_timed(*args: Any, **kwargs: Any) -> Any:
        if cuda.torch is not None:
            if cuda.compiling():
                return function(*args, **kwargs)
            if sync:
                cuda.sync()
        thread = get_ident()
        try:
            put_call(spool.mapping, next(spool.offsets), enter, thread, monotonic_ns())
        except Exception:
            spool.add(put_call, enter, thread, monotonic_ns())
        try:
            return function(*args, **kwargs) if kwargs else function(*args)
        finally:
            if cuda.torch is not None and sync:
                cuda.sync()
            try:
                put_call(spool.mapping, next(spool.offsets), leave, thread, monotonic_ns())
            except Exception:
                spool.add(put_call, leave, thread, monotonic_ns())

    return stagefit_timed


def observed(function: Function, observer: Observer) -> Function:
    """Shows `observer` what each call returns, what it yields, or what awaiting it gives."""
    if is_resumable(function):
        return _resumable(function, None, False, observer)

    def stagefit_observed(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if not cuda.compiling():
            observer(args, kwargs, result)
        return result

    return stagefit_observed


def _resumable(function: Function, site: int | None, sync: bool, observer: Observer | None) -> Function:
    def stagefit_resumable(*args: Any, **kwargs: Any) -> Any:
        if cuda.compiling():
            return function(*args, **kwargs)
        call = _Call(site, sync, observer and (lambda result: observer(args, kwargs, result)))
        call.mark(RUN)
        try:
            inner = function(*args, **kwargs)
        finally:
            call.mark(PAUSE)
        return call.follow(inner)

    return stagefit_resumable


class _Call:
    """One generator or coroutine. Its clock runs while it works or awaits, and stops while it yields."""

    def __init__(self, site: int | None, sync: bool, observer: Callable[[Any], None] | None) -> None:
        self._site = site
        self._sync = sync
        self._observer = observer
        self._serial = next(_serials) & 0xFFFF_FFFF
        self._waiting = False
        self._unstarted: Any = None

    def mark(self, kind: int) -> None:
        if self._site is None:
            return
        clock_changes = kind == PAUSE or (kind == RUN and not self._waiting)
        if clock_changes and self._sync and cuda.torch is not None:
            cuda.sync()
        self._waiting = kind == WAIT
        spool.add(put_step, self._site << SITE_SHIFT | kind, self._serial, get_ident(), monotonic_ns())

    def follow(self, inner: Any) -> Any:
        outer: Any
        if type(inner).__name__ == "generator":
            outer = self._generator(inner)
        elif type(inner).__name__ == "coroutine":
            self._unstarted = inner
            outer = self._coroutine(inner)
        elif type(inner).__name__ == "async_generator":
            outer = self._async_generator(inner)
        elif type(inner).__name__ in ("_GeneratorContextManager", "_AsyncGeneratorContextManager"):
            inner.gen = self.follow(inner.gen)  # contextlib's: the work is in entering and leaving.
            return inner
        else:  # A decorator has turned it into something else.
            self._end()
            return self._seen(inner)
        outer.__name__, outer.__qualname__ = inner.__name__, inner.__qualname__
        return outer

    def steps(self, inner: Any, between: int) -> Generator[Any, Any, Any]:
        """`yield from inner`, with a mark on each side of every step."""
        advance, sent = inner.send, None
        while True:
            self.mark(RUN)
            try:
                held = [advance(sent)]
            except BaseException as error:
                self.mark(PAUSE)
                if isinstance(error, StopIteration):
                    return error.value
                raise
            finally:
                sent = None
            self.mark(between)
            if between == PAUSE:
                self._seen(held[0])
            try:
                # Popped, so that this frame does not keep a large item alive.
                advance, sent = inner.send, (yield held.pop())
            except BaseException as error:
                advance, sent = inner.throw, error

    def _generator(self, inner: Any) -> Generator[Any, Any, Any]:
        try:
            return (yield from self.steps(inner, PAUSE))
        finally:
            self._end()

    async def _coroutine(self, inner: Any) -> Any:
        self._unstarted = None
        try:
            return self._seen(await _Awaited(self, inner))
        finally:
            self._end()

    async def _async_generator(self, inner: Any) -> AsyncGenerator[Any, Any]:
        step = _first_step(inner)
        try:
            while True:
                try:
                    held = [self._seen(await _Awaited(self, step))]
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield held.pop()))
                except BaseException as error:
                    step = inner.athrow(error)
        finally:
            self._end()

    def _seen(self, result: Any) -> Any:
        if self._observer is not None:
            self._observer(result)
        return result

    def _end(self) -> None:
        self.mark(END)
        self._site = None

    def __del__(self) -> None:
        try:
            if self._unstarted is not None:
                self._unstarted.close()  # Or it would warn, though its task was merely cancelled.
            self._end()
        except Exception:
            pass  # The interpreter is shutting down.


class _Awaited:
    def __init__(self, call: _Call, awaitable: Any) -> None:
        self._steps = call.steps(awaitable, WAIT)

    def __await__(self) -> Generator[Any, Any, Any]:
        return self._steps


def _first_step(inner: Any) -> Any:
    """Hides `inner` from the event loop, which would close it at the same time as its wrapper does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
