"""Rare facts for stagefit: one line of tab-separated fields each, in a file that processes share."""

from __future__ import annotations

from os import O_APPEND, O_CREAT, O_WRONLY, close
from os import open as open_file
from os import write as write_file

from .plan import FOLDER

_MOST_REMEMBERED = 10_000
_LONGEST_MESSAGE = 1000
_SEPARATORS = str.maketrans("\t\n\r", "   ")
_written: set[int] = set()


def write(*fields: object) -> None:
    """Appends a note, unless this process has made the same one before."""
    try:
        line = "\t".join([str(field).translate(_SEPARATORS) for field in fields]) + "\n"
        if hash(line) in _written:
            return
        if len(_written) < _MOST_REMEMBERED:
            _written.add(hash(line))
        file = open_file(FOLDER + "/notes", O_WRONLY | O_APPEND | O_CREAT, 0o600)
        try:
            write_file(file, line.encode(errors="replace"))
        finally:
            close(file)
    except Exception:
        pass  # There is nowhere left to say so.


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"[:_LONGEST_MESSAGE]
    except Exception:
        return type(error).__name__


class Guard:
    """Turns an error in the agent's own work into a note."""

    def __init__(self, doing: str) -> None:
        self._doing = doing

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception):
            return False
        write("error", self._doing, describe(error))
        return True
