"""Finds what each hook names, wraps it, and notes how that went."""

from __future__ import annotations

import atexit
import sys

from . import bodies, cuda, imports, notes, paths, spool, timing
from .disguise import disguise
from .patching import Patch
from .plan import MAIN, MODEL, PLAN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from . import plan
    from .disguise import Function


class Hook:
    def __init__(self, site: int, spec: plan.Hook) -> None:
        self._site = site
        self._spec = spec
        self._path = spec["target"]["path"]
        self._actions: Any = None
        self.module = spec["target"]["module"]
        self.first_name = str(self._path[0][1])
        if PLAN["recording"] is not None:
            from . import device

            self._actions = device.Actions(site, spec)

    def attach(self, owner: Any, position: int = 0) -> None:
        """Follows the path from `position`, to its end or to the next call whose result it needs."""
        path = self._path
        try:
            while position + 1 < len(path) and path[position + 1][0] != "call":
                owner = paths.take(owner, path[position])
                position += 1
            self._patch(position + 1).apply(owner, path[position])
            notes.write("attached", self._site, position + 1)
        except (AttributeError, LookupError) as error:
            if _has(owner, path[position]):
                notes.write("failed", self._site, notes.describe(error))
            else:
                with notes.Guard("listing names"):
                    self.note_missing(paths.choices(owner, path[position]), position)
        except Exception as error:
            notes.write("failed", self._site, notes.describe(error))

    def note_missing(self, choices: list[str], position: int = 0) -> None:
        notes.write("missing", self._site, position, *choices)

    def _patch(self, position: int) -> Patch:
        if position == len(self._path):
            # Two ways to reach one callable must not count its calls twice in a stage.
            return Patch(self._spec["stage"] or self._site, self._wrap)

        def wrap(function: Function, initialises: bool) -> Function:
            return timing.observed(
                function,
                lambda args, _, result: self.attach(args[0] if initialises else result, position + 1),
            )

        return Patch((self._site, position), wrap)

    def _wrap(self, function: Function, initialises: bool) -> Function:
        if self._actions is not None:
            wrapper: Function = self._actions.around(function)
            return wrapper
        wrapper = timing.timed(function, self._site, self._spec["cuda_sync"])
        if self._spec["count"] is None and not self._spec["reset_cuda_peak"]:
            return wrapper
        return timing.observed(disguise(wrapper, function), self._after_call)

    def _after_call(self, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        if self._spec["count"] is not None:
            with notes.Guard("counting for the throughput"):
                spool.add_count(self._site, float(paths.evaluate(self._spec["count"], args, kwargs, result)))
        if self._spec["reset_cuda_peak"]:
            with notes.Guard("resetting torch's peak allocations"):
                cuda.reset_peaks()


def _has(owner: Any, step: plan.Step) -> bool:
    try:
        paths.take(owner, step)
    except Exception:
        return False
    return True


_hooks: list[Hook] = []


def of(*modules: str) -> list[Hook]:
    return [hook for hook in _hooks if hook.module in modules]


def install() -> None:
    _hooks.extend(Hook(site, spec) for site, spec in enumerate(PLAN["hooks"]))
    for module in {hook.module for hook in _hooks} - {MAIN, MODEL}:
        _when_imported(module)
    if _hooks:
        bodies.follow_main_scripts(of)
        atexit.register(_list_modules)


def _when_imported(name: str) -> None:
    def attach_all(module: Any) -> None:
        for hook in of(name):
            hook.attach(module)

    imports.when_imported(name, attach_all, lambda module: bodies.Follower.of_module(module, of(name)))


def _list_modules() -> None:
    """Gives stagefit the names to suggest for a module that was never imported."""
    if any(hook.module not in (*sys.modules, MODEL, *bodies.script_names) for hook in _hooks):
        notes.write("modules", *bodies.script_names, *list(sys.modules))
