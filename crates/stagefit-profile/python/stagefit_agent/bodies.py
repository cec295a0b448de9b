"""Places hooks while a module's body runs, as soon as their names are defined.

A script never finishes importing, and a module may call or register a function right after defining
it. So the body's own lines are traced, and only until the last statement that binds a hooked name.
Tracing slows all Python code, so it also rests while the body imports.
"""

from __future__ import annotations

import builtins
import os
import sys

from . import imports, notes
from .plan import MAIN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from .hooks import Hook

    # The hooks for a frame, or None if it is not the awaited body.
    Choose = Callable[[FrameType], "list[Hook] | None"]

_WORKER_MAIN = "__mp_main__"

script_names: set[str] = set()


class Follower:
    """The trace function that waits for one module body, and follows it."""

    def __init__(self, choose: Choose) -> None:
        self._choose: Choose | None = choose
        self._outer: Any = None
        self._hooks: list[Hook] = []
        self._seen: dict[str, object] = {}
        self._last_line = 0
        self._import: Any = builtins.__import__

    @classmethod
    def of_module(cls, module: Any, hooks: list[Hook]) -> Follower:
        def choose(frame: FrameType) -> list[Hook] | None:
            if frame.f_globals is not vars(module):
                return None
            # What the module only imports can wait until its body has run.
            defined = {getattr(constant, "co_name", None) for constant in frame.f_code.co_consts}
            return [hook for hook in hooks if hook.first_name in defined]

        return cls(choose)

    def __enter__(self) -> None:
        self._outer = sys.gettrace()
        if self._outer is None or isinstance(self._outer, Follower):  # A debugger keeps its place.
            sys.settrace(self)

    def __exit__(self, *_: object) -> None:
        current: object = sys.gettrace()
        if current is self:
            sys.settrace(self._outer)
        self._restore_import()

    def _replace_import(self) -> None:
        # If the program has wrapped ours by now, wrapping theirs in turn would make a loop.
        if builtins.__import__ == self._import:
            builtins.__import__ = self._import_untraced

    def _restore_import(self) -> None:
        if builtins.__import__ == self._import_untraced:
            builtins.__import__ = self._import

    def _import_untraced(self, *args: Any, **kwargs: Any) -> Any:
        current: object = sys.gettrace()
        if current is not self:  # Another thread, or someone who kept this function.
            return self._import(*args, **kwargs)
        self.__exit__()
        try:
            return self._import(*args, **kwargs)
        finally:
            self.__enter__()
            self._replace_import()

    def __call__(self, frame: FrameType, event: str, argument: object) -> Any:
        if self._choose is None or frame.f_code.co_name != "<module>":
            return None
        with notes.Guard("following a module's body"):
            hooks = self._choose(frame)
            if hooks is None:
                return None
            self._choose = None
            lines = _binding_lines(frame.f_code) if hooks else {}
            for hook in hooks:
                if hook.first_name in lines:
                    self._hooks.append(hook)
                    self._last_line = max(self._last_line, lines[hook.first_name])
                else:
                    hook.note_missing(list(lines))
            if self._hooks:
                self._replace_import()
                return self._on_line
        self.__exit__()
        return None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        with notes.Guard("following a module's body"):
            names = frame.f_globals
            bound = [hook for hook in self._hooks if hook.first_name in names]
            changed = [
                hook for hook in bound if self._seen.get(hook.first_name) != id(names[hook.first_name])
            ]
            for hook in changed:
                hook.attach(_Namespace(names))
            self._seen = {hook.first_name: id(names[hook.first_name]) for hook in bound}
            unfinished = len(bound) < len(self._hooks) or (frame.f_lineno or 0) <= self._last_line
            if unfinished and event != "return":
                return self._on_line
        frame.f_trace = None
        self.__exit__()
        return None


class _Namespace:
    """A body's globals as an object. Those of a script need not belong to a module."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.__dict__ = names


def _binding_lines(code: CodeType) -> dict[str, int]:
    """The last line on which the body binds each of its names."""
    import dis

    starts = dict(dis.findlinestarts(code))
    lines: dict[str, int] = {}
    line = 0
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        if instruction.opname in ("STORE_NAME", "STORE_GLOBAL"):
            lines[instruction.argval] = max(line, lines.get(instruction.argval, 0))
    return lines


def follow_main_scripts(hooks_of: Callable[..., list[Hook]]) -> None:
    """Follows the script that Python starts with, and those that `runpy` runs: `-m`, spawned workers."""

    def choose(frame: FrameType) -> list[Hook] | None:
        names = frame.f_globals
        if names.get("__name__") not in (MAIN, _WORKER_MAIN):
            return None
        stem = os.path.splitext(os.path.basename(names.get("__file__") or ""))[0]
        own_name = getattr(names.get("__spec__"), "name", stem) or MAIN
        script_names.add(own_name)
        return hooks_of(MAIN, own_name)

    def adopt_runpy(runpy: Any) -> None:
        run_code = runpy._run_code

        def stagefit_run_code(*args: Any, **kwargs: Any) -> Any:
            if not any(name in (MAIN, _WORKER_MAIN) for name in args if isinstance(name, str)):
                return run_code(*args, **kwargs)
            first.__exit__()
            with Follower(choose):
                return run_code(*args, **kwargs)

        runpy._run_code = stagefit_run_code

    first = Follower(choose)
    imports.when_imported("runpy", adopt_runpy)
    if getattr(sys, "argv", [""])[0] != "-m":
        first.__enter__()
