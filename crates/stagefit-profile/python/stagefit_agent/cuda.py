"""CUDA synchronisation and peak allocations, through the program's own torch. Never starts CUDA."""

from __future__ import annotations

import atexit
import os
from _thread import allocate_lock, start_new_thread
from time import sleep

from . import notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PEAK_PERIOD_S = 0.5

torch: Any = None
# True while torch.compile traces: a wrapper must then step aside, or it would break the graph.
compiling: Callable[[], bool] = bool
_has_synced = False


def adopt(module: Any) -> None:
    global torch, compiling
    compiling = getattr(getattr(module, "compiler", None), "is_dynamo_compiling", bool)
    torch = module
    notes.write("torch", module.__version__, module.version.cuda or "")
    _watch_peaks()
    os.register_at_fork(after_in_child=_watch_peaks)
    atexit.register(lambda: _peaks.finish())


def sync() -> None:
    global _has_synced
    try:
        # A synchronisation would invalidate the capture of a CUDA graph.
        if torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
            torch.cuda.synchronize()
            if not _has_synced:
                _has_synced = True
                notes.write("synced")
    except Exception as error:
        notes.write("error", "synchronising CUDA", notes.describe(error))


def reset_peaks() -> None:
    if torch is not None and torch.cuda.is_initialized():
        _peaks.reset()


class _Peaks:
    """Polled, because a process may be killed, and engines reset torch's counters themselves."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._finished = False
        self._most = (0, 0)
        self._updates = 0

    def poll(self) -> None:
        while not self._finished:
            sleep(_PEAK_PERIOD_S)
            with self._lock:
                if not self._finished:
                    self._read()

    def finish(self) -> None:
        with self._lock:
            self._finished = True
            self._read()

    def reset(self) -> None:
        with self._lock:
            torch.cuda.reset_peak_memory_stats()
            self._most = (0, 0)
            self._read()

    def _read(self) -> None:
        with notes.Guard("reading torch's peak allocations"):
            if not torch.cuda.is_initialized():
                return
            devices = range(torch.cuda.device_count())
            allocated = sum(torch.cuda.max_memory_allocated(device) for device in devices)
            reserved = sum(torch.cuda.max_memory_reserved(device) for device in devices)
            most = (max(allocated, self._most[0]), max(reserved, self._most[1]))
            if most != self._most or not self._updates:
                self._most = most
                self._updates += 1
                notes.write("peak", os.getpid(), self._updates, *most)


_peaks = _Peaks()


def _watch_peaks() -> None:
    global _peaks
    _peaks = _Peaks()
    if torch.version.cuda or getattr(torch.version, "hip", None):
        with notes.Guard("watching torch's peak allocations"):
            start_new_thread(_peaks.poll, ())
