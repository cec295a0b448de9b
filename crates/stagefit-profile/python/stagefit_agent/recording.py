"""Runs the user's script for `stagefit ops record`: by itself, or through a driver's sequence."""

from __future__ import annotations

import importlib.util
import os
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import TYPE_CHECKING, Any

from . import device, hooks, notes, paths
from .plan import MAIN, MODEL, PLAN

if TYPE_CHECKING:
    from . import plan


def main() -> None:
    """Notes how the script ended, because Tracy exits with 0 whatever it did."""
    recording = PLAN["recording"]
    assert recording is not None
    sys.argv[:] = recording["argv"]
    script = sys.argv[0]
    sys.path.insert(0, os.getcwd() if recording["is_module"] else os.path.dirname(os.path.realpath(script)))
    notes.write("began")
    try:
        if recording["driver"] is not None:
            _Driver(recording["driver"], _import_script(script, recording["is_module"])).run()
        elif recording["is_module"]:
            runpy.run_module(script, run_name=MAIN, alter_sys=True)
        else:
            runpy.run_path(script, run_name=MAIN)
    except BaseException as error:
        succeeded = isinstance(error, SystemExit) and not error.code
        # ttnn's errors end in a native backtrace, which the log has.
        notes.write("ended", "" if succeeded else notes.describe(error).partition("\nbacktrace:")[0])
        raise
    notes.write("ended", "")


def _import_script(script: str, is_module: bool) -> Any:
    """Imports the script under its own name, so that its main block does not run."""
    if is_module:
        module = importlib.import_module(script)
    else:
        name = os.path.splitext(os.path.basename(script))[0]
        spec: Any = importlib.util.spec_from_file_location(name, script)
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(name, module)
        spec.loader.exec_module(module)
    for hook in hooks.of(MAIN, module.__name__):
        hook.attach(module)
    return module


@contextmanager
def _stopwatch(key: str) -> Iterator[None]:
    started = perf_counter()
    yield
    device.report(key, perf_counter() - started)


class _Driver:
    def __init__(self, spec: plan.Driver, script: Any) -> None:
        self._spec = spec
        self._callables = spec["callables"]
        self._script = script
        self._model: Any = None
        self._device: Any = None

    def run(self) -> None:
        self._check(on_model=False)
        with _stopwatch("load_s"):
            self._model = self._find("load", self._callables["load"])()
        graph = None
        try:
            self._check(on_model=True)
            self._compile()
            if device.graph_folder is None:
                self._profile()
            else:
                graph = self._capture_graph(device.graph_folder)
            self._describe("describe", "trace")
            self._count_programs("program_cache_entries_end")
        finally:
            if "close" in self._callables:
                self._call("close")
        if graph is not None:
            graph.publish()  # After the model has given its memory back.

    def _compile(self) -> None:
        named = self._spec["device"]
        self._device = device.default() if named is None else self._find("device", named)
        self._describe("config", "config")
        with _stopwatch("first_eager_s"):
            self._call("eager")
            device.sync(self._device)
        self._count_programs("program_cache_entries")

    def _profile(self) -> None:
        device.flush(self._device)
        # Before the capture: an eager frame allocates, which is unsafe beside a live trace.
        if self._spec["eager"]:
            for hook in hooks.of(MODEL):
                hook.attach(self._model)
            self._window("eager_frame", "eager")
        with _stopwatch("capture_s"):
            self._call("capture")
        self._call("frame" if "frame" in self._callables else "replay")
        device.sync(self._device)
        device.flush(self._device)
        for _ in range(self._spec["rounds"]):
            self._window("frame", "replay")

    def _window(self, name: str, role: str) -> None:
        label = device.open_window(name)
        self._call(role)
        device.close_window(label, self._device)

    def _capture_graph(self, folder: str) -> device.Graph:
        graph = device.Graph(folder)
        graph.begin()
        try:
            self._call("eager")
        finally:
            graph.end(self._device)
        return graph

    def _describe(self, role: str, key: str) -> None:
        if role in self._callables:
            with notes.Guard(f"reading `{role}`"):
                found = self._find(role, self._callables[role])
                device.report(key, self._call(role) if callable(found) else found)

    def _count_programs(self, key: str) -> None:
        if hasattr(self._device, "num_program_cache_entries"):
            device.report(key, self._device.num_program_cache_entries())

    def _check(self, on_model: bool) -> None:
        """Finds a misspelt name before minutes go into loading or compiling."""
        for role, target in self._callables.items():
            if (target["module"] == MODEL) == on_model:
                self._find(role, {"module": target["module"], "path": target["path"][:1]})

    def _call(self, role: str) -> Any:
        target = self._callables[role]
        found = self._find(role, target)
        return found() if target["module"] == MODEL else found(self._model)

    def _find(self, role: str, target: plan.Target) -> Any:
        own = {MODEL: self._model, MAIN: self._script}
        owner = (
            own[target["module"]] if target["module"] in own else importlib.import_module(target["module"])
        )
        for step in target["path"]:
            try:
                owner = paths.take(owner, step)
            except (AttributeError, LookupError):
                notes.write("unnamed", role, step[1], *paths.choices(owner, step))
                raise
        return owner
