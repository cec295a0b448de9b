"""This process's events, written into memory-mapped files. `src/spool/record.rs` reads them.

What is in a shared mapping outlives the process, so a kill or `os._exit` loses nothing and no thread
has to flush. One segment is mapped at a time; stagefit reads and deletes each one that is let go.
"""

from __future__ import annotations

# Functions are bound now, so that neither a hook nor a mock on them reaches the agent.
from _thread import RLock
from fcntl import LOCK_SH, flock
from itertools import count, repeat
from mmap import mmap
from os import O_CREAT, O_EXCL, O_RDWR, close, getpid, posix_fallocate, register_at_fork
from os import open as open_file
from struct import Struct
from time import monotonic_ns

from . import notes
from .plan import FOLDER, PLAN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_RECORD_BYTES = 24
_SEGMENT_BYTES = _RECORD_BYTES << 16

# A record starts with its kind in the low byte, and its site (a hook, or a named stage) above that.
ENTER, EXIT, RUN, WAIT, PAUSE, END, COUNT = range(1, 8)
SITE_SHIFT = 8
# Native layouts pack fastest, and size_t (N) is the fastest of their 64-bit integers.
put_call = Struct("INN").pack_into  # kind and site, thread, time
put_step = Struct("IINN").pack_into  # the same, with the generator's or coroutine's number second
put_count = Struct("INd").pack_into  # kind and site, nothing, amount

# The fast way to add a record is `put(mapping, next(offsets), ...)`. If that raises, call `add`.
mapping: mmap | bytearray = bytearray()
offsets: Iterator[int] = repeat(0)

_stages: list[str] = []


class _Process:
    def __init__(self) -> None:
        self.name = f"{getpid()}-{monotonic_ns()}"
        self.lock = RLock()
        self.segments = 0
        self.stages_noted = 0

    def note_stages(self) -> None:
        for index in range(self.stages_noted, len(_stages)):
            notes.write("stage", self.name, len(PLAN["hooks"]) + index, _stages[index])
        self.stages_noted = len(_stages)

    def map_next(self) -> None:
        self.segments += 1
        try:
            segment = _map(f"{FOLDER}/spool/{self.name}.{self.segments}")
        except OSError as error:
            notes.write("error", "spooling, so later calls are missing", notes.describe(error))
            _switch(bytearray(_RECORD_BYTES), repeat(0))
        else:
            _switch(segment, count(0, _RECORD_BYTES))
            self.note_stages()


_process = _Process()


def _map(path: str) -> mmap:
    file = open_file(path, O_RDWR | O_CREAT | O_EXCL, 0o600)
    try:
        # The mapping keeps the lock, which tells stagefit that the segment is in use.
        flock(file, LOCK_SH)
        # On a full disk, a write to a hole in the mapping would be a SIGBUS.
        posix_fallocate(file, 0, _SEGMENT_BYTES)
        return mmap(file, _SEGMENT_BYTES)
    finally:
        close(file)


def _switch(new_mapping: mmap | bytearray, new_offsets: Iterator[int]) -> None:
    """In this order, a thread caught in the middle of a record fails, and never overwrites one."""
    global mapping, offsets
    if isinstance(mapping, mmap):
        mapping.close()
    offsets = new_offsets
    mapping = new_mapping


def add(put: Callable[..., None], *fields: float) -> None:
    with _process.lock:
        try:
            put(mapping, next(offsets), *fields)
        except Exception:
            with notes.Guard("spooling"):
                _process.map_next()
                put(mapping, next(offsets), *fields)


def add_count(site: int, amount: float) -> None:
    add(put_count, site << SITE_SHIFT | COUNT, 0, amount)


def new_site(stage: str) -> int:
    """A site for a stage that the plan does not list."""
    with _process.lock:
        _stages.append(stage)
        _process.note_stages()
        return len(PLAN["hooks"]) + len(_stages) - 1


def _leave_parent() -> None:
    global _process
    _process = _Process()
    _switch(bytearray(), repeat(0))


register_at_fork(after_in_child=_leave_parent)
