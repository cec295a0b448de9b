"""What a recording asks of ttnn and Tracy: signposts, frame windows, and graph captures."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from time import perf_counter

from . import notes, paths, timing
from .patching import Patch
from .plan import PLAN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from . import plan
    from .disguise import Function

_OPENERS = ("open_device", "open_mesh_device", "CreateDevice")
# `manage_device` and `create_mesh_device` call the names in the submodules.
_OPENER_MODULES = ("ttnn", "ttnn.device", "ttnn.distributed.distributed")

_last_opened: Any = None
_window_counts: dict[str, int] = {}
_open_windows = 0
_graph_taken = False

# Where windows exist, module signposts outside them would only clutter the report.
_windows_exist = any(hook["window"] for hook in PLAN["hooks"])
_recording = PLAN["recording"]
_driven = _recording is not None and _recording["driver"] is not None
graph_folder = _recording["graph_folder"] if _recording is not None else None


def adopt(_: object) -> None:
    def remember(args: object, kwargs: object, opened: Any) -> None:
        global _last_opened
        _last_opened = opened

    patch = Patch("device", lambda function, _: timing.observed(function, remember))
    for module in map(sys.modules.get, _OPENER_MODULES):
        for name in _OPENERS:
            if hasattr(module, name):
                patch.apply(module, ("attribute", name))


def _ttnn() -> Any:
    return __import__("ttnn")


def default() -> Any:
    found = _last_opened if _last_opened is not None else _ttnn().GetDefaultDevice()
    if found is None:
        raise LookupError("no open device was seen; say where it is with `device:`")
    return found


def signpost(label: str) -> None:
    __import__("tracy").signpost(label)


def sync(device: Any) -> None:
    _ttnn().synchronize_device(device)


def flush(device: Any) -> None:
    """Empties the device's profiler buffer, which holds a limited number of programs."""
    _ttnn().ReadDeviceProfiler(device)


def report(key: str, value: object) -> None:
    """Adds a field to the run's metadata."""
    import json

    notes.write("metadata", key, json.dumps(value, default=str))


def open_window(name: str) -> str:
    """Opens the next of `frame`, `frame2`, ... and returns its label."""
    global _open_windows
    number = _window_counts[name] = _window_counts.get(name, 0) + 1
    label = name if number == 1 else f"{name}{number}"
    signpost(label)
    _open_windows += 1
    return label


def close_window(label: str, device: Any) -> None:
    global _open_windows
    _open_windows -= 1
    sync(device)
    signpost(f"{label}_end")
    flush(device)
    notes.write("window", label)


class Graph:
    """One graph capture, and its import into the folder that ttnn-visualizer opens."""

    def __init__(self, folder: str) -> None:
        self._folder = os.path.join(folder, "frame")
        self._capture = os.path.join(self._folder, "graph_capture.json")
        self._was_fast = _ttnn().CONFIG.enable_fast_runtime_mode
        self._started = perf_counter()

    def begin(self) -> None:
        os.makedirs(self._folder, exist_ok=True)
        _ttnn().CONFIG.enable_fast_runtime_mode = False  # The fast mode records no graph for each op.
        _ttnn().graph.begin_graph_capture()

    def end(self, device: Any) -> None:
        try:
            sync(device)
            _ttnn().graph.end_graph_capture_to_file(self._capture)
        finally:
            _ttnn().CONFIG.enable_fast_runtime_mode = self._was_fast
        report("graph_capture_s", perf_counter() - self._started)
        report("graph_json_mb", os.path.getsize(self._capture) / 1e6)

    def publish(self) -> None:
        started = perf_counter()
        __import__("ttnn.graph_report")
        with suppress(FileNotFoundError):  # ttnn would add to an earlier report's database.
            os.remove(os.path.join(self._folder, "db.sqlite"))
        database = sys.modules["ttnn.graph_report"].import_report(self._capture, self._folder)
        for name in os.listdir(self._folder):
            if name.startswith("graph_capture."):  # The capture and its side files, now in the database.
                os.remove(os.path.join(self._folder, name))
        self._write_config()
        seconds, size = perf_counter() - started, os.path.getsize(database) / 1e6
        report("graph_report", {"dir": self._folder, "db": database, "import_s": seconds, "db_mb": size})

    def _write_config(self) -> None:
        import json
        from pathlib import Path

        path = Path(self._folder, "config.json")
        _ttnn().save_config_to_json_file(path)
        as_captured = {
            "enable_fast_runtime_mode": False,
            "enable_graph_report": True,
            "enable_detailed_buffer_report": False,
            "root_report_path": str(path.parent.parent),
            "report_name": path.parent.name,
        }
        path.write_text(json.dumps({**json.loads(path.read_text()), **as_captured}, indent=4) + "\n")


class Actions:
    """What one hook does around its calls."""

    def __init__(self, site: int, spec: plan.Hook) -> None:
        self._site = site
        self._spec = spec
        self._calls = 0

    def around(self, function: Function) -> Function:
        def stagefit_marked(*args: Any, **kwargs: Any) -> Any:
            finish = None
            with notes.Guard("starting a window or a graph capture"):
                finish = self._begin(args, kwargs)
            self._signpost(self._spec["signpost"])
            try:
                result = function(*args, **kwargs)
                self._signpost(self._spec["signpost_after"])
                return result
            finally:
                if finish is not None:
                    with notes.Guard("ending a window or a graph capture"):
                        finish()

        return stagefit_marked

    def _signpost(self, label: str | None) -> None:
        if label and graph_folder is None and (_open_windows or not (_windows_exist or _driven)):
            with notes.Guard("writing a signpost"):
                signpost(label)

    def _begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], None] | None:
        """Starts what is due at this call, and returns what ends it."""
        spec = self._spec
        self._calls += 1
        if self._calls == 1:
            notes.write("called", self._site)
        number = self._calls - spec["skip"]
        if number < 1 or (spec["limit"] is not None and number > spec["limit"]):
            return None

        def device() -> Any:
            return default() if spec["device"] is None else paths.evaluate(spec["device"], args, kwargs, None)

        if graph_folder is None:
            return _begin_window(spec["window"], device()) if spec["window"] else None
        return _begin_graph(graph_folder, device()) if spec["graph"] and not _graph_taken else None


def _begin_window(name: str, device: Any) -> Callable[[], None]:
    sync(device)
    flush(device)
    label = open_window(name)
    return lambda: close_window(label, device)


def _begin_graph(folder: str, device: Any) -> Callable[[], None]:
    global _graph_taken
    _graph_taken = True
    graph = Graph(folder)
    graph.begin()

    def finish() -> None:
        graph.end(device)
        graph.publish()

    return finish
